// OpenAI's Responses.
import { outputLimitOf } from "../servers.ts";
import { believable } from "../usage.ts";
import { type Api, type Json, listOf, objectOf, parsed, stringOf, type Turn, textOf } from "./api.ts";

const OPENING = new Set<unknown>(["response.created", "response.queued", "response.in_progress"]);
const CLOSING = new Set<unknown>(["response.completed", "response.incomplete"]);
const INCOMPLETE_REASONS: Json = { max_output_tokens: "length", content_filter: "content-filter" };

function turnOf({ type, role, content, output, call_id }: Json): Turn {
  if (stringOf(type).endsWith("_call_output")) {
    const text =
      typeof output === "string" || type === "function_call_output" ? textOf(output) : JSON.stringify(output);
    return { role: "tool", content: text ?? "", callId: stringOf(call_id) };
  }
  if (role === "system" || role === "developer") return { role: "system", content: textOf(content) };
  // Calls, reasoning and references to earlier output have no role.
  return { role: role === "user" ? "user" : "assistant", content: textOf(content) };
}

export const responses: Api = {
  name: "responses",
  path: "/responses",
  inputField: "input",
  outputField: "output",
  limitFields: ["max_output_tokens"],

  withDefaults: (request, model) => ({
    ...request,
    max_output_tokens: request.max_output_tokens ?? outputLimitOf(model),
    ...(model.reasoningEffort && { reasoning: { effort: model.reasoningEffort, ...objectOf(request.reasoning) } }),
  }),

  placeOf: ({ type }) => (OPENING.has(type) ? "opening" : CLOSING.has(type) ? "closing" : "middle"),

  assemble: (events) => objectOf(events.findLast(({ type }) => CLOSING.has(type))?.response),

  replyIn(body) {
    const output = listOf(body.output);
    const toolCalls = output
      .filter((item) => item.call_id && stringOf(item.type).endsWith("_call"))
      .map((item) => ({
        id: stringOf(item.call_id),
        name: stringOf(item.name) || stringOf(item.type).replace(/_call$/, ""),
        arguments: item.input ?? item.action ?? item.operation ?? parsed(stringOf(item.arguments) || "{}"),
      }));
    const text = textOf(output.filter((item) => item.type === "message").flatMap((item) => listOf(item.content)));
    const cut = stringOf(INCOMPLETE_REASONS[stringOf(objectOf(body.incomplete_details).reason)]);
    return { text, toolCalls, finishReason: cut || (toolCalls.length > 0 ? "tool-calls" : "stop") };
  },

  tokensIn: (usage) =>
    believable({
      inputTokens: usage.input_tokens,
      outputTokens: usage.output_tokens,
      cacheReadTokens: objectOf(usage.input_tokens_details).cached_tokens ?? 0,
      cacheWriteTokens: objectOf(usage.input_tokens_details).cache_write_tokens ?? 0,
    }),

  turnsIn: ({ instructions, input }) =>
    [
      ...(instructions ? [{ role: "system", content: instructions }] : []),
      ...(typeof input === "string" ? [{ role: "user", content: input }] : listOf(input)),
    ].map(turnOf),
};
