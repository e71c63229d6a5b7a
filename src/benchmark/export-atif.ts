import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../base/errors.ts";
import { writeOutput } from "../base/output.ts";
import type { Reader } from "../runtime/client-api.ts";
import { writeAtif } from "../traces/atif-write.ts";
import { splitAtResults } from "../traces/read-traces.ts";
import { TRIAL_RESULT, trialResultIn } from "../traces/result.ts";
import { isTrajectoryEvent, TRAJECTORY_TYPES } from "../traces/trajectory.ts";
import { TRIALS } from "./trials.ts";

/** A branch's name is a task's id, which may hold anything. */
const fileNameOf = (name: string): string =>
  name
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[.-]+/, "")
    .slice(0, 100) || "trial";

async function* trajectoriesOf(reader: Reader, branchIds: readonly string[]): AsyncGenerator<[string, string]> {
  for (const branchId of new Set(branchIds)) {
    const history = await reader.history(branchId, [...TRAJECTORY_TYPES, TRIAL_RESULT]);
    if (!history.some(isTrajectoryEvent)) continue;
    const { name, result, workflow } = await reader.status(branchId);
    const traces = workflow === TRIALS.builtin ? splitAtResults(history) : [history];
    for (const [position, trace] of traces.entries()) {
      const events = trace.filter(isTrajectoryEvent);
      if (events.length === 0) continue;
      const trial = trialResultIn(workflow === TRIALS.builtin ? trace.at(-1)?.data : result);
      const [title, id] =
        workflow === TRIALS.builtin ? [trial?.task ?? name, `${branchId}-${position}`] : [name, branchId];
      yield [`${fileNameOf(title)}.${id}.trajectory.json`, writeAtif(id, events, trial)];
    }
  }
}

/** Writes each branch's trajectory into a new folder, or the only one to a `.json` path. Gives the files written. */
export async function exportAtif(reader: Reader, branchIds: readonly string[], path: string): Promise<string[]> {
  const toOneFile = /\.json$/i.test(path);
  const written: string[] = [];
  let only: string | undefined;
  for await (const [name, text] of trajectoriesOf(reader, branchIds)) {
    if (toOneFile) {
      if (only) throw new InputError("many_trajectories", "There are several trajectories. Give -o a folder.");
      only = text;
      continue;
    }
    if (written.length === 0) {
      mkdirSync(path, { recursive: true, mode: 0o700 });
      if (readdirSync(path).length > 0) {
        throw new InputError("folder_not_empty", `The folder ${path} is not empty. Name a new or an empty one.`);
      }
    }
    writeOutput(join(path, name), text, { private: true });
    written.push(join(path, name));
  }
  if (only) {
    writeOutput(path, only, { private: true });
    written.push(path);
  }
  if (written.length > 0) return written;
  throw new InputError("no_trajectories", "There is no trajectory to export: no agent has run there.");
}
