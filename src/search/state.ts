// What a search stores. `show` prints the state and `--mod` names its keys, hence their snake_case.
import type { EvaluationSettings } from "../benchmark/settings.ts";
import type { Finding } from "../diagnose/finding.ts";
import type { Subject } from "../diagnose/observe.ts";
import type { PredicateModule } from "../diagnose/predicates/custom.ts";
import type { GateVerdict } from "../gate/gate.ts";
import type { GatePlan } from "../gate/plan.ts";
import type { Task } from "../tasks/task.ts";
import type { Reuse } from "../traces/result.ts";
import type { Candidate, CandidateScore } from "./candidate.ts";
import type { Frontier } from "./frontier.ts";

/** Two names for one graph. */
export const SEARCH_WORKFLOW = "search";
export const REFINE_WORKFLOW = "refine";

export const hasSearchState = (workflow: string): boolean =>
  workflow === SEARCH_WORKFLOW || workflow === REFINE_WORKFLOW;

export const FULL_EVAL_TRIALS = 5;

/** One run of the proposer. */
export interface Session {
  iteration: number;
  /** Why it gave no candidate with files. */
  problem: string | null;
  /** A tree that holds its prompt, transcript and report. */
  record: string | null;
  /** Null where the proposer does not say. */
  duration_ms: number | null;
  turns: number | null;
  tokens: number | null;
  cost_usd: number | null;
  /** It could read neither the held-out tasks nor the database. */
  isolated: boolean;
  /** Whose account is billed, where the proposer has a choice. */
  paid_by?: string;
}

/** One test of a candidate against the incumbent on the held-out tasks. */
export interface Look {
  /** The iteration after which it was taken. */
  iteration: number;
  incumbent: string;
  candidate: string;
  verdict: GateVerdict;
  branch_id: string;
}

/** An iteration that has begun and not ended. Its candidates go through the stages together. */
export interface Underway {
  iteration: number;
  stage: "propose" | "validate" | "smoke" | "screen" | "benchmark" | "update_frontier";
  /**
   * How many of `candidates` were known when it reached this stage. Its children are given only those, so that their
   * input stays the same while other iterations end, and a fork can take their work over.
   */
  known: number;
}

/** Where a failure began, in a trial that can be taken up again there. */
export interface Site {
  task: string;
  branch_id: string;
  /** How many of the trial's effects come before it. Null is all of them. */
  effect: number | null;
}

export interface Diagnosis {
  /** The harness whose trials were read. */
  candidate: string;
  trials: number;
  failed: number;
  /** The failures that the environment does not account for. */
  open: number;
  findings: Finding[];
  /** The pattern to fix. Null if none goes with the open failures. */
  target: string | null;
  sites: Site[];
  /** Why candidates go straight to whole trials. */
  screen_skipped: string | null;
}

/** A candidate and its parent, the control, each run on from the same sites. */
export interface Screening {
  candidate: string;
  forks: { passed: number; scored: number };
  control: { passed: number; scored: number };
  reuse: Reuse;
  kept: boolean;
}

export interface SearchState {
  /** The highest iteration that has begun. Iteration 0 scores the starting harness. */
  iteration: number;
  budget: number;
  max_trials: number | null;
  /** The trials on search tasks so far, smoke trials and screens included. */
  trials_used: number;
  /** A candidate meets only as many tasks as it takes to rank it. */
  racing: boolean;
  parallel_proposals: number;
  trials: number;
  model: string;
  evaluator: string;
  /** Text for the proposer. */
  hint: string;
  /** The tree of the starting harness. A fork that changes it has that harness scored next. */
  harness: string;
  /** A candidate is added once it is scored or refused. Only a partial score changes, in the final. */
  candidates: Candidate[];
  /** The candidates of the iterations under way, and a starting harness that has just been scored. */
  pending: Candidate[];
  underway: Underway[];
  /** Iterations whose proposals failed, and which a resumed search tries again. */
  retry: number[];
  sessions: Session[];
  frontier: Frontier;
  /** The cost is yet to be projected: from the starting harness's first few tasks, or from all of them. */
  projection: "by_pilot" | "by_start" | null;
  /** The benchmark of those first tasks, which the starting harness's own continues. */
  pilot: ({ branch_id: string } & Pick<SearchState, "harness" | "model" | "trials">) | null;
  /** The winner run again on the search tasks. It is not a held-out result. */
  full_eval: { candidate: string; score: CandidateScore } | null;
  looks: Look[];
  /** The last candidate that passed the gate. */
  promoted: string | null;
  /** A winner that the gate did not test. */
  untested: { candidate: string; reason: string } | null;
  /** Whether no proposer so far could read the held-out tasks or the database. Null if nothing is held out. */
  holdout_isolated: boolean | null;
  /** Why this branch gave up. Its successors and forks try again. */
  stopped: { branch_id: string; reason: string } | null;
  /** What follows the last iteration. */
  closing: { full_eval: boolean; gate: boolean };
  /** The blob of the run's `SearchSettings`, kept out of the state so that no fork can change the gate's plan. */
  settings: string;

  // Only a refinement has the keys below.
  diagnosis?: Diagnosis | null;
  screens?: Screening[];
  /** `untested` did better on the search tasks but took no look. `unchanged` had nothing for a harness to fix. */
  outcome?: "promoted" | "rejected" | "inconclusive" | "untested" | "unchanged" | null;
  /** Why, in a few lines. */
  account?: string | null;
}

export const isRefinement = (state: SearchState): boolean => state.diagnosis !== undefined;

export interface Holdout {
  tasks: Task[];
  plan: GatePlan;
  /** Set if they were split off the search tasks. */
  split: { share: number; seed: number } | null;
  /** Where they were read from, to hide from proposers. Empty if that is not known. */
  paths: string[];
}

/** What every proposer's settings hold, beside its own. */
export interface ProposerSettings {
  kind: string;
  timeoutMs: number;
  skill: string;
}

export interface RefineSettings {
  /** The source's benchmark, whose trials a fresh score of the same harness may share. */
  sourceBenchmark: string | null;
  /** Without those of held-out tasks. Null unless the source is an import. */
  imported: Subject[] | null;
  predicates: PredicateModule[];
  /** Forks for each site and harness. Zero skips the screen. */
  screenTrials: number;
}

/** What is fixed when a search starts, for all its forks. */
export interface SearchSettings extends Partial<RefineSettings> {
  evaluation: EvaluationSettings;
  tasks: Task[];
  holdout: Holdout | null;
  proposer: ProposerSettings;
  /** Globs of the files that a proposal may change. Null is all. */
  editable: string[] | null;
  skipSmoke: boolean;
  /** The user chose `--sandbox subprocess`. */
  unconfined: boolean;
  /** It was only queued, so its set-up is yet to be checked. */
  unchecked?: boolean;
  /** Set if scores are made up, with no trial: what the fixture that makes them needs. */
  fixture: { kind: string } | null;
  /** The folder that holds each run's files, from a worker's own folder. Null writes none. */
  runsFolder: string | null;
}

/** What the check of a search's set-up covers: all its tasks, and which of them are held out. */
export const tasksToCheck = ({ tasks, holdout }: SearchSettings): { tasks: Task[]; heldOut?: Task[] } => ({
  tasks: [...tasks, ...(holdout?.tasks ?? [])],
  heldOut: holdout?.tasks,
});
