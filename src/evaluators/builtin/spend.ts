import { type Effect, tokensOf, usageOf } from "../../agent/state.ts";
import type { TrialResult } from "../../traces/result.ts";

export function spendOf(
  effects: readonly Partial<Pick<Effect, "kind" | "usage" | "shared">>[],
): Pick<TrialResult, "tokens" | "cost_usd" | "reuse"> {
  const steps = effects.filter((effect) => effect.kind !== "derived");
  const shared = steps.filter((effect) => effect.shared);
  const usage = usageOf(effects);
  const sharedTokens = tokensOf(usageOf(shared));
  return {
    tokens: tokensOf(usage),
    cost_usd: usage.costUsd,
    reuse: {
      shared_steps: shared.length,
      spent_steps: steps.length - shared.length,
      shared_tokens: sharedTokens,
      spent_tokens: tokensOf(usage) - sharedTokens,
    },
  };
}
