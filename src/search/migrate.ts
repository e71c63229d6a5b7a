// Reads the searches and refinements that version 0.1 stored. Nodes and child keys have kept their names, so only
// values need upgrading, which happens whenever they are read.
import { type Candidate, type CandidateScore, trialCount } from "./candidate.ts";
import type { SearchSettings, SearchState, Underway } from "./state.ts";

/** Nodes that a stored checkpoint may name as its next. They do nothing. */
export const RETIRED_NODES = ["rescore"];

/** Every trial was a pass or a failure. */
function upgradeScore(score: CandidateScore): CandidateScore {
  const rate = (passed: number, failed: number): number | null => (passed + failed ? passed / (passed + failed) : null);
  const tasks = score.tasks.map((task) => ({ ...task, score: rate(task.passed, task.failed) }));
  return {
    ...score,
    score: score.accuracy,
    metrics: {},
    crash_score: 0,
    tasks,
    trials: null,
    partial: false,
    stopped: false,
  };
}

const upgradeCandidate = (one: Candidate): Candidate => ({ ...one, score: one.score && upgradeScore(one.score) });

/** One iteration ran at a time, and only the graph's position said how far it was. */
function underwayAt(node: string, { iteration, pending, candidates }: SearchState): Underway[] {
  const stage = (["validate", "screen", "update_frontier"] as const).find((one) => one === node) ?? "benchmark";
  return pending.some(({ parent }) => parent !== null) ? [{ iteration, stage, known: candidates.length }] : [];
}

/** The keys to change in a state of any version. `node` is the next to run. */
export function stateUpgrade(state: SearchState, node = ""): Partial<SearchState> {
  if (state.underway !== undefined) return {};
  const { candidates, pending, full_eval, frontier } = state;
  return {
    ...{
      max_trials: null,
      racing: false,
      parallel_proposals: 1,
      retry: [],
      projection: null,
      pilot: null,
      underway: underwayAt(node, state),
    },
    trials_used: candidates.reduce((sum, { score }) => sum + (score ? trialCount(score) : 0), 0),
    candidates: candidates.map(upgradeCandidate),
    pending: pending.map(upgradeCandidate),
    full_eval: full_eval && { ...full_eval, score: upgradeScore(full_eval.score) },
    frontier: { ...frontier, best_by_task: frontier.best_by_task.map((best) => ({ ...best, score: best.pass_rate })) },
  };
}

export const upgradeState = (state: SearchState, node?: string): SearchState => ({
  ...state,
  ...stateUpgrade(state, node),
});

/** For an edge, which knows only the node that came before. */
export const nodeAfter = (node: string): string =>
  ({ propose: "validate", validate: "screen", benchmark: "update_frontier" })[node] ?? "benchmark";

export function upgradeSettings(stored: SearchSettings & { mockBench?: SearchSettings["fixture"] }): SearchSettings {
  const { mockBench: fixture, ...settings } = stored;
  if (fixture === undefined) return settings;
  const proposer = { ...settings.proposer, sandbox: settings.evaluation.sandbox };
  return {
    ...settings,
    evaluation: { ...settings.evaluation, heldOutPaths: settings.holdout?.paths },
    proposer,
    fixture,
    editable: null,
    unconfined: false,
    skipSmoke: settings.skipSmoke || !!fixture,
  };
}
