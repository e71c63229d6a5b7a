// The files that tell a search's story so far. The proposer's folder and `runs/<name>/` both hold them, so nothing
// here may read the held-out tasks, a look or what was promoted.
import { toJson } from "../store/wire.ts";
import { actualDelta, type Candidate, outcomeOf } from "./candidate.ts";
import { dominatorsOf, frontierOf, meanTokens, ranked } from "./frontier.ts";
import type { SearchState, Session } from "./state.ts";

export type History = Pick<SearchState, "candidates" | "sessions">;

/** A file's text, or a stored tree. */
export type HistoryFile = string | { tree: string };

export const jsonFile = (value: unknown): string => `${toJson(value, 2)}\n`;

const proposerColumns = (session: Session | undefined): object | null =>
  session
    ? { duration_ms: session.duration_ms, turns: session.turns, tokens: session.tokens, cost_usd: session.cost_usd }
    : null;

/** One for each candidate, and one for each iteration that gave none. */
function summaryRows({ candidates, sessions }: History): { iteration: number }[] {
  const ofCandidates = candidates.map((candidate) => {
    const { iteration, name, parent, harness, hypothesis, changes, predicted_delta, problem, score } = candidate;
    const delta = actualDelta(candidate, candidates);
    return {
      ...{ iteration, candidate: name, parent, harness, hypothesis, changes, predicted_delta, delta },
      outcome: outcomeOf(candidate, delta),
      problem,
      score: score?.score ?? null,
      partial: score?.partial ?? null,
      metrics: score?.metrics ?? null,
      accuracy: score?.accuracy ?? null,
      tasks: score?.tasks.length ?? null,
      unscored: score?.unscored ?? null,
      tokens: score?.tokens ?? null,
      cost_usd: score?.cost_usd ?? null,
      duration_ms: score?.duration_ms ?? null,
      fixture: score?.fixture ?? null,
      proposer: proposerColumns(sessions.findLast((session) => parent !== null && session.iteration === iteration)),
    };
  });
  const barren = [...new Map(sessions.map((session) => [session.iteration, session])).values()]
    .filter(({ iteration, problem }) => problem && !candidates.some((c) => c.iteration === iteration && c.parent))
    .map((session) => ({
      iteration: session.iteration,
      candidate: null,
      outcome: "no_candidate",
      problem: session.problem,
      proposer: proposerColumns(session),
    }));
  return [...ofCandidates, ...barren].sort((a, b) => a.iteration - b.iteration);
}

function frontierFile({ candidates }: History): object {
  const order = ranked(candidates);
  const { pareto, best, best_by_task } = frontierOf(candidates);
  return {
    iteration: candidates.at(-1)?.iteration ?? 0,
    fixture: order.some(({ score }) => score.fixture),
    best,
    pareto,
    candidates: order.map((candidate) => ({
      name: candidate.name,
      harness: candidate.harness,
      score: candidate.score.score,
      metrics: candidate.score.metrics,
      accuracy: candidate.score.accuracy,
      unscored: candidate.score.unscored,
      avg_tokens: Math.round(meanTokens(candidate.score)),
      dominated_by: dominatorsOf(candidate, candidates),
    })),
    per_task: Object.fromEntries(
      best_by_task.map(({ task, candidate, ...best }) => [task, { best_candidate: candidate, ...best }]),
    ),
  };
}

function candidateFiles(candidate: Candidate): [string, HistoryFile][] {
  const { name, iteration, parent, harness, problem } = candidate;
  const { traces = null, trials = null, ...score } = candidate.score ?? {};
  const files: [string, HistoryFile | null][] = [
    // First, since the others lie inside it.
    ["", trials === null ? null : { tree: trials }],
    ["/source", harness === null ? null : { tree: harness }],
    ["/traces", traces === null ? null : { tree: traces }],
    ["/eval-result.json", jsonFile({ candidate: name, iteration, parent, harness, problem, ...score })],
  ];
  return files.flatMap(([path, file]) => (file === null ? [] : [[`candidates/${name}${path}`, file]]));
}

/** By path. The summary and the frontier come last, so that a reader of a folder finds all that they name. */
export function historyFiles(history: History): Map<string, HistoryFile> {
  return new Map([
    ...history.candidates.flatMap(candidateFiles),
    ...history.sessions.flatMap(({ iteration, record }): [string, HistoryFile][] =>
      record === null ? [] : [[`iterations/${iteration}`, { tree: record }]],
    ),
    [
      "evolution_summary.jsonl",
      summaryRows(history)
        .map((row) => `${toJson(row)}\n`)
        .join(""),
    ],
    ["frontier_val.json", jsonFile(frontierFile(history))],
  ]);
}
