// The workflow that scripts/bench/gateway.mjs runs, so that the gateway reserves in a real store.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { currentBranch, defineWorkflow } from "meta-harness";
import { openGateway } from "../../../src/model/gateway/gateway.ts";

const WARM_UP = 50;
const BODY = JSON.stringify({ model: "m", stream: true, messages: [{ role: "user", content: "Hello. ".repeat(600) }] });
const event = (fields) => `data: ${JSON.stringify(fields)}\n\n`;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function measure({ folder, calls }) {
  // The model ends a reply only once the client has its first token, so that ending it costs that token nothing.
  let endReply = () => {};
  const model = createServer((incoming, response) => {
    incoming.resume().on("end", () => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.write(event({ choices: [{ index: 0, delta: { content: "Hi" } }] }));
      const usage = { prompt_tokens: 1200, completion_tokens: 1 };
      endReply = () => response.end(event({ choices: [{ index: 0, delta: {}, finish_reason: "stop" }], usage }));
    });
  });
  await once(model.listen(0, "127.0.0.1"), "listening");
  const direct = { host: "127.0.0.1", port: model.address().port };
  const proxy = createServer((incoming, response) => {
    const { method, url: path, headers } = incoming;
    const relay = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    incoming.pipe(request({ ...direct, method, path, headers }, relay));
  });
  await once(proxy.listen(join(folder, "proxy")), "listening");
  const baseUrl = `http://127.0.0.1:${direct.port}/v1`;
  const gateway = await openGateway({ model: { id: "openai/m", baseUrl, price: { input: 1, output: 1 } } });
  const headers = { authorization: `Bearer ${gateway.env("").OPENAI_API_KEY}` };

  async function firstTokenMs(address) {
    const startedAt = performance.now();
    const asking = request({ ...address, method: "POST", path: "/v1/chat/completions", headers }).end(BODY);
    const [reply] = await once(asking, "response");
    if (reply.statusCode !== 200) throw new Error(`The reply's status is ${reply.statusCode}.`);
    await once(reply, "data");
    const ms = performance.now() - startedAt;
    endReply();
    await once(reply, "end");
    return ms;
  }

  const routes = { direct, proxy: { socketPath: proxy.address() }, gateway: { socketPath: gateway.socket } };
  const times = { direct: [], proxy: [], gateway: [], reservation: [] };
  await gateway.serve(currentBranch(), {}, async () => {
    for (let call = 0; call < WARM_UP + calls; call++) {
      for (const [name, address] of Object.entries(routes)) {
        // Whichever route followed the gateway's wait for the disk would start on a cold core, so each is called twice.
        await firstTokenMs(address);
        times[name].push(await firstTokenMs(address));
      }
      const startedAt = performance.now();
      const reservation = await currentBranch().reserve({ costUsd: 0, tokens: 1 });
      times.reservation.push(performance.now() - startedAt);
      await reservation.settle({ costUsd: 0, tokens: 1 });
    }
  });
  await gateway.close();
  for (const server of [proxy, model]) server.close().closeAllConnections();
  return Object.fromEntries(Object.entries(times).map(([name, all]) => [name, median(all.slice(WARM_UP))]));
}

export default defineWorkflow((input, ctx) => ctx.step("measure", () => measure(input)));
