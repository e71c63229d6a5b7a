// Servers that speak the same API differ in what they take. This is what the process knows of each, or has learnt.
import { type ModelSpec, providerOf } from "./providers.ts";
import { Throttle } from "./throttle.ts";

/** One model at one address. */
interface Server {
  throttle: Throttle;
  /** It refuses `max_tokens`, which is the only name that some other servers know. */
  wantsCompletionTokens: boolean;
  /** `callModel` uses Responses, not chat completions. */
  wantsResponses: boolean;
  /** `callModel` asks for a stream. */
  streams: boolean;
  /** The model reasons whether asked to or not. */
  reasons: boolean;
}

export const USUAL_OUTPUT_LIMIT = 4_096;
export const REASONING_OUTPUT_LIMIT = 32_000;

const REASONING_FAMILIES =
  /\b(o\d|gpt-([5-9]|oss)|gemini-(2\.5|[3-9])|claude-[a-z]+-[5-9]|grok-[4-9]|deepseek-(r|v[4-9])|kimi-k([3-9]|2\.[5-9]))|reasoning|thinking/i;

const servers = new Map<string, Server>();

export function serverOf(model: ModelSpec): Server {
  const name = `${model.baseUrl} ${model.id}`;
  let server = servers.get(name);
  if (!server) {
    const { hostname } = new URL(model.baseUrl ?? providerOf(model).url);
    const isOpenAi = /(^|\.)api\.openai\.com$/.test(hostname);
    server = {
      throttle: new Throttle(),
      wantsCompletionTokens: isOpenAi,
      wantsResponses: isOpenAi,
      streams: true,
      reasons: REASONING_FAMILIES.test(model.id),
    };
    servers.set(name, server);
  }
  return server;
}

/**
 * The limit on a reply whose request names none. Reasoning counts against it, so a model that reasons needs a high
 * one. Others keep a low one, because it is reserved under the cap for every call.
 */
export function outputLimitOf(model: ModelSpec): number {
  const reasons = serverOf(model).reasons || (model.reasoningEffort ?? "none") !== "none";
  return (
    model.maxOutputTokens ?? Math.max(reasons ? REASONING_OUTPUT_LIMIT : USUAL_OUTPUT_LIMIT, model.replyTokens ?? 0)
  );
}
