// The checks that come before any work is queued. Bad input is an `InputError`.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Preparation, Setup, SetupRequest, TaskRequest } from "../evaluators/evaluator.ts";
import { evaluatorOf, resolveSetup } from "../evaluators/index.ts";
import type { Blobs } from "../store/blobs.ts";
import type { SpendCap } from "../store/records.ts";
import type { Task } from "../tasks/task.ts";
import { EMPTY_TREE } from "../workspace/tree.ts";
import { DEFAULT_CONCURRENCY, type EvaluationSettings } from "./settings.ts";

/** The part of a spec that `benchmark`, `loop` and `refine` share. */
export interface EvaluationRequest extends SetupRequest {
  limit?: number;
  trials?: number;
  concurrency?: number;
  maxUnscored?: number;
  prefixReuse?: boolean;
  maxTokens?: number;
}

export const runLimits = (request: EvaluationRequest): SpendCap & { maxRunning: number } => ({
  maxCostUsd: request.maxCost ?? null,
  maxTokens: request.maxTokens ?? null,
  maxRunning: request.concurrency ?? DEFAULT_CONCURRENCY,
});

function taskPathsOf({ tasks }: EvaluationRequest, setup: Setup, base?: EvaluationSettings): string[] | undefined {
  if (base) return base.taskPaths && [...new Set([...base.taskPaths, ...(base.heldOutPaths ?? [])])];
  const source = tasks ?? evaluatorOf(setup).defaultTasksPath?.();
  return source && existsSync(source) ? [resolve(source)] : undefined;
}

/** What the request leaves open comes from `base`, an earlier benchmark's settings, or else is the default. */
export async function resolveSettings(
  request: EvaluationRequest,
  context: Preparation,
  base?: EvaluationSettings,
): Promise<EvaluationSettings> {
  const setup = await resolveSetup(request, context, base);
  return {
    ...setup,
    taskPaths: taskPathsOf(request, setup, base),
    trials: request.trials ?? base?.trials ?? 1,
    maxUnscored: request.maxUnscored ?? base?.maxUnscored ?? 0.05,
    prefixReuse: request.prefixReuse ?? true,
    concurrency: request.concurrency ?? DEFAULT_CONCURRENCY,
  };
}

export const loadTasks = (request: TaskRequest, settings: EvaluationSettings, context: Preparation): Promise<Task[]> =>
  evaluatorOf(settings).loadTasks(request, settings, context);

/** Gives the reason why the evaluator cannot run this harness, or null if it can. */
export async function harnessProblem(
  blobs: Blobs,
  settings: EvaluationSettings,
  harness: string,
): Promise<string | null> {
  return harness === EMPTY_TREE ? "It holds no file." : evaluatorOf(settings).harnessProblem(blobs, harness, settings);
}
