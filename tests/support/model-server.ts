import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { scriptedReply } from "../../src/demo/scripted-model.ts";
import { FORMATS } from "./model-formats.ts";

async function sendEvents(response, events) {
  for (const event of events) {
    if (typeof event === "function") await event(response);
    else if (typeof event === "string") response.write(`data: ${event}\n\n`);
    else response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

/**
 * A model provider on loopback, until the test ends. It speaks chat completions, Messages, Responses and embeddings,
 * and streams when asked to.
 *
 * `answer(request, number, entry)` gets `{system, messages, tools}`, the request's number from 1, and its entry in
 * `requests`. It may wait, and gives
 * - `{text?, toolCalls?: [{name, arguments}], finishReason?, usage?: {input, output, cacheRead?, cacheWrite?} | null}`,
 * - a fault: `{status, message?, type?, param?, headers?}`, `{status, body}` or `{drop: true}`, or
 * - nothing, for what the scripted model would say.
 *
 * A reply may also have `attached` (reasoning, in the API's own form), `wireUsage` (sent as it is), `unstreamed`, and
 * `events(list)`, which rewrites a stream. A function among the events is awaited with the response.
 *
 * `requests` logs `{request, path, body, headers, status, usage}` in order of arrival; `status` is set once it is answered.
 * The check that comes before a run is answered by `check` instead, and logged in `checks`.
 */
export async function modelServer(
  answer = (_request, _number, _entry) => undefined,
  { check = (_request, _number, _entry) => ({ text: "OK" }) } = {},
) {
  const [requests, checks] = [[], []];
  const server = createServer(async (incoming, response) => {
    const body = await json(incoming).catch(() => undefined);
    const [path] = incoming.url.split("?");
    const format = FORMATS[path.split("/").at(-1)];
    if (!format || !(body?.messages ?? body?.input)) return response.writeHead(404).end();
    const request = format.read(body);
    const entry = { request, path, body, headers: incoming.headers };
    const isCheck = body.messages?.length === 1 && JSON.stringify(body.messages).includes('"Say OK."');
    const number = (isCheck ? checks : requests).push(entry);
    const given = (await (isCheck ? check : answer)(request, number, entry)) ?? scriptedReply(request);
    if (given.drop) return response.destroy();

    entry.status = given.status ?? 200;
    const streams = body.stream && !given.status && !given.unstreamed;
    response.writeHead(entry.status, {
      "content-type": streams ? "text/event-stream" : "application/json",
      ...given.headers,
    });
    if (given.status) {
      const { type = "api_error", message = "The test server failed.", param } = given;
      const failure = given.body ?? { type: "error", error: { type, message, param } };
      return response.end(typeof failure === "string" ? failure : JSON.stringify(failure));
    }
    const toolCalls = (given.toolCalls ?? []).map((call, index) => ({ id: `call_${number}_${index}`, ...call }));
    const count = (value) => Math.ceil(JSON.stringify(value).length / 4);
    entry.usage = given.usage === undefined ? { input: count(request), output: count(given) } : given.usage;
    const finishReason = given.finishReason ?? (toolCalls.length ? "tool-calls" : "stop");
    const { text = "", attached, wireUsage, events = (all) => all } = given;
    const reply = format.write(body.model, { number, text, toolCalls, finishReason, usage: entry.usage, attached });
    if (wireUsage) reply.usage = wireUsage;
    if (streams) await sendEvents(response, events(format.stream(reply, body)));
    else response.end(JSON.stringify(reply));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, requests, checks };
}
