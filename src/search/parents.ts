// Which candidates race each other, and which are worth building on.
import { byPromise, type Entrant } from "../benchmark/racing.ts";
import { onEqualTerms } from "../benchmark/score.ts";
import { type Candidate, isScored, type ScoredCandidate } from "./candidate.ts";
import { ranked } from "./frontier.ts";
import type { SearchState } from "./state.ts";

const MOST_SPECIALISTS = 3;

type Line = Pick<SearchState, "candidates" | "harness" | "model">;

/** The starting harness and its descendants, as far as they were scored with the present model. */
export function contendersOf({ candidates, harness, model }: Line): ScoredCandidate[] {
  const line = new Set<string | null>();
  for (const one of candidates) if (one.harness === harness || line.has(one.parent)) line.add(one.name);
  return candidates
    .filter(isScored)
    .filter(({ name, score, problem }) => line.has(name) && score.model === model && problem === null);
}

export const asEntrant = ({ name, parent, score: { tasks, crash_score } }: ScoredCandidate): Entrant => ({
  name,
  parent,
  tasks,
  crash_score,
});

/** The route asks many times for one state, whose list of candidates never changes. */
const known = new WeakMap<readonly Candidate[], { of: string; leaders: ScoredCandidate[] }>();

/** The most promising first. While every partial score is that of a loser, the whole ones decide alone. */
export function leadersOf(state: Line): ScoredCandidate[] {
  const [found, of] = [known.get(state.candidates), `${state.harness} ${state.model}`];
  if (found?.of === of) return found.leaders;
  const contenders = contendersOf(state);
  const leaders = contenders.some(({ score }) => score.partial && !score.stopped)
    ? byPromise(contenders.map((candidate) => ({ ...asEntrant(candidate), candidate }))).map((one) => one.candidate)
    : ranked(contenders);
  known.set(state.candidates, { of, leaders });
  return leaders;
}

export interface Specialist {
  candidate: ScoredCandidate;
  /** Those on which it alone has the highest score, of all that met them. */
  tasks: string[];
}

/** Beside the leader, those that alone do best on the most tasks. */
export function specialistsOf(state: Line): Specialist[] {
  const contenders = contendersOf(state);
  const tops = new Map<string, { score: number; holder: number | null }>();
  for (const [holder, byTask] of onEqualTerms(contenders.map(({ score }) => score)).entries()) {
    for (const [id, score] of byTask) {
      const top = tops.get(id);
      if (!top || score >= top.score) tops.set(id, { score, holder: top?.score === score ? null : holder });
    }
  }
  const all = contenders.map((candidate): Specialist => ({ candidate, tasks: [] }));
  for (const [id, { holder }] of tops) if (holder !== null) all[holder]?.tasks.push(id);
  return all
    .filter(({ candidate, tasks }) => tasks.length > 0 && candidate !== leadersOf(state)[0])
    .sort((a, b) => b.tasks.length - a.tasks.length)
    .slice(0, MOST_SPECIALISTS);
}
