// Parts the search tasks from the held-out ones.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { InputError } from "../base/errors.ts";
import { loadTasks } from "../benchmark/prepare.ts";
import type { EvaluationSettings } from "../benchmark/settings.ts";
import type { Preparation } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { planGate } from "../gate/plan.ts";
import { plural } from "../gate/words.ts";
import { bubblewrapProblem } from "../sandbox/bubblewrap.ts";
import type { BlobReader } from "../store/blobs.ts";
import { draw } from "../tasks/draw.ts";
import type { Task } from "../tasks/task.ts";
import { listTree, readEntry } from "../workspace/tree.ts";
import type { Holdout, SearchSettings } from "./state.ts";

interface HoldoutRequest {
  /** A path, or a share of the tasks: `0.3` or `30%`. */
  holdout?: string;
  holdoutSeed?: number;
  gateTrials?: number;
  alpha?: number;
  looks?: number;
}

type Identities = Map<Task, string>;

function shareIn(text: string): number | undefined {
  const [, number, percent] = /^\s*(-?\d*\.?\d+)\s*(%?)\s*$/.exec(text) ?? [];
  if (number === undefined || existsSync(text)) return undefined;
  const share = Number(number) / (percent ? 100 : 1);
  if (share > 0 && share < 1) return share;
  throw new InputError("bad_holdout", `--holdout ${text} is no share between 0 and 1, such as 0.5, and no path.`);
}

/** Tasks that are one problem under several ids go to one side together. */
function splitOff(identities: Identities, share: number, seed: number): Task[] {
  const firsts = new Map<string, { id: string; identity: string }>();
  for (const [{ id }, identity] of identities) {
    if (id <= (firsts.get(identity)?.id ?? id)) firsts.set(identity, { id, identity });
  }
  const drawn = new Set(
    draw([...firsts.values()], Math.round(share * firsts.size), String(seed)).map(({ identity }) => identity),
  );
  if (drawn.size < firsts.size) return [...identities].flatMap(([task, identity]) => (drawn.has(identity) ? task : []));
  throw new InputError(
    "bad_holdout",
    `Holding out ${share} of ${plural(firsts.size, "different task")} leaves none to search on.`,
  );
}

function refuseOverlap(searched: Identities, heldOut: Identities): void {
  // Two files of rows may well both number theirs from 1.
  const marksOf = (task: Task, identity: string): string[] => [
    identity,
    task.hash,
    ...(task.row ? [] : [`id ${task.id}`]),
  ];
  const owners = new Map(
    [...searched].flatMap(([task, identity]) => marksOf(task, identity).map((mark) => [mark, task.id])),
  );
  for (const [task, identity] of heldOut) {
    const twin = marksOf(task, identity)
      .map((mark) => owners.get(mark))
      .find(Boolean);
    if (twin === undefined) continue;
    const alias = twin === task.id ? "" : ` (as "${twin}")`;
    throw new InputError(
      "holdout_overlap",
      `The held-out task "${task.id}" is also a search task${alias}. The two sets must not overlap: remove it from ` +
        "one, or split a single set with --holdout 0.5.",
    );
  }
}

/** A harness that an earlier run stored, before these tasks were held out, may have them among its files. */
async function copyIn(blobs: BlobReader, harness: string, source: string): Promise<string | undefined> {
  for (const entry of await listTree(blobs, harness)) {
    const parts = entry.path.split("/");
    const at = parts.indexOf(basename(source));
    if (entry.kind !== "file" || entry.size === 0 || at < 0) continue;
    const original = await readFile(join(source, ...parts.slice(at + 1))).catch(() => undefined);
    if (original?.equals(await readEntry(blobs, entry))) return parts.slice(0, at + 1).join("/");
  }
  return undefined;
}

/** Throws `InputError` if a candidate could read the held-out tasks, which would make the gate's verdict worthless. */
export async function checkHeldOutIsHidden(
  blobs: BlobReader,
  harness: string,
  { holdout, evaluation, unconfined }: SearchSettings,
): Promise<void> {
  if (!holdout) return;
  for (const source of holdout.paths) {
    const copy = await copyIn(blobs, harness, source);
    if (copy === undefined) continue;
    throw new InputError(
      "holdout_in_harness",
      `The harness holds the held-out tasks, as ${copy}. Move them out of its folder, and score it again.`,
    );
  }
  const { isolated, fixture } = evaluatorOf(evaluation).conditions(evaluation);
  if (isolated || fixture || unconfined) return;
  const { cause = "they have no sandbox", remedy } = bubblewrapProblem() ?? {};
  throw new InputError(
    "sandbox_unavailable",
    `This evaluator's candidates could read the held-out tasks, because ${cause}.\n` +
      `Either ${remedy ? `${remedy}, or ` : ""}use --program, or give --sandbox subprocess to accept that.`,
  );
}

/** It also fixes the gate's plan. Throws `InputError`. */
export async function resolveHoldout(
  request: HoldoutRequest,
  loaded: Task[],
  evaluation: EvaluationSettings,
  context: Preparation,
): Promise<{ tasks: Task[]; holdout: Holdout | null }> {
  if (request.holdout === undefined) return { tasks: loaded, holdout: null };
  const evaluator = evaluatorOf(evaluation);
  async function identitiesOf(tasks: readonly Task[]): Promise<Identities> {
    const identities: Identities = new Map();
    for (const task of tasks)
      identities.set(task, (await evaluator.describeTask(context.blobs, task, evaluation)).identity);
    return identities;
  }

  const share = shareIn(request.holdout);
  const split = share === undefined ? null : { share, seed: request.holdoutSeed ?? 0 };
  const identities = await identitiesOf(loaded);
  const heldOut = split
    ? splitOff(identities, split.share, split.seed)
    : await loadTasks({ path: request.holdout }, evaluation, context);
  if (split) for (const task of heldOut) identities.delete(task);
  else refuseOverlap(identities, await identitiesOf(heldOut));

  const { alpha, looks, gateTrials = evaluation.trials } = request;
  const plan = planGate({ tasks: heldOut.length, trials: gateTrials, alpha, looks });
  const paths = split ? (evaluation.taskPaths ?? []) : existsSync(request.holdout) ? [resolve(request.holdout)] : [];
  return { tasks: [...identities.keys()], holdout: { tasks: heldOut, plan, split, paths } };
}
