// `detect`: finds the trials that its arguments name, and looks for patterns in their trajectories.
import { InputError } from "../base/errors.ts";
import { observeAll } from "../diagnose/detect.ts";
import type { Finding } from "../diagnose/finding.ts";
import { findingsIn } from "../diagnose/findings.ts";
import type { Subject } from "../diagnose/observe.ts";
import { BUILT_IN_PREDICATES } from "../diagnose/predicates/built-in.ts";
import type { Predicate } from "../diagnose/predicates/predicate.ts";
import type { Reader } from "../runtime/client-api.ts";
import { trialSetsOf } from "../search/trial-sets.ts";
import { trialResultIn } from "../traces/result.ts";

const UNGRADED = { task: "", task_hash: null, status: "unscored", stop: null, error: null, fixture: false } as const;

/** Outside a benchmark, such as in `solve` or a fork of a trial, a trajectory is a branch that called a tool. */
async function looseSubjects(reader: Reader, reference: string): Promise<Subject[]> {
  const { runId, branchId } = await reader.status(reference);
  const wholeRun = (await reader.run(runId)).branchId === branchId;
  const subjects: Subject[] = [];
  for (const { branchId: id, successorBranchId } of await reader.branchSummaries(runId)) {
    if (wholeRun ? successorBranchId !== null : id !== branchId) continue;
    if ((await reader.history(id, ["tool_call"])).length === 0) continue;
    const result = trialResultIn((await reader.status(id)).result);
    subjects.push({ ...(result ?? { ...UNGRADED, agent: "harness", harness: null, model: null }), branch_id: id });
  }
  return subjects;
}

async function subjectsOf(reader: Reader, reference: string): Promise<Subject[]> {
  const sets = await trialSetsOf(reader, reference);
  const oneTrial = !reference.includes("/") && trialResultIn((await reader.status(reference)).result) !== undefined;
  return sets.length > 0 && !oneTrial ? sets.flatMap(({ trials }) => trials) : looseSubjects(reader, reference);
}

export interface Survey {
  /** The harness's faults first, those most tied to failure on top. */
  findings: Finding[];
  trials: number;
  /** The trials in which some call could be read, and those calls. */
  trajectories: number;
  calls: number;
}

export async function survey(
  reader: Reader,
  runs: readonly string[],
  predicates: readonly Predicate[] = BUILT_IN_PREDICATES,
): Promise<Survey> {
  const subjects = await Promise.all(runs.map((run) => subjectsOf(reader, run)));
  const observed = await observeAll(reader, subjects.flat(), predicates);
  return {
    findings: findingsIn(observed, predicates),
    trials: observed.length,
    trajectories: observed.filter(({ calls }) => calls > 0).length,
    calls: observed.reduce((total, { calls }) => total + calls, 0),
  };
}

/** As `survey`, but finding nothing where nothing could be read is an `InputError`, not a clean bill. */
export async function detect(
  reader: Reader,
  runs: readonly string[],
  predicates?: readonly Predicate[],
): Promise<Survey> {
  const found = await survey(reader, runs, predicates);
  if (found.calls > 0 || found.findings.length > 0) return found;
  throw new InputError(
    "nothing_to_read",
    `No tool call could be read in the ${found.trials} trials of ${runs.join(", ")}, so nothing was looked for. ` +
      "A Harbor agent must write its trajectory in ATIF, under agent/ or artifacts/.",
  );
}
