// These records are a search's state, which `show` prints and `--mod` names: hence the snake_case keys.

import type { TaskScore } from "../benchmark/score.ts";
import type { Reuse } from "../traces/result.ts";

export interface CandidateScore {
  passed: number;
  failed: number;
  unscored: number;
  accuracy: number;
  /** Over all trials, the prefixes that they share with their parents' included. */
  tokens: number;
  /** Null if the model has no price. */
  cost_usd: number | null;
  model: string;
  sandbox: string | null;
  /** The model or the benchmark was a stand-in, so this is no measurement. */
  fixture: boolean;
  tasks: TaskScore[];
  reuse: Reuse | null;
  duration_ms: number | null;
  /** A tree with one file of raw events for each trial. */
  traces: string | null;
  /** The benchmark whose children are the trials. Null under `--mock-bench`; in another run under `--baseline`. */
  branch_id: string | null;
}

/** A harness with a parent and a hypothesis. */
export interface Candidate {
  /** Unique along one line of a search. Two forks may each have a candidate of one name. */
  name: string;
  iteration: number;
  parent: string | null;
  /** The hash of its tree, in the run's blobs. Null if the proposer named files that could not be taken. */
  harness: string | null;
  hypothesis: string;
  changes: string;
  /** The change in accuracy that the proposer expects, from -1 to 1. */
  predicted_delta: number | null;
  /** Why it was refused or could not be scored. */
  problem: string | null;
  score: CandidateScore | null;
}

export interface ScoredCandidate extends Candidate {
  harness: string;
  score: CandidateScore;
}

/** The name of the starting harness, which iteration 0 scores. */
export const BASELINE = "baseline";
/** In `RUN/NAME`, stands for the most accurate candidate observed. */
export const BEST = "best";

export const isScored = (candidate: Candidate): candidate is ScoredCandidate =>
  candidate.score !== null && candidate.harness !== null;

/** Nearest first. */
export function ancestorsOf(candidate: Candidate, candidates: readonly Candidate[]): Candidate[] {
  const parent = candidates.find(({ name }) => name === candidate.parent);
  return parent && parent.iteration < candidate.iteration ? [parent, ...ancestorsOf(parent, candidates)] : [];
}

/** What it gained on its parent, on the search tasks. */
export function actualDelta({ parent, score }: Candidate, candidates: readonly Candidate[]): number | null {
  const before = candidates.find(({ name }) => name === parent)?.score;
  return score && before?.model === score.model ? Number((score.accuracy - before.accuracy).toFixed(6)) : null;
}

/** Names are folder names too, and some file systems ignore case. */
export function unusedName(wanted: string, candidates: readonly Pick<Candidate, "name">[]): string {
  const taken = new Set([BEST, ...candidates.map(({ name }) => name.toLowerCase())]);
  let name = wanted;
  for (let number = 2; taken.has(name.toLowerCase()); number++) name = `${wanted}-${number}`;
  return name;
}

export const asFileName = (text: string): string =>
  text
    .replace(/[^\p{L}\p{N}_.-]+/gu, "-")
    .replace(/^[.-]+/, "")
    .replace(/(?<=^.{50}).*/u, "");
