import { mean, onEqualTerms, tidy } from "../benchmark/score.ts";
import { type Candidate, type CandidateScore, isScored, type ScoredCandidate } from "./candidate.ts";

/** What was observed. It promotes nothing: only the gate does. */
export interface Frontier {
  /** The candidates that no other beats on both score and tokens, highest score first. */
  pareto: string[];
  best: string | null;
  best_by_task: { task: string; candidate: string; score: number; pass_rate: number }[];
}

/** For each trial, since a fork may change how many trials a candidate gets. */
export const meanTokens = ({ tokens, passed, failed }: CandidateScore): number => tokens / Math.max(1, passed + failed);

/** The route asks many times for one state, whose list of candidates never changes. */
const known = new WeakMap<readonly Candidate[], Map<ScoredCandidate, number>>();

/** Scores on other models do not compare, so only the newest model counts. Nor do partial scores. */
function standings(candidates: readonly Candidate[]): Map<ScoredCandidate, number> {
  let found = known.get(candidates);
  if (found) return found;
  const scored = candidates.filter(isScored);
  const comparable = scored.filter(({ score }) => !score.partial && score.model === scored.at(-1)?.score.model);
  const distinct = [...new Map(comparable.map((candidate) => [candidate.harness, candidate])).values()];
  const values = onEqualTerms(distinct.map(({ score }) => score)).map((byTask) => tidy(mean([...byTask.values()])));
  const entries = distinct.map((candidate, at): [ScoredCandidate, number] => [candidate, values[at] as number]);
  found = new Map(entries.sort(([a, ofA], [b, ofB]) => ofB - ofA || meanTokens(a.score) - meanTokens(b.score)));
  known.set(candidates, found);
  return found;
}

/** Best first, and of equals the earliest. */
export const ranked = (candidates: readonly Candidate[]): ScoredCandidate[] => [...standings(candidates).keys()];

/** The names of those that are no worse in score or tokens, and better in one. */
export function dominatorsOf(candidate: ScoredCandidate, candidates: readonly Candidate[]): string[] {
  const all = standings(candidates);
  return [...all].flatMap(([other, value]) => {
    const [gain, saving] = [
      value - (all.get(candidate) as number),
      meanTokens(candidate.score) - meanTokens(other.score),
    ];
    return gain >= 0 && saving >= 0 && (gain > 0 || saving > 0) ? other.name : [];
  });
}

export function frontierOf(candidates: readonly Candidate[]): Frontier {
  const order = ranked(candidates);
  const byTask = new Map<string, Frontier["best_by_task"][number]>();
  for (const { name, score: whole } of order) {
    for (const { id, score, passed, failed, crashed } of whole.tasks) {
      const best = byTask.get(id);
      if (score === null || (best && (crashed === passed + failed || score <= best.score))) continue;
      byTask.set(id, { task: id, candidate: name, score, pass_rate: passed / (passed + failed) });
    }
  }
  return {
    pareto: order.filter((one) => dominatorsOf(one, candidates).length === 0).map(({ name }) => name),
    best: order[0]?.name ?? null,
    best_by_task: [...byTask.values()],
  };
}
