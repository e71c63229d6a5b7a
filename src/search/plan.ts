import { earlierLooks } from "../gate/looks.ts";
import { type GatePlan, plannedTrials } from "../gate/plan.ts";
import { isFixtureModel, priceOf } from "../model/spec.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Spend } from "../store/records.ts";
import type { CandidateScore } from "./candidate.ts";
import { FULL_EVAL_TRIALS, type SearchSettings } from "./settings.ts";
import type { SearchState } from "./state.ts";

/** A better harness often uses more tokens than the starting one, from which the gate's cost is reckoned. */
export const SET_ASIDE_MARGIN = 1.5;

const ASSUMED_TOKENS = { input: 45_000, output: 5_000 };

export function perTrialSpend({ tokens, cost_usd, passed, failed }: CandidateScore, margin = 1): Spend {
  const share = margin / Math.max(1, passed + failed);
  return { costUsd: (cost_usd ?? 0) * share, tokens: tokens * share };
}

/** What `loop --plan --json` prints. It counts one candidate an iteration, and no saving from prefix reuse. */
export interface SearchPlan {
  iterations: number;
  tasks: number;
  trials: { search: number; smoke: number; full_eval: number; gate: number; total: number };
  /** `baseline` is measured, by the run that `--baseline` names. `assumed` is a round guess. */
  basis: "baseline" | "assumed";
  tokens_per_trial: number;
  tokens: number;
  /** Of the trials, without the proposer. Null if the model has no price. */
  cost_usd: number | null;
  gate: GatePlan | null;
  /** The least real gain that the gate promotes four times in five. Null without held-out tasks. */
  detectable_gain: number | null;
  earlier_looks: number;
  fixture: boolean;
}

async function assumedTrialCost({
  evaluation: { model, evaluator },
  mockBench,
}: SearchSettings): Promise<number | null> {
  if (mockBench || (evaluator.kind === "builtin" && isFixtureModel(model) && !model.price)) return 0;
  // An outside evaluator takes any model string, which the price list may not know how to read.
  const price = await priceOf(model).catch(() => null);
  return price && (ASSUMED_TOKENS.input * price.input + ASSUMED_TOKENS.output * price.output) / 1e6;
}

export async function planOf(reader: Reader, state: SearchState, settings: SearchSettings): Promise<SearchPlan> {
  const { holdout, tasks, evaluation, mockBench } = settings;
  const measured = state.pending[0]?.score;
  const counts = {
    search: (state.budget + (measured ? 0 : 1)) * tasks.length * state.trials,
    smoke: settings.skipSmoke || mockBench ? 0 : state.budget,
    full_eval: state.closing.full_eval ? tasks.length * FULL_EVAL_TRIALS : 0,
    gate: holdout ? plannedTrials(holdout.plan) : 0,
  };
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  const tokens = measured ? perTrialSpend(measured).tokens : ASSUMED_TOKENS.input + ASSUMED_TOKENS.output;
  const measuredCost = measured && measured.cost_usd !== null ? perTrialSpend(measured).costUsd : null;
  const cost = measured ? measuredCost : await assumedTrialCost(settings);
  return {
    iterations: state.budget,
    tasks: tasks.length,
    trials: { ...counts, total },
    basis: measured ? "baseline" : "assumed",
    tokens_per_trial: Math.round(tokens),
    tokens: Math.round(tokens * total),
    cost_usd: cost === null ? null : Number((cost * total).toFixed(4)),
    gate: holdout?.plan ?? null,
    detectable_gain: holdout?.plan.detectable_gain ?? null,
    earlier_looks: holdout ? await earlierLooks(reader, holdout.tasks) : 0,
    fixture: mockBench !== null || (evaluation.evaluator.kind === "builtin" && isFixtureModel(evaluation.model)),
  };
}
