// The AI SDK's providers write our requests, since they know what each model takes, and read the reasoning in replies.
// What they would send goes through `send`, as a program's requests do.
import type { JSONObject, LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3Content } from "@ai-sdk/provider";
import { lazy } from "../base/lazy.ts";
import { type Api, type Json, listOf, objectOf } from "./apis/api.ts";
import { ATTACHED_FIELDS } from "./apis/chat.ts";
import type { ModelRequest } from "./completion.ts";
import { type Attached, type EarlierReply, hashesOf, promptOf } from "./history.ts";
import { type ModelSpec, providerOf } from "./providers.ts";
import type { Sent } from "./send.ts";

const anthropic = lazy(() => import("@ai-sdk/anthropic"));
const openai = lazy(() => import("@ai-sdk/openai"));
const compatible = lazy(() => import("@ai-sdk/openai-compatible"));

/** Claude models before 4.6 take a budget of tokens, not an effort. */
const TAKES_BUDGET = /claude-(3|[a-z]+-4(-[015])?(-\d{8})?$)/;
const BUDGETS: Record<string, number> = { minimal: 1_024, low: 2_048, medium: 8_192, high: 16_000 };
const LEAST_BUDGET = 1_024;

async function connect(api: Api, modelId: string, fetch: typeof globalThis.fetch): Promise<LanguageModelV3> {
  // `send` adds the real address and key.
  const settings = { baseURL: "http://unused.invalid", apiKey: "unused", fetch };
  if (api.name === "messages") return (await anthropic()).createAnthropic(settings)(modelId);
  if (api.name === "responses") return (await openai()).createOpenAI(settings).responses(modelId);
  return (await compatible()).createOpenAICompatible({ ...settings, name: "compatible" })(modelId);
}

type Settings = Pick<LanguageModelV3CallOptions, "maxOutputTokens" | "providerOptions">;

function claudeSettings({ id, reasoningEffort: effort }: ModelSpec, request: ModelRequest, limit: number): Settings {
  const using = (options: JSONObject, maxOutputTokens = limit): Settings => ({
    maxOutputTokens,
    providerOptions: { anthropic: options },
  });
  if (!effort) return using({});
  if (effort === "none") return using({ thinking: { type: "disabled" } });
  if (!TAKES_BUDGET.test(id))
    return using({ thinking: { type: "adaptive" }, effort: effort === "minimal" ? "low" : effort });
  const budgetTokens = Math.min(BUDGETS[effort] ?? limit, Math.floor(limit * 0.75));
  // These models cannot both think and be made to call a tool.
  if (budgetTokens < LEAST_BUDGET || request.toolChoice === "required") return using({});
  // The SDK adds the budget to the limit.
  return using({ thinking: { type: "enabled", budgetTokens } }, limit - budgetTokens);
}

function settingsFor(api: Api, model: ModelSpec, request: ModelRequest, maxOutputTokens: number): Settings {
  if (api.name === "messages") return claudeSettings(model, request, maxOutputTokens);
  const { reasoningEffort } = model;
  // Unstored, a reply brings its reasoning along, encrypted, so a resume or fork needs nothing that OpenAI has kept.
  const unstored = {
    store: false,
    reasoningEffort,
    ...(reasoningEffort && { forceReasoning: true, reasoningSummary: null }),
  };
  // OpenRouter has Claude cache a conversation only when asked to.
  const caches = model.id.startsWith("openrouter/anthropic/") && request.tools?.length;
  const extra = { reasoningEffort, ...(caches && { cache_control: { type: "ephemeral" } }) };
  return { maxOutputTokens, providerOptions: { openai: unstored, compatible: extra } };
}

type Kept = Pick<Attached, "parts" | "providerOptions">;

function keptFromContent(content: readonly LanguageModelV3Content[]): Kept | undefined {
  if (!content.some(({ type }) => type === "reasoning")) return undefined;
  const parts = content.flatMap((part): Attached["parts"] => {
    const options = part.providerMetadata && { providerOptions: part.providerMetadata };
    if (part.type === "tool-call") return [{ type: part.type, ...options }];
    return part.type === "reasoning" || part.type === "text" ? [{ type: part.type, text: part.text, ...options }] : [];
  });
  return { parts };
}

/**
 * Read from the reply itself. The SDK drops OpenRouter's `reasoning_details`, and sends `reasoning` back as
 * `reasoning_content`, which Groq and Cerebras refuse.
 */
function keptFromChat(whole: Json): Kept | undefined {
  const optionsOf = (holder: Json): Pick<Attached, "providerOptions"> => {
    const fields = ATTACHED_FIELDS.flatMap((field) => (holder[field] == null ? [] : [[field, holder[field]]]));
    return fields.length > 0 ? { providerOptions: { openaiCompatible: Object.fromEntries(fields) } } : {};
  };
  const message = objectOf(listOf(whole.choices)[0]?.message);
  const parts = listOf(message.tool_calls).map((call) => ({ type: "tool-call" as const, ...optionsOf(call) }));
  const kept = { parts, ...optionsOf(message) };
  return [kept, ...parts].some((holder) => holder.providerOptions) ? kept : undefined;
}

export interface SdkCall {
  api: Api;
  model: ModelSpec;
  request: ModelRequest;
  earlier: readonly EarlierReply[];
  outputLimit: number;
}

export async function callThroughSdk(
  { api, model, request, earlier, outputLimit }: SdkCall,
  send: (body: Json, headers: Record<string, string>) => Promise<Sent>,
): Promise<{ sent: Sent; attached?: Attached }> {
  let sending: Promise<Sent> | undefined;
  const language = await connect(api, providerOf(model).modelId, async (_url, init) => {
    const beta = new Headers(init?.headers).get("anthropic-beta");
    sending = send(JSON.parse(String(init?.body)), beta ? { "anthropic-beta": beta } : {});
    const sent = await sending;
    // The usage has been read already, and the SDK would throw away a reply whose counts are odd.
    return Response.json("whole" in sent ? { ...sent.whole, usage: { input_tokens: 0, output_tokens: 0 } } : {});
  });
  const tools = request.tools?.map(({ name, description, parameters }) => ({
    type: "function" as const,
    name,
    description,
    inputSchema: parameters,
    // Responses would otherwise make every optional argument required.
    ...(api.name === "responses" && { strict: false }),
  }));
  let content: LanguageModelV3Content[] = [];
  try {
    ({ content } = await language.doGenerate({
      prompt: promptOf(model, request, earlier),
      ...(tools?.length && { tools, toolChoice: { type: request.toolChoice ?? "auto" } }),
      temperature: request.temperature,
      ...settingsFor(api, model, request, outputLimit),
    }));
  } catch (error) {
    // Once the request is sent, `sending` has the outcome, without the SDK's wrapping.
    if (!sending) throw error;
  }
  const sent = await (sending as Promise<Sent>);
  const kept = "whole" in sent && (api.name === "chat" ? keptFromChat(sent.whole) : keptFromContent(content));
  if (!kept) return { sent };
  return { sent, attached: { model: model.id, shown: hashesOf(request).at(-1) as string, ...kept } };
}
