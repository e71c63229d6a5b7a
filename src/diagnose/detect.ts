import type { Reader } from "../runtime/client-api.ts";
import { trialSetsOf } from "../search/trial-sets.ts";
import { trialResultIn } from "../traces/result.ts";
import type { Finding } from "./finding.ts";
import { findingsIn } from "./findings.ts";
import { type Observed, observe, type Subject } from "./observe.ts";
import { BUILT_IN_PREDICATES } from "./predicates/built-in.ts";
import type { Predicate } from "./predicates/predicate.ts";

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

export async function observeAll(
  reader: Reader,
  subjects: readonly Subject[],
  predicates: readonly Predicate[],
): Promise<Observed[]> {
  const observed: Observed[] = [];
  for (const subject of new Map(subjects.map((one) => [one.branch_id, one])).values()) {
    observed.push(await observe(reader, subject, predicates));
  }
  return observed;
}

export async function survey(
  reader: Reader,
  runs: readonly string[],
  predicates: readonly Predicate[],
): Promise<{ findings: Finding[]; trajectories: number }> {
  const subjects = await Promise.all(runs.map((run) => subjectsOf(reader, run)));
  const observed = await observeAll(reader, subjects.flat(), predicates);
  return { findings: findingsIn(observed, predicates), trajectories: observed.length };
}

/** The built-in patterns in the runs' trajectories: the harness's faults first, those most tied to failure on top. */
export async function detect(reader: Reader, runs: readonly string[]): Promise<Finding[]> {
  return (await survey(reader, runs, BUILT_IN_PREDICATES)).findings;
}
