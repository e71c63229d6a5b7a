// Each browser makes up a secret and is known by it, so it sees its own threads and nobody else's. Anyone who can reach
// the server may become a user that way: in a real app, check your own sign-in's token here.
import { createHash } from "node:crypto";
import { Auth, HTTPException } from "@langchain/langgraph-sdk/auth";

export const auth = new Auth()
  .authenticate((request) => {
    const secret = /^Bearer (.{32,})$/.exec(request.headers.get("authorization") ?? "")?.[1];
    if (!secret) throw new HTTPException(401, { message: "Send a secret of your own as the bearer token." });
    return createHash("sha256").update(secret).digest("hex");
  })
  // What has no handler would be allowed.
  .on("*", () => false)
  .on("threads", ({ value, user }) => {
    if ("metadata" in value) value.metadata = { ...value.metadata, owner: user.identity };
    return { owner: user.identity };
  });
