import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { scriptedReply } from "../../src/demo/scripted-model.ts";

const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");

function fromOpenAi(body) {
  const messages = body.messages
    .filter(({ role }) => role !== "system")
    .map((message) => ({
      role: message.role,
      content: textOf(message.content),
      callId: message.tool_call_id,
      toolCalls: message.tool_calls?.map(({ id, function: call }) => ({ id, ...call })),
    }));
  const system = textOf(body.messages.find(({ role }) => role === "system")?.content);
  return { system, messages, tools: body.tools?.map((tool) => tool.function) };
}

function fromAnthropic(body) {
  const messages = body.messages.flatMap(({ role, content }) => {
    if (role === "assistant") {
      const calls = content.filter(({ type }) => type === "tool_use");
      const toolCalls = calls.map(({ id, name, input }) => ({ id, name, arguments: input }));
      return [{ role, content: textOf(content), toolCalls }];
    }
    return (typeof content === "string" ? [{ text: content }] : content).map((part) =>
      part.type === "tool_result"
        ? { role: "tool", callId: part.tool_use_id, content: textOf(part.content) }
        : { role, content: part.text },
    );
  });
  return { system: textOf(body.system), messages, tools: body.tools };
}

function toOpenAi(model, { text, toolCalls, finishReason, usage }) {
  const calls = toolCalls.map(({ id, name, arguments: input }) => ({
    id,
    type: "function",
    function: { name, arguments: typeof input === "string" ? input : JSON.stringify(input) },
  }));
  const message = { role: "assistant", content: text, tool_calls: calls.length ? calls : undefined };
  return {
    id: "chatcmpl-test",
    object: "chat.completion",
    created: 0,
    model,
    choices: [{ index: 0, message, finish_reason: finishReason.replace("-", "_") }],
    usage: usage && {
      prompt_tokens: usage.input,
      completion_tokens: usage.output,
      total_tokens: usage.input + usage.output,
      prompt_tokens_details: { cached_tokens: usage.cacheRead ?? 0 },
    },
  };
}

const STOP_REASONS = { stop: "end_turn", "tool-calls": "tool_use", length: "max_tokens", "content-filter": "refusal" };

function toAnthropic(
  model,
  { text, toolCalls, finishReason, usage: { input, output, cacheRead = 0, cacheWrite = 0 } },
) {
  const calls = toolCalls.map((call) => ({ type: "tool_use", id: call.id, name: call.name, input: call.arguments }));
  return {
    id: "msg_test",
    type: "message",
    role: "assistant",
    model,
    content: [...(text ? [{ type: "text", text }] : []), ...calls],
    stop_reason: STOP_REASONS[finishReason],
    usage: {
      input_tokens: input - cacheRead - cacheWrite,
      output_tokens: output,
      cache_read_input_tokens: cacheRead,
      cache_creation_input_tokens: cacheWrite,
    },
  };
}

/**
 * A model provider on loopback that speaks chat completions and Anthropic's messages, until the test ends.
 *
 * `answer(request, number)` gets `{system, messages, tools}` and the request's number from 1. It may wait, and gives
 * - `{text?, toolCalls?: [{name, arguments}], finishReason?, usage?: {input, output, cacheRead?, cacheWrite?} | null}`,
 * - a fault: `{status, message?, type?, headers?}` or `{drop: true}`, or
 * - nothing, for what the scripted model would say.
 *
 * `requests` logs `{request, body, headers, status, usage}` in order of arrival; `status` is set once it is answered.
 */
export async function modelServer(answer = (_request, _number) => undefined) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const body = await json(incoming).catch(() => undefined);
    if (!body?.messages) return response.writeHead(404).end();
    const anthropic = incoming.url.split("?")[0].endsWith("/messages");
    const request = anthropic ? fromAnthropic(body) : fromOpenAi(body);
    const entry = { request, body, headers: incoming.headers };
    const number = requests.push(entry);
    const given = (await answer(request, number)) ?? scriptedReply(request);
    if (given.drop) return response.destroy();

    entry.status = given.status ?? 200;
    response.writeHead(entry.status, { "content-type": "application/json", ...given.headers });
    if (given.status) {
      const error = { type: given.type ?? "api_error", message: given.message ?? "The test server failed." };
      return response.end(JSON.stringify({ type: "error", error }));
    }
    const toolCalls = (given.toolCalls ?? []).map((call, index) => ({ id: `call_${number}_${index}`, ...call }));
    const count = (value) => Math.ceil(JSON.stringify(value).length / 4);
    entry.usage = given.usage === undefined ? { input: count(request), output: count(given) } : given.usage;
    const finishReason = given.finishReason ?? (toolCalls.length ? "tool-calls" : "stop");
    const reply = { text: given.text ?? "", toolCalls, finishReason, usage: entry.usage };
    response.end(JSON.stringify((anthropic ? toAnthropic : toOpenAi)(body.model, reply)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, requests };
}
