// Anthropic's Messages.
import { outputLimitOf } from "../servers.ts";
import { believable, isCount } from "../usage.ts";
import { type Api, type Json, listOf, objectOf, parsed, stringOf, type Turn, textOf } from "./api.ts";

const FINISH_REASONS: Json = {
  end_turn: "stop",
  stop_sequence: "stop",
  tool_use: "tool-calls",
  max_tokens: "length",
  model_context_window_exceeded: "length",
  refusal: "content-filter",
};

function turnsOf({ role, content }: Json): Turn[] {
  if (role === "assistant" || role === "system") return [{ role, content: textOf(content) }];
  if (!Array.isArray(content)) return [{ role: "user", content: textOf(content) }];
  return listOf(content).map((part) =>
    part.type === "tool_result"
      ? { role: "tool", content: textOf(part.content), callId: stringOf(part.tool_use_id), isError: !!part.is_error }
      : { role: "user", content: textOf([part]) },
  );
}

export const messages: Api = {
  name: "messages",
  path: "/messages",
  inputField: "messages",
  outputField: "content",
  limitFields: ["max_tokens"],

  withDefaults: (request, model) => ({
    ...request,
    max_tokens: request.max_tokens ?? outputLimitOf(model),
    ...(model.reasoningEffort && {
      output_config: { effort: model.reasoningEffort, ...objectOf(request.output_config) },
    }),
  }),

  placeOf: ({ type }) =>
    type === "message_start" || type === "ping" ? "opening" : type === "message_delta" ? "closing" : "middle",

  assemble(events) {
    const blocks = new Map<unknown, Json>();
    let message: Json = {};
    let usage: Json = {};
    for (const event of events) {
      const { type: _, ...delta } = objectOf(event.delta);
      const block = blocks.get(event.index);
      if (event.type === "message_start") {
        message = objectOf(event.message);
        // Its output count is only that of the first moment.
        usage = { ...objectOf(message.usage), output_tokens: undefined };
      } else if (event.type === "content_block_start") {
        blocks.set(event.index, { ...objectOf(event.content_block) });
      } else if (event.type === "content_block_delta" && block) {
        for (const field of ["text", "thinking", "signature", "partial_json"]) {
          if (delta[field]) block[field] = stringOf(block[field]) + stringOf(delta[field]);
        }
      } else if (event.type === "message_delta") {
        message = { ...message, ...delta };
        for (const [name, count] of Object.entries(objectOf(event.usage))) usage[name] = count ?? usage[name];
      }
    }
    const content = [...blocks.values()].map(({ partial_json, ...block }) =>
      partial_json ? { ...block, input: parsed(stringOf(partial_json)) } : block,
    );
    return { ...message, content, usage };
  },

  replyIn(body) {
    const ofType = (type: string): Json[] => listOf(body.content).filter((block) => block.type === type);
    return {
      text: textOf(ofType("text")),
      toolCalls: ofType("tool_use").map(({ id, name, input }) => ({
        id: stringOf(id),
        name: stringOf(name),
        arguments: input,
      })),
      finishReason: stringOf(FINISH_REASONS[stringOf(body.stop_reason)]) || "other",
    };
  },

  tokensIn(usage) {
    // When the server compacts a history, that work is counted only in `iterations`.
    const parts = listOf(usage.iterations).length > 0 ? listOf(usage.iterations) : [usage];
    const sum = (read: (part: Json) => unknown): number =>
      parts.map(read).reduce<number>((total, count) => total + (isCount(count) ? count : Number.NaN), 0);
    const cacheReadTokens = sum((part) => part.cache_read_input_tokens ?? 0);
    const cacheWriteTokens = sum((part) => part.cache_creation_input_tokens ?? 0);
    const hourCacheWriteTokens = sum((part) => objectOf(part.cache_creation).ephemeral_1h_input_tokens ?? 0);
    return believable({
      inputTokens: sum((part) => part.input_tokens) + cacheReadTokens + cacheWriteTokens,
      outputTokens: sum((part) => part.output_tokens),
      cacheReadTokens,
      cacheWriteTokens,
      ...(hourCacheWriteTokens !== 0 && { hourCacheWriteTokens }),
    });
  },

  turnsIn: (request) =>
    [...(request.system ? [{ role: "system", content: request.system }] : []), ...listOf(request.messages)].flatMap(
      turnsOf,
    ),
};
