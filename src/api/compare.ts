import { isDeepStrictEqual } from "node:util";
import type { BenchmarkInput } from "../benchmark/settings.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { sideOf } from "../gate/gate.ts";
import { pickByName, readOutcomeTable } from "../gate/outcome-table.ts";
import { checkAlpha, DEFAULT_ALPHA } from "../gate/plan.ts";
import { compareSides, type Side, type Verdict } from "../gate/verdict.ts";
import { plural } from "../gate/words.ts";
import type { Reader } from "../runtime/client-api.ts";
import { type TrialSet, trialSetOf } from "../search/trial-sets.ts";
import { COMPARE_FIELDS, type CompareSpec } from "./evaluation-spec.ts";
import { parseSpec } from "./parse-spec.ts";

function asSide({ name, trials, candidate }: TrialSet): Side {
  if (trials.length > 0 || !candidate?.score) return sideOf(name, trials);
  // A mock benchmark has counts and no trials.
  const outcomes = candidate.score.tasks.flatMap(({ id, passed, failed }) =>
    Array.from({ length: passed + failed }, (_, index) => ({ task: id, reward: Number(index < passed), tokens: null })),
  );
  return { name, outcomes, fixture: candidate.score.fixture };
}

async function scoringOf(reader: Reader, { benchmark }: TrialSet): Promise<unknown> {
  if (benchmark === null) return undefined;
  const { settings } = (await reader.input(benchmark)) as BenchmarkInput;
  return evaluatorOf(settings).scoring?.(settings);
}

async function cautions(reader: Reader, a: TrialSet, b: TrialSet): Promise<string[]> {
  // An import's hashes are made another way.
  const alike = (a.benchmark === null) === (b.benchmark === null);
  const hashes = new Map(alike ? a.trials.map((trial) => [trial.task, trial.task_hash]) : []);
  const changed = new Set(
    b.trials.filter(({ task, task_hash: hash }) => hash && (hashes.get(task) ?? hash) !== hash).map(({ task }) => task),
  );
  const [modelA, modelB] = [a, b].map(({ trials }) => trials[0]?.model);
  const [scoringA, scoringB] = [await scoringOf(reader, a), await scoringOf(reader, b)];
  const notes = [
    Boolean(scoringA && scoringB) &&
      !isDeepStrictEqual(scoringA, scoringB) &&
      "The scorers differ too, so the difference may be theirs. Score both sides with one.",
    changed.size > 0 && `${plural(changed.size, "task")} changed between the runs, such as ${[...changed][0]}.`,
    modelA && modelB && modelA !== modelB && `The models differ too: ${modelA} and ${modelB}.`,
    (a.candidate || b.candidate) &&
      "A search's scores favour the candidates that it chose by them. Only the gate, on held-out tasks, promotes.",
  ];
  for (const { name, benchmark } of [a, b]) {
    const unfinished = benchmark !== null && (await reader.status(benchmark)).status !== "completed";
    notes.push(unfinished && `${name} has not completed: these are its trials so far.`);
  }
  return notes.filter((note) => typeof note === "string");
}

/** Each side is a benchmark, an import, a search or `RUN/NAME`. */
export async function compareRuns(reader: Reader, first: string, second: string, alpha: number): Promise<Verdict> {
  const [a, b] = [await trialSetOf(reader, first), await trialSetOf(reader, second)];
  const verdict = compareSides(asSide(a), asSide(b), alpha);
  return { ...verdict, notes: [...verdict.notes, ...(await cautions(reader, a, b))] };
}

/** Two runs, or two harnesses of an outcome table, for which no database is opened. */
export async function compare(open: () => Promise<Reader>, a: string, b: string, spec?: CompareSpec): Promise<Verdict> {
  const { outcomes, alpha = DEFAULT_ALPHA } = parseSpec(COMPARE_FIELDS, spec);
  checkAlpha(alpha);
  if (outcomes === undefined) return compareRuns(await open(), a, b, alpha);
  const sides = readOutcomeTable(outcomes);
  return compareSides(pickByName(sides, a, outcomes), pickByName(sides, b, outcomes), alpha);
}
