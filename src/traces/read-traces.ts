import type { Reader } from "../runtime/client-api.ts";
import type { Event } from "../store/records.ts";
import { TRIAL_RESULT, type Trial } from "./result.ts";
import { TRAJECTORY_TYPES } from "./trajectory.ts";

type Place = Pick<Trial, "branch_id" | "position">;

export function splitAtResults(events: readonly Event[]): Event[][] {
  const traces: Event[][] = [[]];
  for (const event of events) {
    traces.at(-1)?.push(event);
    if (event.type === TRIAL_RESULT) traces.push([]);
  }
  return traces;
}

/** Each trial with its trajectory and its result event. One branch is read at a time, so the order is by branch. */
export async function* tracesOf<Placed extends Place>(
  reader: Reader,
  trials: readonly Placed[],
): AsyncIterable<[Placed, Event[]]> {
  const byBranch = new Map<string, Placed[]>();
  for (const trial of trials) {
    const together = byBranch.get(trial.branch_id) ?? [];
    byBranch.set(trial.branch_id, together);
    together.push(trial);
  }
  for (const [branchId, together] of byBranch) {
    const events = await reader.history(branchId, [...TRAJECTORY_TYPES, TRIAL_RESULT]);
    const traces = splitAtResults(events);
    for (const trial of together) yield [trial, trial.position === undefined ? events : (traces[trial.position] ?? [])];
  }
}

export async function traceOf(reader: Reader, trial: Place): Promise<Event[]> {
  for await (const [, events] of tracesOf(reader, [trial])) return events;
  return [];
}
