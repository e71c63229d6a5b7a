import { once } from "node:events";
import { connect } from "node:net";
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
  /** `anthropic/ID`, `openai/ID` or `scripted`. */
  id: string;
  baseUrl?: string;
  /** Overrides the price list. */
  price?: Price;
}

export interface ModelOptions {
  model: string;
  baseUrl?: string;
  /** `--price`: `INPUT,OUTPUT[,CACHE_READ[,CACHE_WRITE]]`. */
  price?: string;
  /** With a cost cap, a model without a price is refused. */
  maxCost?: number | null;
  /** The work is only queued, so the key is some worker's business. */
  detach?: boolean;
}

export const isFixtureModel = (model: ModelSpec): boolean => model.id === "scripted";

const PROVIDERS = {
  anthropic: { keyName: "ANTHROPIC_API_KEY", urlName: "ANTHROPIC_BASE_URL", url: "https://api.anthropic.com/v1" },
  openai: { keyName: "OPENAI_API_KEY", urlName: "OPENAI_BASE_URL", url: "https://api.openai.com/v1" },
};

export function providerOf(model: ModelSpec) {
  const [, prefix, modelId] = /^(anthropic|openai)\/(\S+)$/i.exec(model.id) ?? [];
  if (!prefix || !modelId) {
    throw new InputError("bad_model", `"${model.id}" is not a model. Give anthropic/ID, openai/ID or scripted.`);
  }
  const name = prefix.toLowerCase() as keyof typeof PROVIDERS;
  const provider = PROVIDERS[name];
  const key = process.env[provider.keyName]?.trim() || undefined;
  return { ...provider, name, modelId, key, lacksKey: !key && (name === "anthropic" || !model.baseUrl) };
}

export function parsePrice(text: string): Price {
  const [input, output, cacheRead, cacheWrite] = text.split(",").map(Number);
  if (input === undefined || output === undefined || !/^\s*\d*\.?\d+\s*(,\s*\d*\.?\d+\s*){1,3}$/.test(text)) {
    throw new InputError(
      "bad_price",
      `--price "${text}" is not valid. Give dollars per million tokens as INPUT,OUTPUT[,CACHE_READ[,CACHE_WRITE]].`,
    );
  }
  return { input, output, cacheRead: cacheRead ?? input, cacheWrite: cacheWrite ?? input };
}

export function parseBaseUrl(text: string, provider: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    throw new InputError("bad_base_url", "The base URL must start with http:// or https://.");
  }
  if (url.username || url.password || url.search) {
    throw new InputError(
      "bad_base_url",
      "The base URL is stored with the run, so it cannot hold a password or a query. Put the key in the environment.",
    );
  }
  const path = url.pathname.replace(/(\/chat\/completions|\/messages)?\/*$/, "");
  const lacksVersion = provider === "anthropic" ? !path.endsWith("/v1") : path === "";
  return `${url.origin}${path}${lacksVersion ? "/v1" : ""}`;
}

/** A mistyped address would otherwise be waited out like an outage. */
async function checkListening(baseUrl: string): Promise<void> {
  const url = new URL(baseUrl);
  const port = Number(url.port || (url.protocol === "https:" ? 443 : 80));
  const socket = connect(port, url.hostname.replace(/^\[|\]$/g, ""));
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(10_000) });
  } catch (cause) {
    throw new InputError("model_unreachable", `Nothing answers at ${baseUrl}. Start the server, or fix --base-url.`, {
      cause,
    });
  } finally {
    socket.destroy();
  }
}

/** Checks the flags before any work is queued. Throws `InputError`. */
export async function resolveModel(options: ModelOptions): Promise<ModelSpec> {
  const model: ModelSpec = { id: options.model.trim().replace(/^[^/]*/, (prefix) => prefix.toLowerCase()) };
  if (options.price !== undefined) model.price = parsePrice(options.price);
  if (!isFixtureModel(model)) {
    const { name, urlName, keyName } = providerOf(model);
    const baseUrl = options.baseUrl ?? process.env[urlName];
    if (baseUrl) model.baseUrl = parseBaseUrl(baseUrl.trim(), name);
    if (!options.detach && providerOf(model).lacksKey) {
      throw new InputError("missing_key", `${model.id} needs ${keyName}. Set it in the environment or in .env.`);
    }
    if (!options.detach && model.baseUrl) await checkListening(model.baseUrl);
  }
  if (typeof options.maxCost === "number" && !(await priceOf(model))) {
    throw new InputError(
      "unpriced_model",
      `--max-cost cannot be kept, because ${model.id} has no known price. Give --price INPUT,OUTPUT or use --max-tokens.`,
    );
  }
  return model;
}

/** Null if the model has no known price. Some models charge more for every token of a long request. */
export async function priceOf(model: ModelSpec, inputTokens = 0): Promise<Price | null> {
  if (model.price) return model.price;
  if (isFixtureModel(model)) return null;
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  const { name, modelId } = providerOf(model);
  const providerId = (model.baseUrl && findProvider({ providerApiUrl: model.baseUrl })?.id) || name;
  const listed = calcPrice({ input_tokens: inputTokens, output_tokens: 0 }, modelId, { providerId })?.model_price;
  const rate = (key: string): number | undefined => {
    const price = listed?.[key];
    if (typeof price !== "object") return price;
    return price.tiers.findLast((tier) => inputTokens > tier.start)?.price ?? price.base;
  };
  const [input, output] = [rate("input_mtok"), rate("output_mtok")];
  if (input === undefined || output === undefined) return null;
  return { input, output, cacheRead: rate("cache_read_mtok"), cacheWrite: rate("cache_write_mtok") };
}
