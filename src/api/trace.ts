import { InputError } from "../base/errors.ts";
import type { Reader } from "../runtime/client-api.ts";
import { trialSetOf } from "../search/trial-sets.ts";
import type { Event } from "../store/records.ts";
import { traceOf } from "../traces/read-traces.ts";
import { TRIAL_RESULT, type Trial, type TrialResult } from "../traces/result.ts";
import { isTrajectoryEvent } from "../traces/trajectory.ts";

export interface TrialTrace {
  result: Trial & Pick<TrialResult, "grading">;
  events: Event[];
}

/** `name` is a task's id, or `ID#N` for its Nth trial. Without one, the trial that scored lowest. */
export async function trace(reader: Reader, run: string, name?: string): Promise<TrialTrace> {
  const { trials } = await trialSetOf(reader, run);
  const trial =
    name === undefined
      ? trials.toSorted((a, b) => (a.reward ?? -Number.MAX_VALUE) - (b.reward ?? -Number.MAX_VALUE))[0]
      : (trials.find(({ task, trial }) => `${task}#${trial}` === name) ?? trials.find(({ task }) => task === name));
  if (!trial) {
    const some = [...new Set(trials.map(({ task }) => task))].slice(0, 5).join(", ");
    throw new InputError("unknown_trial", `${run} has no trial "${name}". Its tasks include: ${some || "none"}.`);
  }
  const events = await traceOf(reader, trial);
  const whole = events.findLast(({ type }) => type === TRIAL_RESULT)?.data as TrialResult | undefined;
  return { result: { ...trial, grading: whole?.grading }, events: events.filter(isTrajectoryEvent) };
}
