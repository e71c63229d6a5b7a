import { hashOf } from "../base/hash.ts";
import { readBenchmark } from "../benchmark/read.ts";
import type { BenchmarkResult } from "../benchmark/settings.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Blobs } from "../store/blobs.ts";
import type { Event } from "../store/records.ts";
import { toJson } from "../store/wire.ts";
import { TRIAL_RESULT, type Trial } from "../traces/result.ts";
import { TRAJECTORY_TYPES } from "../traces/trajectory.ts";
import { buildTree, type FileSpec, treeEntry } from "../workspace/tree.ts";
import { asFileName, type CandidateScore } from "./candidate.ts";

export const asTrace = (events: readonly Event[]): string =>
  events.map(({ type, data }) => `${toJson({ type, ...(data as object) })}\n`).join("");

function traceFile({ task, trial, status }: Trial): string {
  const plain = asFileName(task);
  return `${plain === task ? task : `${plain}-${hashOf(task).slice(0, 6)}`}-trial-${trial}.${status}.jsonl`;
}

/** Reads a completed benchmark, of any run, and stores its raw traces in `blobs`. */
export async function candidateScore(reader: Reader, blobs: Blobs, branchId: string): Promise<CandidateScore> {
  const branch = await reader.status(branchId);
  const result = (await readBenchmark(reader, branchId)) as BenchmarkResult;
  const traces = new Map<string, FileSpec>();
  for (const trial of result.trials) {
    const trace = asTrace(await reader.history(trial.branch_id, [...TRAJECTORY_TYPES, TRIAL_RESULT]));
    traces.set(traceFile(trial), await storedFile(blobs, trace));
  }
  const { passed, failed, unscored, accuracy, tokens, cost_usd, sandbox, fixture, tasks, reuse } = result;
  return {
    ...{ passed, failed, unscored, accuracy, tokens, cost_usd, sandbox, fixture, tasks, reuse },
    model: result.model ?? "",
    duration_ms: branch.endedAt === null ? null : branch.endedAt - branch.createdAt,
    traces: await buildTree(blobs, traces),
    branch_id: branchId,
  };
}

/** Stored at once, so that a benchmark's traces are never all in memory. */
async function storedFile(blobs: Blobs, text: string): Promise<FileSpec> {
  return (await treeEntry(blobs, await buildTree(blobs, { file: text }), "file")) ?? null;
}

const MOCK_TASKS = 20;

/** The fixture behind `--mock-bench`: min(0.95, 0.60 + 0.20 * (iteration - 1)), as whole tasks out of twenty. */
export function mockScore(iteration: number, trials: number, model: string): CandidateScore {
  const solved = Math.min(19, 8 + 4 * iteration);
  return {
    passed: solved * trials,
    failed: (MOCK_TASKS - solved) * trials,
    unscored: 0,
    accuracy: solved / MOCK_TASKS,
    tokens: (1_000 + 250 * iteration) * MOCK_TASKS * trials,
    cost_usd: 0,
    sandbox: null,
    fixture: true,
    tasks: Array.from({ length: MOCK_TASKS }, (_, index) => ({
      id: `mock-${String(index + 1).padStart(2, "0")}`,
      score: Number(index < solved),
      passed: index < solved ? trials : 0,
      failed: index < solved ? 0 : trials,
      unscored: 0,
    })),
    reuse: null,
    model,
    duration_ms: null,
    traces: null,
    branch_id: null,
  };
}
