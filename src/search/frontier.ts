import { type Candidate, type CandidateScore, isScored, type ScoredCandidate } from "./candidate.ts";

/** What was observed. It promotes nothing: only the gate does. */
export interface Frontier {
  /** The candidates that no other beats on both accuracy and tokens, most accurate first. */
  pareto: string[];
  best: string | null;
  best_by_task: { task: string; candidate: string; pass_rate: number }[];
}

/** For each trial, since a fork may change how many trials a candidate gets. */
export const meanTokens = ({ tokens, passed, failed }: CandidateScore): number => tokens / Math.max(1, passed + failed);

export function dominates({ score: one }: ScoredCandidate, { score: other }: ScoredCandidate): boolean {
  const [gain, saving] = [one.accuracy - other.accuracy, meanTokens(other) - meanTokens(one)];
  return gain >= 0 && saving >= 0 && (gain > 0 || saving > 0);
}

/** Best first, and of equals the earliest. Scores on other models do not compare, so only the newest model counts. */
export function ranked(candidates: readonly Candidate[]): ScoredCandidate[] {
  const scored = candidates.filter(isScored);
  const comparable = scored.filter(({ score }) => score.model === scored.at(-1)?.score.model);
  const byHarness = new Map(comparable.map((candidate) => [candidate.harness, candidate]));
  return [...byHarness.values()].sort(
    (a, b) => b.score.accuracy - a.score.accuracy || meanTokens(a.score) - meanTokens(b.score),
  );
}

export function frontierOf(candidates: readonly Candidate[]): Frontier {
  const order = ranked(candidates);
  const byTask = new Map<string, Frontier["best_by_task"][number]>();
  for (const { name, score } of order) {
    for (const { id, passed, failed } of score.tasks) {
      const rate = passed / (passed + failed);
      if (rate > (byTask.get(id)?.pass_rate ?? -1)) byTask.set(id, { task: id, candidate: name, pass_rate: rate });
    }
  }
  return {
    pareto: order.filter((one) => !order.some((other) => dominates(other, one))).map(({ name }) => name),
    best: order[0]?.name ?? null,
    best_by_task: [...byTask.values()],
  };
}
