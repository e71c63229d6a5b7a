// These records are a search's state, which `show` prints and `--mod` names: hence the snake_case keys.
import { formatScore, isPassRate, mean, onEqualTerms, type Score, tidy } from "../benchmark/score.ts";
import { plural, signedPoints } from "../gate/words.ts";

export interface CandidateScore extends Omit<Score, "run_id" | "harness" | "reuse"> {
  score: number;
  accuracy: number;
  model: string;
  reuse: Score["reuse"] | null;
  /** It has not met every search task, so its score does not compare with a whole one. */
  partial: boolean;
  /** Racing found it behind. */
  stopped: boolean;
  duration_ms: number | null;
  /** A tree with the raw events of its trials, one file each. */
  traces: string | null;
  /** A tree with `trials.jsonl`. */
  trials: string | null;
  /** The benchmark that ran the trials. Null if the score is made up; in another run under `--baseline`. */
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
  /** The change in score that the proposer expects. */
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
/** In `RUN/NAME`, stands for the candidate with the highest score. */
export const BEST = "best";

export const isScored = (candidate: Candidate): candidate is ScoredCandidate =>
  candidate.score !== null && candidate.harness !== null;

/** Neither refused nor scored yet. */
export const isOpen = (candidate: Candidate): candidate is Candidate & { harness: string } =>
  candidate.problem === null && candidate.harness !== null && candidate.score === null;

export const trialCount = ({ passed, failed, unscored }: CandidateScore): number => passed + failed + unscored;

/** Nearest first. */
export function ancestorsOf(candidate: Candidate, candidates: readonly Candidate[]): Candidate[] {
  const at = candidates.findIndex(({ name }) => name === candidate.parent);
  const parent = candidates[at];
  return parent ? [parent, ...ancestorsOf(parent, candidates.slice(0, at))] : [];
}

/** The mean difference on the tasks that both have met, counted as they are for ranking. */
export function gainOver(score: CandidateScore, before: CandidateScore): number {
  const [own, other] = onEqualTerms([score, before]) as [Map<string, number>, Map<string, number>];
  const differences = [...own].flatMap(([id, value]) => (other.has(id) ? value - (other.get(id) as number) : []));
  return differences.length > 0 ? tidy(Number(mean(differences).toFixed(12))) : 0;
}

/** What it gained on its parent, on the search tasks. */
export function actualDelta({ parent, score }: Candidate, candidates: readonly Candidate[]): number | null {
  const before = candidates.find(({ name }) => name === parent)?.score;
  return score && before?.model === score.model ? Number(gainOver(score, before).toPrecision(6)) : null;
}

/** A share of passes reads as a percentage, and any other score in its own units. */
export const scoreText = (score: CandidateScore): string =>
  isPassRate(score) ? `${(score.score * 100).toFixed(1)}%` : formatScore(score.score);

export const deltaText = (delta: number, score: CandidateScore): string =>
  isPassRate(score) ? `${signedPoints(delta)} points` : `${delta > 0 ? "+" : ""}${formatScore(delta)}`;

export const describeScore = (score: CandidateScore): string =>
  `${scoreText(score)} (${isPassRate(score) ? `${score.passed} of ${plural(trialCount(score), "trial")}` : `the mean of ${plural(score.tasks.length, "task")}`}${score.partial ? "; a partial score" : ""})`;

export type Outcome = "baseline" | "improved" | "no_improvement" | "stopped" | "failed";

export function outcomeOf(candidate: Candidate, delta: number | null): Outcome {
  if (!candidate.score) return "failed";
  if (candidate.score.stopped) return "stopped";
  if (candidate.parent === null) return "baseline";
  return delta !== null && delta > 0 ? "improved" : "no_improvement";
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
