import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import { loadTasks } from "../benchmark/prepare.ts";
import type { EvaluationSettings } from "../benchmark/settings.ts";
import { fixtureTasksPath } from "../evaluators/builtin/index.ts";
import type { Preparation } from "../evaluators/evaluator.ts";
import { planGate } from "../gate/plan.ts";
import type { BlobReader } from "../store/blobs.ts";
import { readTask, type Task } from "../tasks/task.ts";
import type { Holdout } from "./settings.ts";

export interface HoldoutOptions {
  tasks?: string;
  /** A path, or a share of the tasks: `0.3` or `30%`. */
  holdout?: string;
  holdoutSeed?: number;
  gateTrials?: number;
  alpha?: number;
  looks?: number;
}

function shareIn(text: string): number | undefined {
  const [, number, percent] = /^\s*(-?\d*\.?\d+)\s*(%?)\s*$/.exec(text) ?? [];
  if (number === undefined || existsSync(text)) return undefined;
  const share = Number(number) / (percent ? 100 : 1);
  if (share > 0 && share < 1) return share;
  throw new InputError("bad_holdout", `--holdout ${text} is no share between 0 and 1, such as 0.5, and no path.`);
}

/** By the hash of seed and id, so that every run, on any machine, holds out the same tasks. */
function splitOff(tasks: readonly Task[], share: number, seed: number): Task[] {
  const drawn = tasks.map(({ id }) => `${hashOf(`${seed} ${id}`)}${id}`).sort();
  const chosen = new Set(drawn.slice(0, Math.round(share * tasks.length)).map((key) => key.slice(64)));
  if (chosen.size < tasks.length) return tasks.filter(({ id }) => chosen.has(id));
  throw new InputError("bad_holdout", `Holding out ${share} of ${tasks.length} tasks leaves none to search on.`);
}

/** A task is the same task under another id if it asks the same of the same files. */
async function marksOf(blobs: BlobReader, task: Task, { evaluator }: EvaluationSettings): Promise<string[]> {
  const marks = [`id ${task.id}`, `hash ${task.hash}`];
  if (task.harbor || evaluator.kind !== "builtin") return marks;
  const { instruction, workspace } = await readTask(blobs, task);
  return [...marks, `content ${workspace} ${instruction.replace(/\s+/g, " ").trim()}`];
}

async function refuseOverlap(
  blobs: BlobReader,
  evaluation: EvaluationSettings,
  searched: readonly Task[],
  heldOut: readonly Task[],
): Promise<void> {
  const owners = new Map<string, string>();
  for (const task of searched) {
    for (const mark of await marksOf(blobs, task, evaluation)) owners.set(mark, task.id);
  }
  for (const task of heldOut) {
    const twin = (await marksOf(blobs, task, evaluation)).map((mark) => owners.get(mark)).find(Boolean);
    if (twin === undefined) continue;
    const alias = twin === task.id ? "" : ` (as "${twin}")`;
    throw new InputError(
      "holdout_overlap",
      `The held-out task "${task.id}" is also a search task${alias}. The two sets must not overlap: remove it from ` +
        "one, or split a single set with --holdout 0.5.",
    );
  }
}

/** Parts the search tasks from the held-out ones, and fixes the gate's plan. Throws `InputError`. */
export async function resolveHoldout(
  options: HoldoutOptions,
  loaded: Task[],
  evaluation: EvaluationSettings,
  context: Preparation,
): Promise<{ tasks: Task[]; holdout: Holdout | null }> {
  if (options.holdout === undefined) return { tasks: loaded, holdout: null };
  const share = shareIn(options.holdout);
  const split = share === undefined ? null : { share, seed: options.holdoutSeed ?? 0 };
  const heldOut = split
    ? splitOff(loaded, split.share, split.seed)
    : await loadTasks({ path: options.holdout }, evaluation, context);
  const tasks = split ? loaded.filter((task) => !heldOut.includes(task)) : loaded;
  await refuseOverlap(context.blobs, evaluation, tasks, heldOut);

  const bundled = evaluation.evaluator.kind === "builtin" ? fixtureTasksPath("search") : undefined;
  const source = split ? (options.tasks ?? bundled) : options.holdout;
  const { alpha, looks, gateTrials = evaluation.trials } = options;
  const plan = planGate({ tasks: heldOut.length, trials: gateTrials, alpha, looks });
  return {
    tasks,
    holdout: { tasks: heldOut, plan, split, paths: source && existsSync(source) ? [resolve(source)] : [] },
  };
}
