import { InputError } from "../base/errors.ts";

/** US dollars for a million tokens. A cache price that is not given is the input price. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** Plain data, stored with a branch. It never holds a key: each worker reads its own environment. */
export interface ModelSpec {
  /** `PROVIDER/ID`, or `scripted`. */
  id: string;
  baseUrl?: string;
  /** Overrides the price list. */
  price?: Price;
  /** In the provider's own words, such as `low` or `high`. */
  reasoningEffort?: string;
  /** The limit on a reply whose request names none. */
  maxOutputTokens?: number;
}

export const isFixtureModel = (model: ModelSpec): boolean => model.id === "scripted";

/** Of several names for a key, the first that is set counts. */
export const PROVIDERS = {
  anthropic: { keyNames: ["ANTHROPIC_API_KEY"], urlName: "ANTHROPIC_BASE_URL", url: "https://api.anthropic.com/v1" },
  openai: { keyNames: ["OPENAI_API_KEY"], urlName: "OPENAI_BASE_URL", url: "https://api.openai.com/v1" },
  google: {
    keyNames: ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
    urlName: "GEMINI_BASE_URL",
    url: "https://generativelanguage.googleapis.com/v1beta/openai",
  },
  openrouter: { keyNames: ["OPENROUTER_API_KEY"], urlName: "OPENROUTER_BASE_URL", url: "https://openrouter.ai/api/v1" },
} as const;

export type ProviderName = keyof typeof PROVIDERS;

export interface Provider {
  name: ProviderName;
  /** The model's name at the provider. */
  modelId: string;
  url: string;
  urlName: string;
  keyName: string;
  key: string | undefined;
  /** There is no key, and the server is one that needs it. */
  lacksKey: boolean;
}

export function providerOf(model: ModelSpec): Provider {
  const [, prefix = "", modelId] = /^(\w+)\/(\S+)$/.exec(model.id) ?? [];
  const name = prefix.toLowerCase() as ProviderName;
  if (!modelId || !Object.hasOwn(PROVIDERS, name)) {
    const forms = Object.keys(PROVIDERS).map((known) => `${known}/ID`);
    throw new InputError("bad_model", `"${model.id}" is not a model. Give ${forms.join(", ")} or scripted.`);
  }
  const { keyNames, urlName, url } = PROVIDERS[name];
  const keyName = keyNames.find((variable) => process.env[variable]?.trim()) ?? keyNames[0];
  const key = process.env[keyName]?.trim() || undefined;
  return { name, modelId, url, urlName, keyName, key, lacksKey: !key && (name === "anthropic" || !model.baseUrl) };
}

export const hostOf = (model: ModelSpec): string => new URL(model.baseUrl ?? providerOf(model).url).hostname;

export const isOpenAiItself = (model: ModelSpec): boolean => /(^|\.)api\.openai\.com$/.test(hostOf(model));

/** Another model of the same server, named with or without its provider. */
export function allowedModel(model: ModelSpec, id: string): ModelSpec {
  const prefix = `${providerOf(model).name}/`;
  return { id: id.startsWith(prefix) ? id : `${prefix}${id}`, baseUrl: model.baseUrl };
}

/** Families that reason before they answer, whether asked to or not. */
const REASONS =
  /\b(o\d|gpt-([5-9]|oss)|gemini-(2\.5|[3-9])|claude-[a-z]+-[5-9]|grok-[4-9]|deepseek-(r|v[4-9])|kimi-k([3-9]|2\.[5-9]))|reason|thinking/i;

/**
 * Reasoning counts against a reply's limit, so a model that reasons needs a high one. Others keep a low one: it is
 * reserved under the cap for every call, and a server refuses one that is more than its model can write.
 */
export const outputLimitOf = (model: ModelSpec): number =>
  model.maxOutputTokens ?? (REASONS.test(model.id) || (model.reasoningEffort ?? "none") !== "none" ? 32_000 : 4_096);

export const MOST_OUTPUT_TOKENS = 10_000_000;
