// The checks that come before any work is queued. Bad input is an `InputError`.
import { checkHarness } from "../agent/harness/load.ts";
import { assetPath } from "../base/assets.ts";
import { InputError, messageOf } from "../base/errors.ts";
import { checkExternalHarness, loadExternalTasks, resolveExternal } from "../evaluators/external/evaluator.ts";
import { resolveModel } from "../model/spec.ts";
import { inFreshSandbox } from "../sandbox/fresh.ts";
import { checkSandbox } from "../sandbox/open.ts";
import type { SandboxMode, SandboxSpec } from "../sandbox/sandbox.ts";
import type { Blobs } from "../store/blobs.ts";
import type { SpendCap } from "../store/records.ts";
import { findTasks } from "../tasks/find.ts";
import { readHarborTask } from "../tasks/harbor.ts";
import { ensureImage } from "../tasks/harbor-image.ts";
import { runSetup } from "../tasks/setup.ts";
import { badTask } from "../tasks/source.ts";
import { readTask, type StoredTask, sandboxFor } from "../tasks/task.ts";
import { EMPTY_TREE } from "../workspace/tree.ts";
import type { EvaluationSettings } from "./settings.ts";

/** The flags that `benchmark`, `loop` and `refine` share. */
export interface EvaluationOptions {
  /** The fixture tasks by default. */
  tasks?: string;
  limit?: number;
  model?: string;
  baseUrl?: string;
  price?: string;
  evaluator?: string;
  sandbox?: SandboxMode;
  image?: string;
  trials?: number;
  concurrency?: number;
  maxUnscored?: number;
  prefixReuse?: boolean;
  maxCost?: number;
  maxTokens?: number;
  detach?: boolean;
}

export interface Preparation {
  blobs: Blobs;
  /** `meta-harness.toml`. */
  config?: Record<string, unknown>;
  /** Told of slow work, such as a task's setup. */
  note?(text: string): void;
}

export const fixtureTasksPath = (set: "search" | "holdout"): string => assetPath("fixtures", "tasks", set);

export const runLimits = (options: EvaluationOptions): SpendCap & { maxRunning: number } => ({
  maxCostUsd: options.maxCost ?? null,
  maxTokens: options.maxTokens ?? null,
  maxRunning: options.concurrency ?? 4,
});

async function resolveEvaluator(
  options: EvaluationOptions,
  context: Preparation,
  base?: EvaluationSettings,
): Promise<Pick<EvaluationSettings, "evaluator" | "model">> {
  const kept = options.model === undefined ? base?.model : undefined;
  const { evaluator } = options;
  if (evaluator === undefined && base && base.evaluator.kind !== "builtin") {
    return { evaluator: base.evaluator, model: kept ?? { id: options.model as string } };
  }
  if (evaluator !== undefined && evaluator !== "builtin") {
    return resolveExternal({ ...options, evaluator, model: options.model ?? kept?.id }, context);
  }
  const { input, output, cacheRead = input, cacheWrite = input } = kept?.price ?? {};
  const model = await resolveModel({
    ...options,
    model: options.model ?? kept?.id ?? "scripted",
    baseUrl: options.baseUrl ?? kept?.baseUrl,
    price: options.price ?? (kept?.price && [input, output, cacheRead, cacheWrite].join()),
  });
  return { evaluator: { kind: "builtin" }, model };
}

/** What no flag gives comes from `base`, an earlier benchmark's settings, or else is the default. */
export async function resolveSettings(
  options: EvaluationOptions,
  context: Preparation,
  base?: EvaluationSettings,
): Promise<EvaluationSettings> {
  const image = options.image ?? (options.sandbox ? undefined : base?.sandbox.image);
  const mode = options.sandbox ?? (image ? "docker" : (base?.sandbox.mode ?? "subprocess"));
  if (image && mode !== "docker") throw new InputError("bad_sandbox", `--image needs --sandbox docker, not ${mode}.`);
  return {
    ...(await resolveEvaluator(options, context, base)),
    sandbox: image ? { mode, image } : { mode },
    trials: options.trials ?? base?.trials ?? 1,
    maxUnscored: options.maxUnscored ?? base?.maxUnscored ?? 0.05,
    prefixReuse: options.prefixReuse ?? true,
  };
}

/** Stores the tasks at `path`, proves that their sandboxes start, builds their images and runs their setups. */
export async function loadTasks(
  source: { path?: string; limit?: number },
  settings: EvaluationSettings,
  context: Preparation,
): Promise<StoredTask[]> {
  if (settings.evaluator.kind !== "builtin") return loadExternalTasks(source, settings.evaluator, context);
  const { blobs, note } = context;
  const proven = new Set<string>();

  async function prove(spec: SandboxSpec, origin: string, program?: string): Promise<void> {
    const key = JSON.stringify([spec, program]);
    if (proven.has(key)) return;
    proven.add(key);
    await checkSandbox(spec);
    if (!program) return;
    const { exitCode } = await inFreshSandbox(blobs, EMPTY_TREE, spec, (box) => box.exec(`${program} --version`));
    if (exitCode !== 0)
      throw badTask(origin, `its tests need ${program}, which the ${spec.mode} sandbox does not have.`);
  }

  const tasks: StoredTask[] = [];
  for (const { store, origin, needs } of findTasks(source.path ?? fixtureTasksPath("search")).slice(0, source.limit)) {
    const stored = await store(blobs);
    if (stored.harbor) {
      const task = await readHarborTask(blobs, stored);
      if (task.build) note?.(`Preparing the image of ${stored.id}.`);
      await ensureImage(blobs, task).catch((error) => {
        throw badTask(origin, messageOf(error));
      });
      await prove(task.sandbox, origin);
      tasks.push(stored);
      continue;
    }
    const { setup, ...task } = await readTask(blobs, stored);
    const sandbox = sandboxFor(task, settings.sandbox);
    await prove(sandbox, origin, needs);
    if (setup) note?.(`Setting up ${stored.id}: ${setup}`);
    tasks.push(setup ? await runSetup(blobs, stored, { ...task, setup }, sandbox) : stored);
  }
  return tasks;
}

/** Gives the reason why the evaluator cannot run this harness, or null if it can. */
export function harnessProblem(
  blobs: Blobs,
  { evaluator }: EvaluationSettings,
  harness: string,
): Promise<string | null> {
  return evaluator.kind === "builtin" ? checkHarness(blobs, harness) : checkExternalHarness(blobs, evaluator, harness);
}
