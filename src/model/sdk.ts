import {
  APICallError,
  generateText,
  jsonSchema,
  type LanguageModelMiddleware,
  type ModelMessage,
  tool,
  wrapLanguageModel,
} from "ai";
import { messageOf } from "../base/errors.ts";
import type { Message, ModelRequest } from "./completion.ts";
import { type Completion, type Failure, maxOutputTokensOf } from "./completion.ts";
import { type ModelSpec, providerOf } from "./spec.ts";

// The SDK would print its warnings on stdout, in the middle of `--json`.
globalThis.AI_SDK_LOG_WARNINGS = false;

const CACHE_UP_TO_HERE = { anthropic: { cacheControl: { type: "ephemeral" } } };

async function connect(model: ModelSpec): Promise<Parameters<typeof wrapLanguageModel>[0]["model"]> {
  const { name, modelId, key, url } = providerOf(model);
  const settings = { baseURL: model.baseUrl ?? url, apiKey: key };
  if (name === "anthropic") return (await import("@ai-sdk/anthropic")).createAnthropic(settings)(modelId);
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  // OpenAI's reasoning models refuse `max_tokens`, which is the only name that some compatible servers know.
  const renameLimit = ({ max_tokens, ...body }: Record<string, unknown>) => ({
    ...body,
    max_completion_tokens: max_tokens,
  });
  const transformRequestBody = settings.baseURL === url ? renameLimit : undefined;
  return createOpenAICompatible({ ...settings, name, transformRequestBody })(modelId);
}

/** Told of the choice itself, the SDK would throw away a reply that ignores it, along with its token count. */
const choosing = (type: ModelRequest["toolChoice"]): LanguageModelMiddleware => ({
  specificationVersion: "v3",
  transformParams: async ({ params }) => (type && params.tools?.length ? { ...params, toolChoice: { type } } : params),
});

function toSdk(message: Message): ModelMessage {
  if (message.role === "user") return { ...message };
  if (message.role === "tool") {
    const output = { type: "text" as const, value: message.content };
    return {
      role: "tool",
      content: [{ type: "tool-result", toolCallId: message.callId, toolName: message.name, output }],
    };
  }
  const calls = (message.toolCalls ?? []).map((call) => ({
    type: "tool-call" as const,
    toolCallId: call.id,
    toolName: call.name,
    // Providers refuse a history in which a call's arguments are not an object.
    input: call.arguments?.constructor === Object ? call.arguments : {},
  }));
  const text = message.content.trim() === "" ? [] : [{ type: "text" as const, text: message.content }];
  return { role: "assistant", content: [...text, ...calls] };
}

function retryAfterMs(headers: Record<string, string> = {}): number | undefined {
  const after = headers["retry-after"] ?? "";
  const readings = [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
  ];
  return readings.find((ms) => ms >= 0);
}

const TOO_LONG = /prompt is too long|context[_ ](length|size|window|limit)|request_too_large/i;
/** Some compatible servers answer with an error when the model garbles a tool call. */
const GARBLED = /Failed to parse (input at pos|tool call)|tool_use_failed/i;
const OUT_OF_CREDIT = /insufficient_quota|billing_error|credit balance|usage limits|enforced_spend_limit_reached/i;

function classify(error: unknown, model: ModelSpec): Failure {
  const { key, keyName } = providerOf(model);
  // Some servers quote the key that they refuse.
  const hideKey = (text: string): string => (key ? text.replaceAll(key, "[key]") : text).slice(0, 500);
  const said = hideKey(messageOf(error));
  if (!APICallError.isInstance(error)) {
    const ours = /^AI_(InvalidPrompt|InvalidArgument|MissingToolResults)Error$/.test((error as Error).name);
    return { failure: ours ? "rejected" : "transient", message: said, maybeBilled: !ours };
  }
  const status = error.statusCode;
  if (status === undefined || status < 400) {
    const neverSent = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN/.test(`${said} ${(error.cause as { code?: string })?.code}`);
    return { failure: "transient", message: said, maybeBilled: !neverSent };
  }
  const body = `${said} ${error.responseBody}`;
  const message = `HTTP ${status}: ${said}`;
  if (status === 402 || (status < 500 && OUT_OF_CREDIT.test(body))) {
    return { failure: "credentials", message: `${message} Check the account's credit and limits.` };
  }
  if (status === 401 || status === 403) return { failure: "credentials", message: `${message} Check ${keyName}.` };
  if (status === 404) return { failure: "credentials", message: `${message} Check --model and --base-url.` };
  if (status === 413 || (status !== 429 && TOO_LONG.test(body))) return { failure: "overflow", message };
  if (status >= 500 || [408, 409, 429].includes(status)) {
    return { failure: "transient", message, retryAfterMs: retryAfterMs(error.responseHeaders) };
  }
  return { failure: "rejected", message };
}

/** One attempt, with no retry. */
export async function complete(
  model: ModelSpec,
  request: ModelRequest,
  signal: AbortSignal,
): Promise<Completion | Failure> {
  const { lacksKey, key = "", keyName } = providerOf(model);
  if (lacksKey) return { failure: "credentials", message: `${keyName} is not set for this worker.` };
  if (/[^ -~]/.test(key)) return { failure: "credentials", message: `${keyName} holds a character that no key has.` };
  const messages = request.messages.map(toSdk);
  const last = messages.at(-1);
  // Only a conversation with tools is sent again, and writing to the cache costs more than plain input.
  if (last && request.tools?.length) last.providerOptions = CACHE_UP_TO_HERE;
  const tools = request.tools?.map(({ name, description, parameters }) => [
    name,
    tool({ description, inputSchema: jsonSchema(parameters) }),
  ]);
  try {
    const { text, toolCalls, finishReason, usage } = await generateText({
      model: wrapLanguageModel({ model: await connect(model), middleware: choosing(request.toolChoice) }),
      system: request.system
        ? { role: "system", content: request.system, providerOptions: CACHE_UP_TO_HERE }
        : undefined,
      messages,
      tools: tools && Object.fromEntries(tools),
      maxOutputTokens: maxOutputTokensOf(request),
      temperature: request.temperature,
      maxRetries: 0,
      abortSignal: signal,
    });
    const calls = toolCalls.map((call) => ({ id: call.toolCallId, name: call.toolName, arguments: call.input }));
    const reply = { text, toolCalls: calls, finishReason };
    if (!usage.inputTokens) return { reply };
    const tokens = {
      inputTokens: usage.inputTokens,
      outputTokens: usage.outputTokens ?? 0,
      cacheReadTokens: usage.inputTokenDetails.cacheReadTokens ?? 0,
      cacheWriteTokens: usage.inputTokenDetails.cacheWriteTokens ?? 0,
    };
    return { reply, tokens };
  } catch (error) {
    signal.throwIfAborted();
    if (APICallError.isInstance(error) && GARBLED.test(error.responseBody ?? "")) {
      return { reply: { text: "", toolCalls: [], finishReason: "other" } };
    }
    return classify(error, model);
  }
}
