// A chat server whose threads outlive it. Start it with: node examples/threads/server.mjs
//   POST /threads/NAME   with the user's text: the next turn
//   POST /turns/ID/edit  with other text: forks that turn, and the reply's id is a thread of its own
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { connect } from "meta-harness";

const GRAPH = new URL("graph.ts", import.meta.url);
const client = connect();

const say = (thread, content) => client.invoke(GRAPH, { messages: [{ role: "user", content }] }, { thread });

async function edit(turnId, content) {
  // A turn's first checkpoint holds the user's message and no reply yet.
  const start = (await client.checkpoints(turnId)).find(({ branchId }) => branchId === turnId);
  const { state } = await client.show(start.checkpointId);
  const fork = await client.fork(start.checkpointId, {
    mods: { [`messages.${state.messages.length - 1}.content`]: content },
  });
  return client.drive(fork.branchId);
}

const server = createServer(async (request, response) => {
  const [, kind, name] = request.url.split("/");
  response.setHeader("content-type", "application/json");
  try {
    if (request.method !== "POST" || !["threads", "turns"].includes(kind))
      throw new Error("See server.mjs for the routes.");
    const turn = await (kind === "threads" ? say : edit)(decodeURIComponent(name), await text(request));
    response.end(JSON.stringify({ id: turn.branchId, reply: turn.result?.messages.at(-1).content, error: turn.error }));
  } catch (error) {
    response.writeHead(400).end(JSON.stringify({ error: error.message }));
  }
});

server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${server.address().port}`),
);
