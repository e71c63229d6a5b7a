export interface Tokens {
  /** Includes the cached tokens. */
  inputTokens: number;
  /** Includes reasoning. */
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  /** The part of `cacheWriteTokens` that Anthropic keeps for an hour, at a higher price. */
  hourCacheWriteTokens?: number;
}

export interface Usage extends Tokens {
  /** Null if the model has no price, or the tokens are an estimate. */
  costUsd: number | null;
  /** The server gave no usable count, so the tokens are judged from the length of the text. */
  estimated?: true;
}

const CHARACTERS_PER_TOKEN = 4;

export const tokensOf = (tokens: Tokens): number => tokens.inputTokens + tokens.outputTokens;

export function estimateTokens(request: object, reply: object, outputLimit: number): Tokens {
  const count = (value: object): number => Math.ceil(JSON.stringify(value).length / CHARACTERS_PER_TOKEN);
  return {
    inputTokens: count(request),
    outputTokens: Math.min(count(reply), outputLimit),
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
  };
}

export const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

/** A server's counts, unless one is missing or impossible. Settling at such counts would let a run pass its cap. */
export function believable(counts: { [Name in keyof Tokens]: unknown }): Tokens | undefined {
  if (!Object.values(counts).every(isCount)) return undefined;
  const tokens = counts as Tokens;
  const { inputTokens, cacheReadTokens, cacheWriteTokens, hourCacheWriteTokens = 0 } = tokens;
  const addsUp = cacheReadTokens + cacheWriteTokens <= inputTokens && hourCacheWriteTokens <= cacheWriteTokens;
  return inputTokens > 0 && addsUp ? tokens : undefined;
}

/** The sum over calls, of which some may have no usage. */
export function usageOf(calls: readonly { usage?: Usage }[]): Usage {
  const total: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, costUsd: 0 };
  for (const { usage } of calls) {
    if (!usage) continue;
    total.inputTokens += usage.inputTokens;
    total.outputTokens += usage.outputTokens;
    total.cacheReadTokens += usage.cacheReadTokens;
    total.cacheWriteTokens += usage.cacheWriteTokens;
    total.costUsd = total.costUsd === null || usage.costUsd === null ? null : total.costUsd + usage.costUsd;
  }
  return total;
}
