// Gives candidates their scores, and keeps of each benchmark what a proposer should read.
import { isDeepStrictEqual } from "node:util";
import { InputError, MetaHarnessError } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import { stringifyJson } from "../base/json.ts";
import { readBenchmark } from "../benchmark/read.ts";
import { mean, onEqualTerms, type Score, tidy } from "../benchmark/score.ts";
import { BENCHMARK, type BenchmarkInput, type BenchmarkResult } from "../benchmark/settings.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Blobs } from "../store/blobs.ts";
import { paged, unpaged } from "../store/paged.ts";
import type { Event } from "../store/records.ts";
import { toJson } from "../store/wire.ts";
import type { Task } from "../tasks/task.ts";
import { tracesOf } from "../traces/read-traces.ts";
import type { Trial } from "../traces/result.ts";
import { buildTree, type FileSpec, readTreeFile, treeEntry } from "../workspace/tree.ts";
import { asFileName, type CandidateScore } from "./candidate.ts";
import { readSearch } from "./read.ts";
import type { SearchSettings } from "./state.ts";

/** Of a larger benchmark, a proposer gets the traces of the lowest and the highest trials. */
const TRACES = { lowest: 400, highest: 100 };

type Subject = Pick<SearchSettings, "evaluation" | "tasks">;

/** A line of `trials.jsonl`. */
export interface TrialLine
  extends Pick<Trial, "task" | "trial" | "status" | "tokens" | "output" | "feedback" | "metrics"> {
  score: number | null;
  input?: unknown;
  expected?: unknown;
  error?: string;
  /** Its file in `traces/`. */
  trace?: string;
}

export const asTrace = (events: readonly Event[]): string =>
  events.map(({ type, data }) => `${toJson({ type, ...(data as object) })}\n`).join("");

function traceFile({ task, trial, status }: Trial): string {
  const plain = asFileName(task);
  return `${plain === task ? task : `${plain}-${hashOf(task).slice(0, 6)}`}-trial-${trial}.${status}.jsonl`;
}

/** A candidate's figures count an unscored trial as its ranking does, or breaking the evaluator would look like a gain. */
function withUnscored(score: Omit<Score, "run_id" | "harness">): Pick<CandidateScore, "score" | "accuracy"> {
  const { passed, failed, unscored } = score;
  const byTask = onEqualTerms([score]).flatMap((own) => [...own.values()]);
  return { score: tidy(mean(byTask)), accuracy: passed / (passed + failed + unscored) };
}

/** Stores the raw traces of a completed benchmark, of any run, and its trials with the lowest score first. */
async function candidateScore(
  reader: Reader,
  blobs: Blobs,
  branchId: string,
  { evaluation, tasks }: Subject,
): Promise<CandidateScore> {
  const { createdAt, endedAt } = await reader.status(branchId);
  const {
    trials,
    run_id: _run,
    harness: _harness,
    settings: _settings,
    ...score
  } = (await readBenchmark(reader, branchId)) as BenchmarkResult;
  const rank = ({ crashed, reward }: Trial): number => (crashed ? score.crash_score : (reward ?? Number.MAX_VALUE));
  const ordered = trials.toSorted((a, b) => rank(a) - rank(b));
  const traced = new Set(ordered.filter((_, at) => at < TRACES.lowest || at >= ordered.length - TRACES.highest));
  const traces = new Map<string, FileSpec>();
  for await (const [trial, events] of tracesOf(reader, [...traced])) {
    // Stored at once, so that the traces are never all in memory.
    traces.set(
      traceFile(trial),
      (await treeEntry(blobs, await buildTree(blobs, { file: asTrace(events) }), "file")) ?? null,
    );
  }

  const rows = new Map(tasks.map(({ id, row }) => [id, row]));
  const lines: string[] = [];
  for (const one of ordered) {
    const { task, trial, status, tokens, output, feedback, metrics, error } = one;
    const { input, expected: columns = {} } = rows.get(task) ?? {};
    const expected = Object.keys(columns).length > 1 ? columns : Object.values(columns)[0];
    const [value, trace] = [one.reward === null ? null : rank(one), traced.has(one) ? traceFile(one) : undefined];
    const line: TrialLine = {
      task,
      trial,
      status,
      score: value,
      input,
      output,
      expected,
      feedback,
      error: error ?? undefined,
      metrics,
      tokens,
      trace,
    };
    lines.push(`${stringifyJson(line)}\n`);
  }
  return {
    ...score,
    ...(score.unscored > 0 && withUnscored(score)),
    model: evaluation.model.id,
    partial: score.tasks.length < tasks.length,
    stopped: score.stopped === true,
    duration_ms: endedAt === null ? null : endedAt - createdAt,
    traces: await buildTree(blobs, traces),
    trials: await buildTree(blobs, { "trials.jsonl": lines.join("") }),
    branch_id: branchId,
  };
}

export interface Job extends Pick<BenchmarkInput, "parent" | "continues" | "race" | "control"> {
  key: string;
  name?: string;
  iteration: number;
  harness: string;
  /** All the search tasks by default. */
  tasks?: Task[];
}

/** Makes scores up, for a search whose settings have a `fixture`. Inside a node. */
export type FixtureScorer = (jobs: readonly Job[], settings: SearchSettings) => Promise<CandidateScore[]>;

let fixtureScorer: FixtureScorer | undefined;

/** It lives in a later room. */
export function setFixtureScorer(scorer: FixtureScorer): void {
  fixtureScorer = scorer;
}

/** Inside a node. Null for a benchmark that somebody cancelled. One that failed fails the search, so that `resume` tries it again. */
export async function benchmarkAll(jobs: readonly Job[], settings: SearchSettings): Promise<(CandidateScore | null)[]> {
  if (settings.fixture) return (fixtureScorer as FixtureScorer)(jobs, settings);
  const host = hostBranch();
  for (const { key, name, iteration: _, tasks = settings.tasks, ...own } of jobs) {
    await host.spawn(
      key,
      BENCHMARK,
      { settings: settings.evaluation, tasks: await paged(host.blobs, tasks), ...own },
      { name },
    );
  }
  const scores: (CandidateScore | null)[] = [];
  for (const outcome of await host.settle(jobs.map(({ key }) => key))) {
    const { branchId, status } = outcome;
    if (status === "failed")
      throw new MetaHarnessError("benchmark_failed", `The benchmark ${branchId} failed: ${outcome.error}`);
    scores.push(status === "completed" ? await candidateScore(host.reader, host.blobs, branchId, settings) : null);
  }
  return scores;
}

/** Inside a node. The checks before a run end at a program's first model call, and miss what is broken after it. */
export async function waitIfAllCrashed({ tasks }: Subject, score: CandidateScore): Promise<void> {
  const crashed = score.tasks.reduce((sum, task) => sum + (task.crashed ?? 0), 0);
  if (!tasks[0]?.row || !score.trials || crashed < Math.max(1, score.passed + score.failed)) return;
  const host = hostBranch();
  const lines = String(await readTreeFile(host.blobs, score.trials, "trials.jsonl"));
  const { error } = JSON.parse(lines.slice(0, lines.indexOf("\n"))) as TrialLine;
  const remedy = "Mend the program or the scorer and start a new run, or resume to search from here all the same.";
  await host.pause("outage", `Every trial of the starting harness crashed. ${remedy}\n${error}`, "all crashed");
}

function traitsOf(harness: string | null, { evaluation, tasks }: Subject): Record<string, unknown> {
  return {
    harness,
    tasks: tasks.map(({ hash }) => hash).sort(),
    model: evaluation.model.id,
    // A stored copy has lost the keys that were undefined.
    evaluator: JSON.parse(JSON.stringify(evaluation.evaluator)),
    sandbox: evaluatorOf(evaluation).conditions(evaluation).sandbox,
    trials: evaluation.trials,
  };
}

/** What a benchmark was to run, with the tasks of the one that it continues. */
export async function subjectOf(reader: Reader, branchId: string): Promise<Subject & Pick<BenchmarkInput, "harness">> {
  const { settings, tasks, harness, continues } = (await reader.input(branchId)) as BenchmarkInput;
  const own = await unpaged(reader.blobsOf((await reader.status(branchId)).runId), tasks);
  const all = continues ? [...(await subjectOf(reader, continues)).tasks, ...own] : own;
  // A race was given every task, also those that it left for this benchmark.
  return { evaluation: settings, harness, tasks: [...new Map(all.map((task) => [task.id, task])).values()] };
}

/** The score that an earlier benchmark or search gave the same harness, on the same tasks, in the same way. */
export async function reusedScore(
  reader: Reader,
  blobs: Blobs,
  run: string,
  harness: string,
  wanted: Subject,
): Promise<CandidateScore> {
  const branch = await reader.status(run);
  const scores = (await readSearch(reader, run))?.candidates.flatMap(
    ({ score }) => (!score?.partial && score?.branch_id) || [],
  );
  const benchmarks =
    branch.workflow === BENCHMARK.builtin && branch.status === "completed" ? [branch.branchId] : scores;
  let nearest: string[] | undefined;
  for (const branchId of benchmarks ?? []) {
    const subject = await subjectOf(reader, branchId);
    const traits = traitsOf(subject.harness, subject);
    const differing = Object.entries(traitsOf(harness, wanted)).filter(
      ([name, own]) => !isDeepStrictEqual(own, traits[name]),
    );
    if (differing.length === 0) {
      const score = await candidateScore(reader, blobs, branchId, wanted);
      if (!score.partial) return score;
      differing.push(["tasks", null]);
    }
    if (differing.length < (nearest?.length ?? Number.POSITIVE_INFINITY)) nearest = differing.map(([name]) => name);
  }
  const why = nearest ? `differs from this search in its ${nearest.join(", ")}` : "has no completed benchmark";
  throw new InputError("baseline_mismatch", `--baseline ${run} ${why}. Match it, or leave --baseline out.`);
}
