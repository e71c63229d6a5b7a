// What a search will cost: reckoned before it starts by `--plan`, and again from its first trials.
import { mean } from "../benchmark/score.ts";
import { NO_MODEL } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { earlierLooks } from "../gate/looks.ts";
import { type GatePlan, plannedTrials } from "../gate/plan.ts";
import { fewestTasks } from "../gate/power.ts";
import { plural } from "../gate/words.ts";
import { priceOf } from "../model/spec.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Spend } from "../store/records.ts";
import { TRIAL_RESULT, type TrialResult } from "../traces/result.ts";
import type { CandidateScore } from "./candidate.ts";
import { announce } from "./events.ts";
import { FULL_EVAL_TRIALS, type SearchSettings, type SearchState } from "./state.ts";

/** A better harness often uses more tokens than the starting one, from which the gate's cost is reckoned. */
export const SET_ASIDE_MARGIN = 1.5;
/** With more than twice as many tasks, the starting harness runs on these first. */
export const PILOT_TASKS = 10;
/** A `--limit` that is advised leaves this share of the cap for the proposer and for dearer candidates. */
const HEADROOM = 0.2;

/** Round guesses. A row is as a rule one model call, and a task with a workspace an agent's many. */
const GUESSED_TOKENS = { row: { input: 900, output: 100 }, workspace: { input: 45_000, output: 5_000 } };
const RECENT = { runs: 20, trials: 200 };

export function perTrialSpend({ tokens, cost_usd, passed, failed }: CandidateScore, margin = 1): Spend {
  const share = margin / Math.max(1, passed + failed);
  return { costUsd: (cost_usd ?? 0) * share, tokens: tokens * share };
}

/** With one candidate an iteration, and no saving from racing or prefix reuse. */
function trialCounts(state: SearchState, { holdout, tasks, skipSmoke }: SearchSettings): SearchPlan["trials"] {
  const [whole, reused] = [
    tasks.length * state.trials,
    state.trials_used === 0 && state.pending.length + state.candidates.length > 0,
  ];
  const [start, smoke] = [reused ? 0 : whole, skipSmoke ? 0 : 1];
  const iterations = Math.min(
    state.budget,
    Math.max(0, (state.max_trials ?? Number.POSITIVE_INFINITY) - start) / (whole + smoke || 1),
  );
  const counts = {
    search: start + Math.round(iterations * whole),
    smoke: Math.round(iterations * smoke),
    full_eval: state.closing.full_eval ? tasks.length * FULL_EVAL_TRIALS : 0,
    gate: holdout ? plannedTrials(holdout.plan) : 0,
  };
  return { ...counts, total: Object.values(counts).reduce((sum, count) => sum + count) };
}

/** What `loop --plan --json` prints. */
export interface SearchPlan {
  iterations: number;
  max_trials: number | null;
  tasks: number;
  trials: { search: number; smoke: number; full_eval: number; gate: number; total: number };
  /** `baseline` and `measured` come from trials of the run `measured_in`. `assumed` is a guess. */
  basis: "baseline" | "measured" | "assumed";
  measured_in: string | null;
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

type Basis = Pick<SearchPlan, "basis" | "measured_in"> & { tokens: number; cost: number | null };

/** The newest run with trials of this model, on this harness or else on these tasks. */
async function measuredBasis(
  reader: Reader,
  state: SearchState,
  { tasks }: SearchSettings,
): Promise<Basis | undefined> {
  const hashes = new Set(tasks.map(({ hash }) => hash));
  let nearest: Basis | undefined;
  for (const { runId, name } of await reader.runs({ limit: RECENT.runs })) {
    const trials = (await reader.events(runId, { types: [TRIAL_RESULT], last: RECENT.trials }))
      .map(({ data }) => data as TrialResult)
      .filter(({ status, harness, model }) => status !== "unscored" && harness && (model ?? NO_MODEL) === state.model);
    const own = trials.filter(({ harness }) => harness === state.harness);
    const used = own.length > 0 ? own : trials.filter(({ task_hash }) => hashes.has(task_hash ?? ""));
    if (used.length === 0) continue;
    const cost = used.some(({ cost_usd }) => cost_usd === null)
      ? null
      : mean(used.map(({ cost_usd }) => cost_usd ?? 0));
    const found: Basis = { basis: "measured", measured_in: name, tokens: mean(used.map(({ tokens }) => tokens)), cost };
    if (used === own) return found;
    nearest ??= found;
  }
  return nearest;
}

async function guessedBasis({ evaluation, tasks }: SearchSettings, fixture: boolean): Promise<Basis> {
  const { input, output } = GUESSED_TOKENS[tasks[0]?.row ? "row" : "workspace"];
  // An outside evaluator takes any model string, which the price list may not know how to read.
  const price = await priceOf(evaluation.model).catch(() => null);
  const cost = price ? (input * price.input + output * price.output) / 1e6 : fixture ? 0 : null;
  return { basis: "assumed", measured_in: null, tokens: input + output, cost };
}

export async function planOf(
  reader: Reader,
  state: SearchState,
  settings: SearchSettings,
  baseline?: string,
): Promise<SearchPlan> {
  const { holdout, tasks, evaluation } = settings;
  const fixture = settings.fixture !== null || evaluatorOf(evaluation).conditions(evaluation).fixture;
  const reused = state.pending[0]?.score;
  const ofBaseline = reused && perTrialSpend(reused);
  const { tokens, cost, ...basis }: Basis = ofBaseline
    ? {
        basis: "baseline",
        measured_in: baseline ?? null,
        tokens: ofBaseline.tokens,
        cost: reused.cost_usd === null ? null : ofBaseline.costUsd,
      }
    : ((await measuredBasis(reader, state, settings)) ?? (await guessedBasis(settings, fixture)));
  const trials = trialCounts(state, settings);
  return {
    ...{ iterations: state.budget, max_trials: state.max_trials, tasks: tasks.length, trials, ...basis },
    tokens_per_trial: Math.round(tokens),
    tokens: Math.round(tokens * trials.total),
    cost_usd: cost === null ? null : Number((cost * trials.total).toFixed(4)),
    gate: holdout?.plan ?? null,
    detectable_gain: holdout?.plan.detectable_gain ?? null,
    earlier_looks: holdout ? await earlierLooks(reader, holdout.tasks) : 0,
    fixture,
  };
}

/** Inside a node: says what the whole search should cost, and waits if the cap cannot pay for that. */
export async function projectCost(
  state: SearchState,
  settings: SearchSettings,
  measured: CandidateScore,
): Promise<void> {
  const host = hostBranch();
  const { holdout, tasks } = settings;
  const { maxCostUsd, maxTokens } = await host.reader.run(host.runId);
  const each = perTrialSpend(measured);
  const { total, gate } = trialCounts(state, settings);
  const [tokens, cost_usd] = [
    Math.round(each.tokens * total),
    measured.cost_usd === null ? null : each.costUsd * total,
  ];
  const affordable = Math.min(
    (maxCostUsd ?? Number.NaN) / each.costUsd || Infinity,
    (maxTokens ?? Number.NaN) / each.tokens || Infinity,
  );
  const needed = total + gate * (SET_ASIDE_MARGIN - 1);
  if (needed > affordable) {
    // `--limit` also shrinks a held-out share, but neither a held-out set of its own nor `--max-trials`.
    const fixed =
      (holdout?.split ? 0 : gate * SET_ASIDE_MARGIN) +
      (state.max_trials === null ? trialCounts(state, settings).smoke : total - gate);
    const drawn = tasks.length + (holdout?.split ? holdout.tasks.length : 0);
    const limit = Math.floor((drawn * (affordable * (1 - HEADROOM) - fixed)) / (needed - fixed));
    const heldOut = holdout?.split ? Math.round(limit * holdout.split.share) : 0;
    const fits =
      limit > heldOut &&
      limit < drawn &&
      (!holdout?.split || heldOut >= fewestTasks(holdout.plan.alpha / holdout.plan.looks));
    const spend =
      maxCostUsd !== null && each.costUsd * needed > maxCostUsd
        ? `$${(each.costUsd * needed).toPrecision(3)}`
        : plural(Math.round(each.tokens * needed), "token");
    const smaller = fits
      ? `Start again with --limit ${limit}, which fits`
      : `No --limit fits. Start again with a lower ${state.max_trials === null ? "--budget" : "--max-trials"} or fewer held-out tasks`;
    const message = `At the cost of its first trials, the search's ${plural(total, "trial")} need about ${spend}, which is more than its cap. ${smaller}; or resume with a higher cap; or resume as it is, to go on until the cap is reached.`;
    await host.pause("spend_cap", message, "projection");
  }
  announce("cost_projected", { trials: total, tokens, cost_usd });
}
