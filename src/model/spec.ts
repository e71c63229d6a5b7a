import { once } from "node:events";
import { connect } from "node:net";
import { InputError } from "../base/errors.ts";
import { checkPriced, parsePrice } from "./prices.ts";
import { isFixtureModel, MOST_OUTPUT_TOKENS, type ModelSpec, providerOf } from "./providers.ts";

export { parsePrice, priceOf } from "./prices.ts";
export { isFixtureModel, type ModelSpec, type Price, providerOf } from "./providers.ts";

export interface ModelOptions {
  model: string;
  baseUrl?: string;
  /** `--price`: `INPUT,OUTPUT[,CACHE_READ[,CACHE_WRITE]]`. */
  price?: string;
  reasoningEffort?: string;
  maxOutputTokens?: number;
  /** Other models that a program may call. They need a price too. */
  allowModels?: readonly string[];
  /** With a cost cap, a model without a price is refused. */
  maxCost?: number | null;
  /** The work is only queued, so the key is some worker's business. */
  detach?: boolean;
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
  const path = url.pathname.replace(/(\/chat\/completions|\/messages|\/responses)?\/*$/, "");
  const lacksVersion = provider === "anthropic" ? !path.endsWith("/v1") : path === "";
  return `${url.origin}${path}${lacksVersion ? "/v1" : ""}`;
}

const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

function parseEffort(text: string): string {
  const effort = text.trim().toLowerCase();
  if (EFFORTS.includes(effort)) return effort;
  throw new InputError("bad_effort", `--reasoning-effort must be one of ${EFFORTS.join(", ")}, not "${text}".`);
}

function checkOutputLimit(tokens: number): number {
  if (Number.isInteger(tokens) && tokens >= 1 && tokens <= MOST_OUTPUT_TOKENS) return tokens;
  throw new InputError(
    "bad_output_limit",
    `--max-output-tokens must be a whole number from 1 to ${MOST_OUTPUT_TOKENS}.`,
  );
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
  if (options.reasoningEffort !== undefined) model.reasoningEffort = parseEffort(options.reasoningEffort);
  if (options.maxOutputTokens !== undefined) model.maxOutputTokens = checkOutputLimit(options.maxOutputTokens);
  if (!isFixtureModel(model)) {
    const { name, urlName, keyName } = providerOf(model);
    const baseUrl = options.baseUrl ?? process.env[urlName];
    if (baseUrl) model.baseUrl = parseBaseUrl(baseUrl.trim(), name);
    if (!options.detach && providerOf(model).lacksKey) {
      throw new InputError("missing_key", `${model.id} needs ${keyName}. Set it in the environment or in .env.`);
    }
    if (!options.detach && model.baseUrl) await checkListening(model.baseUrl);
  }
  await checkPriced(model, options.maxCost, options.allowModels);
  return model;
}
