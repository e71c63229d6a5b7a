import { InputError } from "../base/errors.ts";
import { lazy } from "../base/lazy.ts";
import type { Spend } from "../store/records.ts";
import { allowedModel, isFixtureModel, type ModelSpec, type Price, providerOf } from "./providers.ts";
import type { Tokens } from "./usage.ts";

const priceList = lazy(() => import("@pydantic/genai-prices"));

/** Anthropic bills a write to its one-hour cache at this multiple of the input price. */
const HOUR_CACHE_FACTOR = 2;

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

/** Null if the model has no known price. Some models charge more for every token of a long request. */
export async function priceOf(model: ModelSpec, inputTokens = 0): Promise<Price | null> {
  if (model.price) return model.price;
  if (isFixtureModel(model)) return null;
  const { calcPrice, findProvider } = await priceList();
  const { name, modelId } = providerOf(model);
  // A server of one's own may serve any model under a hosted model's name.
  const providerId = model.baseUrl ? findProvider({ providerApiUrl: model.baseUrl })?.id : name;
  if (!providerId) return null;
  const listed = calcPrice({ input_tokens: inputTokens, output_tokens: 0 }, modelId, { providerId })?.model_price;
  const rate = (key: string): number | undefined => {
    const price = listed?.[key];
    if (typeof price !== "object") return price;
    return price.tiers.findLast((tier) => inputTokens > tier.start)?.price ?? price.base;
  };
  const input = rate("input_mtok");
  const output = rate("output_mtok") ?? (modelId.includes("embed") ? 0 : undefined);
  if (input === undefined || output === undefined) return null;
  return { input, output, cacheRead: rate("cache_read_mtok"), cacheWrite: rate("cache_write_mtok") };
}

export async function costOf(model: ModelSpec, tokens: Tokens): Promise<number | null> {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, hourCacheWriteTokens = 0 } = tokens;
  const price = await priceOf(model, inputTokens);
  if (!price) return null;
  const plain = (inputTokens - cacheReadTokens - cacheWriteTokens) * price.input;
  const cached =
    cacheReadTokens * (price.cacheRead ?? price.input) +
    (cacheWriteTokens - hourCacheWriteTokens) * (price.cacheWrite ?? price.input) +
    hourCacheWriteTokens * price.input * HOUR_CACHE_FACTOR;
  return (plain + cached + outputTokens * price.output) / 1e6;
}

/** The most that a call can cost, given the most tokens that it can read and write. */
export async function worstCaseOf(
  model: ModelSpec,
  { input, output, longCache = false }: { input: number; output: number; longCache?: boolean },
): Promise<Spend> {
  const price = await priceOf(model, input);
  if (!price) return { tokens: input + output, costUsd: 0, unpriced: true };
  const dearestInput = Math.max(
    price.input * (longCache ? HOUR_CACHE_FACTOR : 1),
    price.cacheRead ?? 0,
    price.cacheWrite ?? 0,
  );
  return { tokens: input + output, costUsd: (input * dearestInput + output * price.output) / 1e6 };
}

/** An `--allow-model`, at its listed price. One that is not listed costs what `--price` says. */
export async function pricedBeside(model: ModelSpec, id: string): Promise<ModelSpec> {
  const allowed = allowedModel(model, id);
  if (allowed.id === model.id) return model;
  return (await priceOf(allowed)) ? allowed : { ...allowed, price: model.price };
}

/** Refuses a cost cap that could not be kept, because one of the models that it covers has no price. */
export async function checkPriced(
  model: ModelSpec,
  maxCostUsd: number | null | undefined,
  allowModels: readonly string[] = [],
): Promise<void> {
  if (typeof maxCostUsd !== "number") return;
  for (const one of [model, ...(await Promise.all(allowModels.map((id) => pricedBeside(model, id))))]) {
    if (await priceOf(one)) continue;
    throw new InputError(
      "unpriced_model",
      `--max-cost cannot be kept, because ${one.id} has no known price. Give --price INPUT,OUTPUT or use --max-tokens.`,
    );
  }
}
