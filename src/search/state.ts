import type { GateVerdict } from "../gate/gate.ts";
import type { Candidate, CandidateScore } from "./candidate.ts";
import type { Frontier } from "./frontier.ts";

export const SEARCH_WORKFLOW = "search";
export const REFINE_WORKFLOW = "refine";

/** A refinement's state is a search's, with more keys. */
export const hasSearchState = (workflow: string): boolean =>
  workflow === SEARCH_WORKFLOW || workflow === REFINE_WORKFLOW;

/** One session of the proposer. */
export interface Session {
  iteration: number;
  /** Why it gave no candidate with files. */
  problem: string | null;
  /** A tree that holds its prompts, transcript and report. */
  record: string | null;
  /** Null where the proposer does not say, and for the mock, so that a mock search ends in one state every time. */
  duration_ms: number | null;
  turns: number | null;
  tokens: number | null;
  cost_usd: number | null;
  /** It could read neither the held-out tasks nor the database. */
  isolated: boolean;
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

export interface SearchState {
  /** The iteration under way or just finished. Iteration 0 scores the starting harness. */
  iteration: number;
  budget: number;
  trials: number;
  model: string;
  /** `mock` under `--mock-bench`. It says which models a fork may name. */
  evaluator: string;
  /** Text for the proposer. */
  hint: string;
  /** The tree of the starting harness. A fork that changes it has that harness scored next. */
  harness: string;
  /** In order. A candidate is added once it is scored or refused, and never changes. */
  candidates: Candidate[];
  /** This iteration's candidates, on their way through validation and the benchmark. */
  pending: Candidate[];
  sessions: Session[];
  frontier: Frontier;
  /** The winner run again on the search tasks. It is not a held-out result. */
  full_eval: { candidate: string; score: CandidateScore } | null;
  looks: Look[];
  /** The last candidate that passed the gate. */
  promoted: string | null;
  /** A winner that the gate would not test, because the run had used its looks. */
  untested: { candidate: string; reason: string } | null;
  /** Whether no proposer so far could read the held-out tasks or the database. Null if nothing is held out. */
  holdout_isolated: boolean | null;
  /** Why this branch gave up. Its successors and forks try again. */
  stopped: { branch_id: string; reason: string } | null;
  /** What follows the last iteration. */
  closing: { full_eval: boolean; gate: boolean };
  /** The blob of the run's `SearchSettings`, kept out of the state so that no fork can change the gate's plan. */
  settings: string;
}
