// Parts the search tasks from the held-out ones.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../base/errors.ts";
import { loadTasks } from "../benchmark/prepare.ts";
import type { EvaluationSettings } from "../benchmark/settings.ts";
import type { Preparation } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { planGate } from "../gate/plan.ts";
import { plural } from "../gate/words.ts";
import { draw } from "../tasks/draw.ts";
import type { Task } from "../tasks/task.ts";
import type { Holdout } from "./state.ts";

interface HoldoutRequest {
  tasks?: string;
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

  const source = split ? (request.tasks ?? evaluator.defaultTasksPath?.()) : request.holdout;
  const { alpha, looks, gateTrials = evaluation.trials } = request;
  const plan = planGate({ tasks: heldOut.length, trials: gateTrials, alpha, looks });
  const paths = source && existsSync(source) ? [resolve(source)] : [];
  return { tasks: [...identities.keys()], holdout: { tasks: heldOut, plan, split, paths } };
}
