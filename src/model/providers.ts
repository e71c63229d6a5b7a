import { InputError } from "../base/errors.ts";
import type { ModelReply, ModelRequest } from "./completion.ts";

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
  /** How long a reply is expected to be. It only raises the default limit, which a server can still lower. */
  replyTokens?: number;
}

export const isFixtureModel = (model: ModelSpec): boolean => model.id === "scripted";

type Answerer = (request: ModelRequest) => Promise<ModelReply>;

const fixtures = new Map<string, Answerer>();

/** Gives a fixture model its replies, which come from this process and not from a server. */
export function registerFixtureModel(id: string, answer: Answerer): void {
  fixtures.set(id, answer);
}

export function fixtureModel({ id }: ModelSpec): Answerer {
  const answer = fixtures.get(id);
  if (!answer) throw new Error(`No fixture model is registered as "${id}".`);
  return answer;
}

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

/** Another model of the same server, named with or without its provider. */
export function allowedModel(model: ModelSpec, id: string): ModelSpec {
  const prefix = `${providerOf(model).name}/`;
  return { id: id.startsWith(prefix) ? id : `${prefix}${id}`, baseUrl: model.baseUrl };
}

export const MOST_OUTPUT_TOKENS = 10_000_000;
