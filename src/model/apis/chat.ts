// OpenAI's chat completions, which most other servers speak too.
import { outputLimitOf } from "../servers.ts";
import { believable, isCount } from "../usage.ts";
import { type Api, type Json, listOf, objectOf, parsed, stringOf, type Turn, textOf } from "./api.ts";

const FINISH_REASONS: Json = {
  stop: "stop",
  length: "length",
  tool_calls: "tool-calls",
  function_call: "tool-calls",
  content_filter: "content-filter",
};
const ROLES = new Map<unknown, Turn["role"]>([
  ["system", "system"],
  ["developer", "system"],
  ["assistant", "assistant"],
  ["tool", "tool"],
]);
const LIMIT_FIELDS = ["max_tokens", "max_completion_tokens", "n_predict"];
/** What servers add to a message or a tool call, and want back with it. */
export const ATTACHED_FIELDS = [
  "reasoning_content",
  "reasoning",
  "reasoning_details",
  "thinking_blocks",
  "extra_content",
];

/** Mistral puts reasoning among the parts of the content. */
const answerIn = (content: unknown): string =>
  textOf(Array.isArray(content) ? listOf(content).filter(({ type }) => type === "text") : content);

/** A block of reasoning arrives in pieces that share its type and index. */
function joinBlocks(pieces: Json[]): Json[] {
  const blocks: Json[] = [];
  for (const piece of pieces) {
    const last = blocks.at(-1);
    const field = ["text", "summary", "thinking"].find((name) => typeof last?.[name] === "string");
    if (!last || !field || last.type !== piece.type || last.index !== piece.index || last.signature) {
      blocks.push({ ...piece });
      continue;
    }
    const text = `${last[field]}${stringOf(piece[field])}`;
    Object.assign(last, Object.fromEntries(Object.entries(piece).filter(([, value]) => value)), { [field]: text });
  }
  return blocks;
}

function joinAttached(pieces: Json[]): Json {
  const joined: Json = {};
  for (const field of ATTACHED_FIELDS) {
    const values = pieces.map((piece) => piece[field]).filter((value) => value !== undefined && value !== null);
    if (typeof values[0] === "string") joined[field] = values.join("");
    else if (Array.isArray(values[0])) joined[field] = joinBlocks(values.flatMap(listOf));
    else if (values.length > 0) joined[field] = values.at(-1);
  }
  return joined;
}

function joinCalls(pieces: Json[]): Json[] {
  const calls: [first: Json, ...rest: Json[]][] = [];
  for (const piece of pieces) {
    const call = calls.findLast(([first]) => first.index === piece.index);
    // Gemini gives every call the same index, or none, and perhaps no id. A second name or id starts another call.
    const isAnother = call && objectOf(piece.function).name && (piece.id !== call[0].id || !piece.id);
    if (call && !(isAnother && objectOf(call[0].function).name)) call.push(piece);
    else calls.push([piece]);
  }
  return calls.map((call) => {
    const texts = (field: string): string[] => call.map((piece) => stringOf(objectOf(piece.function)[field]));
    const called = { name: texts("name").find(Boolean) ?? "", arguments: texts("arguments").join("") };
    return { id: call[0].id, type: "function", function: called, ...joinAttached(call) };
  });
}

export const chat: Api = {
  name: "chat",
  path: "/chat/completions",
  inputField: "messages",
  outputField: "choices",
  limitFields: LIMIT_FIELDS,

  withDefaults: (request, model) => ({
    ...(model.reasoningEffort && !request.reasoning && { reasoning_effort: model.reasoningEffort }),
    ...request,
    ...(!(request.max_tokens || request.max_completion_tokens) && { max_tokens: outputLimitOf(model) }),
    ...(request.stream === true && { stream_options: { ...objectOf(request.stream_options), include_usage: true } }),
  }),

  placeOf: (event) => (listOf(event.choices).some((choice) => choice.finish_reason) ? "closing" : "middle"),

  assemble(events) {
    const choices = events.flatMap((event) => listOf(event.choices)).filter((choice) => !choice.index);
    const deltas = choices.map((choice) => objectOf(choice.delta));
    const message = {
      role: "assistant",
      content: deltas.map((delta) => answerIn(delta.content)).join(""),
      tool_calls: joinCalls(deltas.flatMap((delta) => listOf(delta.tool_calls))),
      ...joinAttached(deltas),
    };
    return {
      choices: [{ message, finish_reason: choices.findLast((choice) => choice.finish_reason)?.finish_reason }],
      usage: events.findLast((event) => event.usage)?.usage,
    };
  },

  replyIn(body) {
    const [choice = {}] = listOf(body.choices);
    const message = objectOf(choice.message);
    const toolCalls = listOf(message.tool_calls).map((call) => {
      const { name, arguments: input, input: freeText } = objectOf(call.function ?? call.custom);
      return { id: stringOf(call.id), name: stringOf(name), arguments: freeText ?? parsed(stringOf(input) || "{}") };
    });
    const finishReason = stringOf(FINISH_REASONS[stringOf(choice.finish_reason)]) || "other";
    return { text: answerIn(message.content ?? message.refusal), toolCalls, finishReason };
  },

  tokensIn(usage) {
    const { prompt_tokens: input, completion_tokens: output, total_tokens: total } = usage;
    const details = objectOf(usage.prompt_tokens_details);
    return believable({
      inputTokens: input,
      // Gemini and xAI count reasoning only in the total.
      outputTokens: isCount(input) && isCount(output) && isCount(total) ? Math.max(output, total - input) : output,
      cacheReadTokens: details.cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.cached_tokens ?? 0,
      cacheWriteTokens: details.cache_write_tokens ?? 0,
    });
  },

  turnsIn: (request) =>
    listOf(request.messages).map(({ role, content, tool_call_id }) => ({
      role: ROLES.get(role) ?? "user",
      content: textOf(content),
      ...(role === "tool" && { callId: stringOf(tool_call_id) }),
    })),
};
