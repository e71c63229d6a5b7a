// OpenAI's chat completions, which most other servers speak too.
import { outputLimitOf } from "../providers.ts";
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
    const calls: { index: unknown; id: unknown; function: { name: string; arguments: string } }[] = [];
    for (const piece of deltas.flatMap((delta) => listOf(delta.tool_calls))) {
      // Gemini gives every call the same index, or none, so a new id also starts a call.
      let call = calls.findLast(({ index, id }) => (piece.id ? id === piece.id : index === piece.index));
      if (!call || call.index !== piece.index) {
        call = { index: piece.index, id: piece.id, function: { name: "", arguments: "" } };
        calls.push(call);
      }
      call.function.name ||= stringOf(objectOf(piece.function).name);
      call.function.arguments += stringOf(objectOf(piece.function).arguments);
    }
    const message = { content: deltas.map((delta) => stringOf(delta.content)).join(""), tool_calls: calls };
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
    return { text: textOf(message.content ?? message.refusal), toolCalls, finishReason };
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
