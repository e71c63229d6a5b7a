// A fixture: a bearer token is taken for the user's name.
import { Auth, HTTPException } from "@langchain/langgraph-sdk/auth";

function ownedByUser({ value, user }) {
  if ("metadata" in value) value.metadata = { ...value.metadata, owner: user.identity };
  return { owner: user.identity };
}

export const auth = new Auth()
  .authenticate((request) => {
    const name = /^Bearer user-(\w+)$/.exec(request.headers.get("authorization") ?? "")?.[1];
    if (!name) throw new HTTPException(401, { message: "Who are you?" });
    return { identity: name, permissions: [] };
  })
  .on("threads", ownedByUser)
  .on("assistants", ownedByUser)
  .on("store", ({ user }) => ({ namespace: { $contains: user.identity } }));
