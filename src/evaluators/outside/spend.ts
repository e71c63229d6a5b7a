// An outside program spends unseen, so the cap is kept between trials and can be passed by those in flight.

import { type ModelSpec, type Price, priceOf } from "../../model/spec.ts";
import type { HostContext } from "../../runtime/branch-context.ts";
import type { Run, Spend } from "../../store/records.ts";
import { TRIAL_RESULT, type TrialResult } from "../../traces/result.ts";
import type { Trace } from "../../traces/trace-file.ts";

/** The event of a trial or a proposer's session that ended past the run's cap. */
export const SPEND_OVERSHOOT = "spend_overshoot";

export interface Overshoot {
  cost_usd: number;
  tokens: number;
}

/** Not nothing, so that no trial starts once the cap is met exactly. */
const LEAST: Spend = { costUsd: 1e-6, tokens: 1 };
const RECENT_TRIALS = 200;

export async function outsidePrice(model: ModelSpec): Promise<Price | null> {
  return model.price ?? (/^(anthropic|openai|google|openrouter)\/\S+$/i.test(model.id) ? priceOf(model) : null);
}

/** `--price` wins over what the evaluator says, as it does over the price list. Cached tokens count in full. */
export async function costOf(model: ModelSpec, { result, usage }: Trace): Promise<number | null> {
  const stated = result.cost_usd ?? null;
  if (typeof usage?.input !== "number" || (stated !== null && !model.price)) return stated;
  const price = await outsidePrice(model);
  return price && (usage.input * price.input + (usage.output ?? 0) * price.output) / 1e6;
}

/** What to reserve for a trial: as much as the dearest of the run's recent ones. */
export async function likelySpend({ reader, runId }: HostContext): Promise<Spend> {
  const { maxCostUsd, maxTokens } = await reader.run(runId);
  if (maxCostUsd === null && maxTokens === null) return LEAST;
  const query = { types: [TRIAL_RESULT], last: RECENT_TRIALS };
  const trials = (await reader.events(runId, query)).map(({ data }) => data as TrialResult);
  return {
    costUsd: Math.max(LEAST.costUsd, ...trials.map((trial) => trial.cost_usd ?? 0)),
    tokens: Math.max(LEAST.tokens, ...trials.map((trial) => trial.tokens)),
  };
}

export function overshootOf(run: Run): Overshoot | undefined {
  const past = (spent: number, cap: number | null): number => (cap === null ? 0 : Math.max(0, spent - cap));
  const overshoot = { cost_usd: past(run.spentCostUsd, run.maxCostUsd), tokens: past(run.spentTokens, run.maxTokens) };
  return overshoot.cost_usd > 0 || overshoot.tokens > 0 ? overshoot : undefined;
}

export function describeOvershoot({ cost_usd, tokens }: Overshoot): string {
  const amounts = [cost_usd > 0 && `$${cost_usd.toFixed(4)}`, tokens > 0 && `${tokens} tokens`].filter(Boolean);
  return `The run is ${amounts.join(" and ")} past its cap: what an outside evaluator or proposer spends is known only when it ends.`;
}
