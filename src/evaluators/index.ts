import { InputError } from "../base/errors.ts";
import type { Task } from "../tasks/task.ts";
import { builtinEvaluator } from "./builtin/index.ts";
import { commandEvaluator } from "./command.ts";
import type { Evaluator, Preparation, Setup, SetupRequest } from "./evaluator.ts";
import { harborEvaluator } from "./harbor.ts";
import { programEvaluator } from "./program/index.ts";

/** The first is the default. */
const EVALUATORS: Evaluator[] = [builtinEvaluator, harborEvaluator, commandEvaluator, programEvaluator];

/** For an evaluator of a later room. */
export function addEvaluator(evaluator: Evaluator): void {
  if (!EVALUATORS.includes(evaluator)) EVALUATORS.push(evaluator);
}

function named(name: string): Evaluator {
  const kind = name.replace(/:.*/s, "").trim().toLowerCase();
  const found = EVALUATORS.find((evaluator) => evaluator.kind === kind);
  if (found) return found;
  const choices = EVALUATORS.flatMap(({ usage }) => usage || []).join(", ");
  throw new InputError("bad_evaluator", `"${name}" is not an evaluator. Give one of: ${choices}.`);
}

export function evaluatorOf({ evaluator: settings }: Pick<Setup, "evaluator">): Evaluator {
  const evaluator = named(settings.kind);
  return evaluator.variantFor?.(settings) ?? evaluator;
}

/** Throws `InputError`. What the request leaves open comes from `base`, an earlier run's setup. */
export function resolveSetup(request: SetupRequest, context: Preparation, base?: Setup): Promise<Setup> {
  const implied = EVALUATORS.find((evaluator) => evaluator.impliedBy?.(request));
  const chosen = request.evaluator === undefined ? undefined : named(request.evaluator);
  if (implied && chosen && implied !== chosen) {
    throw new InputError("bad_evaluator", `These flags are for the ${implied.kind} evaluator, not ${chosen.kind}.`);
  }
  const earlier = base && named(base.evaluator.kind);
  const evaluator = chosen ?? implied ?? earlier ?? (EVALUATORS[0] as Evaluator);
  return evaluator.resolve(request, context, earlier === evaluator ? base : undefined);
}

export function isForkable(setup: Setup, task: Task): boolean {
  const { durable } = evaluatorOf(setup);
  return durable?.takes(task) === true && durable.forkable(task);
}
