import { InputError } from "../base/errors.ts";
import type { Spend } from "../store/records.ts";
import { detectableGain, fewestTasks } from "./power.ts";
import { oneStage, type Stage, stagesFor } from "./stages.ts";
import { plural, shortNumber } from "./words.ts";

export const DEFAULT_ALPHA = 0.05;

/** Fixed when a run starts, before any held-out trial. */
export interface GatePlan {
  tasks: number;
  /** For each task and harness. */
  trials: number;
  /** The chance that the whole run, forks included, promotes a harness that is no better. */
  alpha: number;
  /** How many times the run may test a candidate. Each look gets `alpha / looks`. */
  looks: number;
  /** About the least real gain that one look promotes four times in five. */
  detectable_gain: number;
  stages?: Stage[];
}

export function checkAlpha(alpha: number): void {
  if (!(alpha >= 1e-9 && alpha < 0.5)) {
    throw new InputError("bad_alpha", `--alpha must be above 0 and below 0.5, such as 0.05; it is ${alpha}.`);
  }
}

/** Refuses a plan that could never promote. */
export function planGate(request: { tasks: number; trials: number; alpha?: number; looks?: number }): GatePlan {
  const { tasks, trials, alpha = DEFAULT_ALPHA, looks = 1 } = request;
  checkAlpha(alpha);
  const fewest = fewestTasks(alpha / looks);
  if (tasks < fewest) {
    const level = looks === 1 ? `alpha ${alpha}` : `alpha ${alpha} split among ${looks} looks`;
    throw new InputError(
      "hopeless_plan",
      `${plural(tasks, "held-out task")} could never promote anything at ${level}, even with a win on each. ` +
        `Hold out at least ${fewest}; 40 or more can show a moderate gain.`,
    );
  }
  const detectable = detectableGain(tasks, trials, alpha / looks);
  const stages = tasks < fewestTasks((alpha / looks) * 0.95) ? oneStage(tasks) : stagesFor(tasks);
  return { tasks, trials, alpha, looks, detectable_gain: detectable, stages };
}

/** A plan of format version 1 has one stage. */
export const stagesOf = (plan: GatePlan): Stage[] => plan.stages ?? oneStage(plan.tasks);

/** For the first stage's tasks. The noise floor compares the incumbent's trials with each other, so it needs two. */
export const incumbentTrials = (plan: GatePlan): number => Math.max(2, plan.trials);

/** Over all looks, if none ends early. */
export const plannedTrials = (plan: GatePlan): number =>
  plan.looks *
  (2 * plan.tasks * plan.trials + (stagesOf(plan)[0] as Stage).tasks * (incumbentTrials(plan) - plan.trials));

/** What to set aside from the run's cap. It counts on no saving from prefix reuse. */
export function gateSpend(plan: GatePlan, perTrial: Spend): Spend {
  const trials = plannedTrials(plan);
  return { costUsd: trials * perTrial.costUsd, tokens: Math.ceil(trials * perTrial.tokens) };
}

export function describePlan(plan: GatePlan): string {
  const size = `${plural(plan.tasks, "held-out task")}, ${plural(plan.trials, "trial")} each`;
  return (
    `Gate: ${size}, ${plural(plan.looks, "look")} at alpha ${shortNumber(plan.alpha / plan.looks)}: ` +
    `${stagesOf(plan).length > 1 ? "up to " : ""}${plannedTrials(plan)} trials. The smallest gain that it would promote four times in five is about ` +
    `${Math.round(plan.detectable_gain * 100)} points, if trials pass or fail.`
  );
}
