// A conversation in the AI SDK's form, with what the server attached to each of its replies put back.
import type { LanguageModelV3Message, LanguageModelV3Prompt, SharedV3ProviderOptions } from "@ai-sdk/provider";
import { hashOf } from "../base/hash.ts";
import { isRecord } from "../base/json.ts";
import type { Message, ModelReply, ModelRequest, Refusal } from "./completion.ts";
import { type ModelSpec, providerOf } from "./providers.ts";

type Options = { providerOptions?: SharedV3ProviderOptions };
type AssistantMessage = Extract<Message, { role: "assistant" }>;

/**
 * Reasoning, signatures and the like, which a provider wants back with the reply that they came with. They are kept
 * beside the conversation and not in it, so that a harness can neither lose nor forge them.
 */
export interface Attached extends Options {
  model: string;
  /** The hash of all that the model had been shown. */
  shown: string;
  /** The reply's parts in order. A call's name and arguments are in the reply itself. */
  parts: (Options & ({ type: "reasoning" | "text"; text: string } | { type: "tool-call" }))[];
}

export interface EarlierReply {
  result: ModelReply | Refusal;
  attached?: Attached;
}

const CACHE_UP_TO_HERE = { anthropic: { cacheControl: { type: "ephemeral" } } };
/** Google's value for a call that Gemini did not make itself. */
const NO_SIGNATURE = { google: { thoughtSignature: "skip_thought_signature_validator" } };
const NEEDS_SIGNATURE = /^(models\/|google\/)?gemini-[3-9]/;
const NEEDS_REASONING = /^(deepseek-(v[4-9]|reasoner)|kimi-k([3-9]|2\.[5-9]))/;

/** For each message, and last for the reply to come, the hash of what precedes it. */
export function hashesOf({ system, tools, messages }: ModelRequest): string[] {
  const hashes = [hashOf(JSON.stringify([system, tools]))];
  for (const message of messages) hashes.push(hashOf(`${hashes.at(-1)}${JSON.stringify(message)}`));
  return hashes;
}

function isReplyOf({ content, toolCalls = [] }: AssistantMessage, { result }: EarlierReply): boolean {
  if ("failure" in result) return false;
  const [first] = toolCalls;
  return first
    ? result.toolCalls.some(({ id, name }) => id === first.id && name === first.name)
    : result.text === content;
}

/** By message, what was attached to it and is still valid. */
function attachedTo(model: ModelSpec, request: ModelRequest, earlier: readonly EarlierReply[]): Map<Message, Attached> {
  const found = new Map<Message, Attached>();
  const unused = earlier.filter(({ attached }) => attached?.model === model.id);
  if (unused.length === 0) return found;
  const hashes = hashesOf(request);
  // From the end, since some servers use one id for every call and a shortened history keeps the last ones.
  for (const [index, message] of [...request.messages.entries()].reverse()) {
    if (message.role !== "assistant") continue;
    const place = unused.findLastIndex((reply) => isReplyOf(message, reply));
    const attached = place < 0 ? undefined : unused.splice(place, 1)[0]?.attached;
    // Claude refuses its own thinking once anything before it has changed.
    if (attached && (attached.shown === hashes[index] || !model.id.includes("claude"))) found.set(message, attached);
  }
  return found;
}

function assistantMessage(model: ModelSpec, message: AssistantMessage, attached?: Attached): LanguageModelV3Message {
  const { name: provider, modelId } = providerOf(model);
  const calls = (message.toolCalls ?? []).map((call, index) => ({
    type: "tool-call" as const,
    toolCallId: call.id,
    toolName: call.name,
    // Providers refuse a history in which a call's arguments are not an object.
    input: isRecord(call.arguments) ? call.arguments : {},
    ...(index === 0 && provider !== "openrouter" && NEEDS_SIGNATURE.test(modelId) && { providerOptions: NO_SIGNATURE }),
  }));
  const parts = attached?.parts ?? [];
  const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
  const isSameText = texts.join("\n") === message.content;
  const kept = parts.flatMap((part): Extract<LanguageModelV3Message, { role: "assistant" }>["content"] => {
    if (part.type === "tool-call") return calls.splice(0, 1).map((call) => ({ ...call, ...part }));
    return part.type === "reasoning" || (isSameText && part.text.trim() !== "") ? [part] : [];
  });
  const text = isSameText || message.content.trim() === "" ? [] : [{ type: "text" as const, text: message.content }];
  const firstCall = kept.findIndex((part) => part.type === "tool-call");
  const noReasoning = NEEDS_REASONING.test(modelId) ? { openaiCompatible: { reasoning_content: " " } } : undefined;
  return {
    role: "assistant",
    content: [...kept.toSpliced(firstCall < 0 ? kept.length : firstCall, 0, ...text), ...calls],
    providerOptions: attached?.providerOptions ?? noReasoning,
  };
}

export function promptOf(
  model: ModelSpec,
  request: ModelRequest,
  earlier: readonly EarlierReply[],
): LanguageModelV3Prompt {
  const attached = attachedTo(model, request, earlier);
  const prompt = request.messages.map((message): LanguageModelV3Message => {
    if (message.role === "assistant") return assistantMessage(model, message, attached.get(message));
    if (message.role === "user") return { role: "user", content: [{ type: "text", text: message.content }] };
    const output = { type: "text" as const, value: message.content };
    return {
      role: "tool",
      content: [{ type: "tool-result", toolCallId: message.callId, toolName: message.name, output }],
    };
  });
  const last = prompt.at(-1);
  // Only a conversation with tools is sent again, and writing to the cache costs more than plain input.
  if (last && request.tools?.length) last.providerOptions = { ...last.providerOptions, ...CACHE_UP_TO_HERE };
  if (request.system) prompt.unshift({ role: "system", content: request.system, providerOptions: CACHE_UP_TO_HERE });
  return prompt;
}
