// Reads what a benchmark has stored, while it runs and after.
import type { Reader } from "../runtime/client-api.ts";
import { type Paged, unpaged } from "../store/paged.ts";
import type { Branch } from "../store/records.ts";
import { type Trial, type TrialResult, trialResultIn } from "../traces/result.ts";
import { scoreOf } from "./score.ts";
import { BENCHMARK, type BenchmarkInput, type BenchmarkResult, type StoredBenchmark } from "./settings.ts";

/** An unscored trial, as far as is needed to try it again. */
export interface Retry {
  /** Its place among the trials that were collected with it. */
  at: number;
  branch_id: string;
  cancelled: boolean;
  reason: string;
}

/** The result of one of a benchmark's `collect` steps. */
export interface Collected {
  trials: Paged<Trial>;
  unscored: Retry[];
}

export function collectedOf(trials: readonly Trial[], stored: Paged<Trial>): Collected {
  const unscored = trials.flatMap(({ status, branch_id, stop, task, error }, at) =>
    status === "unscored"
      ? { at, branch_id, cancelled: stop === "cancelled", reason: `${task}: ${error?.slice(0, 1_000)}` }
      : [],
  );
  return { trials: stored, unscored };
}

/** Format version 1 stored the list of trials alone. */
export const upgraded = (stored: Collected | Trial[]): Collected =>
  Array.isArray(stored) ? collectedOf(stored, stored) : stored;

export function asTrial({ grading: _, ...result }: TrialResult, branchId: string): Trial {
  return { ...result, branch_id: branchId };
}

/** A retried trial counts once, as its last attempt. */
export function lastAttempts(trials: readonly Trial[]): Trial[] {
  const last = new Map<string, Trial>();
  for (const trial of trials) last.set(`${trial.trial} ${trial.task}`, trial);
  return [...last.values()];
}

async function collectedSoFar(reader: Reader, { branchId, runId, headCheckpointId }: Branch): Promise<Trial[]> {
  const { continues } = (await reader.input(branchId)) as BenchmarkInput;
  const parts = continues ? [await trialsOf(reader, continues)] : [];
  const steps = headCheckpointId === null ? {} : (await reader.show(headCheckpointId)).state.steps;
  for (const [name, collected] of Object.entries(steps ?? {})) {
    if (name.startsWith("collect")) parts.push(await unpaged(reader.blobsOf(runId), upgraded(collected).trials));
  }
  return lastAttempts(parts.flat());
}

/**
 * The trials of a benchmark or of an imported run. For a benchmark that has not completed, those that it has
 * collected. Any other branch has none.
 */
export async function trialsOf(reader: Reader, reference: string): Promise<Trial[]> {
  const branch = await reader.status(reference);
  if (branch.workflow === BENCHMARK.builtin) {
    const result = branch.result as StoredBenchmark | null;
    return result ? unpaged(reader.blobsOf(branch.runId), result.trials) : collectedSoFar(reader, branch);
  }
  if ((await reader.run(branch.runId)).workflow !== "import") return [];
  return (await reader.branches(branch.runId)).flatMap((child) => {
    const result = child.parentBranchId === branch.branchId ? trialResultIn(child.result) : undefined;
    return result ? [asTrial(result, child.branchId)] : [];
  });
}

/** Null until it has completed. It is summed up from its trials again, which gives older results today's fields. */
export async function readBenchmark(reader: Reader, reference: string): Promise<BenchmarkResult | null> {
  const { branchId, runId, result } = await reader.status(reference);
  if (result === null) return null;
  const trials = await trialsOf(reader, branchId);
  const { settings } = (await reader.input(branchId)) as BenchmarkInput;
  const summary = scoreOf(runId, trials);
  const { stopped } = result as StoredBenchmark;
  const scores = { score: summary.score as number, accuracy: summary.accuracy as number };
  return { ...summary, ...scores, settings, trials, ...(stopped && { stopped }) };
}
