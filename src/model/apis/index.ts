import { believable } from "../usage.ts";
import { type Api, type ApiName, listOf } from "./api.ts";
import { chat } from "./chat.ts";
import { messages } from "./messages.ts";
import { responses } from "./responses.ts";

const embeddings: Api = {
  name: "embeddings",
  path: "/embeddings",
  inputField: "input",
  outputField: "data",
  limitFields: [],
  withDefaults: (request) => request,
  placeOf: () => "middle",
  assemble: () => ({}),
  replyIn: (body) => ({ text: `[embeddings: ${listOf(body.data).length}]`, toolCalls: [], finishReason: "stop" }),
  tokensIn: (usage) =>
    believable({
      inputTokens: usage.prompt_tokens ?? usage.total_tokens,
      outputTokens: 0,
      cacheReadTokens: 0,
      cacheWriteTokens: 0,
    }),
  turnsIn: ({ input }) =>
    [input].flat().flatMap((text) => (typeof text === "string" ? [{ role: "user" as const, content: text }] : [])),
};

export const APIS: Record<ApiName, Api> = { chat, responses, messages, embeddings };
