// Diagnosis reads each trial's trace as actions (`actions/`), looks for patterns in them (`predicates/`), and says of
// each pattern whether the harness or its environment is at fault (`findings.ts`, `attribute.ts`). It runs nothing.
import type { Reader } from "../runtime/client-api.ts";
import type { Branch } from "../store/records.ts";
import { tracesOf } from "../traces/read-traces.ts";
import { placeOf } from "./finding.ts";
import { type Observed, observe, type Subject } from "./observe.ts";
import type { Predicate } from "./predicates/predicate.ts";

/** Reads one branch at a time and lets it go, so that memory does not grow with a run's size. */
export async function observeAll(
  reader: Reader,
  subjects: readonly Subject[],
  predicates: readonly Predicate[],
): Promise<Observed[]> {
  const observed: Observed[] = [];
  let branch: Branch | undefined;
  for await (const [trial, history] of tracesOf(reader, [
    ...new Map(subjects.map((one) => [placeOf(one), one])).values(),
  ])) {
    if (branch?.branchId !== trial.branch_id) branch = await reader.status(trial.branch_id);
    observed.push(observe(branch, trial, history, predicates));
  }
  return observed;
}
