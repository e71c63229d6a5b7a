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

/** Checks the flags before any work is queued. Throws `InputError`. */
export declare function resolveModel(options: ModelOptions): Promise<ModelSpec>;

/** Null if the model has no known price. */
export declare function priceOf(model: ModelSpec): Promise<Price | null>;
