import { type Action, does, editedFiles, quote, type Trajectory } from "../actions/action.ts";
import { CODE, sameFile } from "../actions/intent.ts";
import type { Predicate } from "./predicate.ts";

const PROSE = /\.(md|rst)$/i;

/** The event at which the agent chose to stop. One that was cut off made no such choice. */
function finishOf({ actions, events, stop }: Trajectory): number | undefined {
  if (stop !== null && /limit|error|time|exceed|cancel|abort/i.test(stop)) return undefined;
  const [lastAction, lastEvent] = [actions.findLast(({ byHarness }) => !byHarness), events.at(-1)];
  if (lastAction && does(lastAction, "finish")) return lastAction.seq;
  return lastEvent?.type === "model_call" ? lastEvent.seq : undefined;
}

/** Code has to be run. For any other file, reading it back is a check. */
function checks(action: Action, path: string): boolean {
  if (does(action, "test", "run")) return true;
  const read = action.intents.flatMap((intent) => (intent.kind === "read" ? intent.paths : []));
  return !CODE.test(path) && read.some((other) => sameFile(other, path));
}

export const unverifiedFinish: Predicate = {
  name: "unverified_finish",
  description: "The agent finishes without running or checking anything after its last edit.",
  component: "nextPhase",
  find(trajectory) {
    const { actions } = trajectory;
    const lastEdited = (action: Action): string | undefined =>
      editedFiles(action).findLast((path) => !PROSE.test(path));
    const index = actions.findLastIndex((action) => lastEdited(action) !== undefined);
    const [edit, seq] = [actions[index], finishOf(trajectory)];
    if (!edit || seq === undefined) return [];
    const path = lastEdited(edit) ?? "";
    // One call may edit, test, and then copy the result into place.
    const rest = {
      ...edit,
      intents: edit.intents.slice(edit.intents.findIndex(({ kind }) => kind === "edit") + 1),
    };
    if ([rest, ...actions.slice(index + 1)].some((action) => checks(action, path))) return [];
    return [{ seq, evidence: `finished with no check after ${quote(path || edit.text)} was changed` }];
  },
};
