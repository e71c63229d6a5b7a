// `export --format atif`: finds the branches that its argument names, and writes their trajectories.
import { exportAtif } from "../benchmark/export-atif.ts";
import { trialsOf } from "../benchmark/read.ts";
import { GATE_WORKFLOW } from "../gate/looks.ts";
import type { Reader } from "../runtime/client-api.ts";
import { findCandidate } from "../search/read.ts";

/** A run's held-out trials come only through its gate's id, or they would land where a later proposer can read them. */
async function branchesOf(reader: Reader, reference: string): Promise<string[]> {
  if (reference.includes("/")) {
    const benchmark = (await findCandidate(reader, reference)).candidate.score?.branch_id;
    return benchmark ? (await trialsOf(reader, benchmark)).map((trial) => trial.branch_id) : [];
  }
  const branch = await reader.status(reference);
  const run = await reader.run(branch.runId);
  const isGate = branch.workflow === GATE_WORKFLOW;
  if (branch.branchId !== run.branchId && !isGate) return [branch.branchId];
  const all = await reader.branchSummaries(run.runId);
  // Parents are listed before their children.
  const heldOut = new Set<string | null>();
  for (const { branchId, workflow, parentBranchId } of all) {
    if (workflow === GATE_WORKFLOW || heldOut.has(parentBranchId)) heldOut.add(branchId);
  }
  return all
    .filter(({ branchId, successorBranchId }) => !successorBranchId && heldOut.has(branchId) === isGate)
    .map(({ branchId }) => branchId);
}

/** Gives the files written. */
export const exportTraces = async (reader: Reader, reference: string, path: string): Promise<string[]> =>
  exportAtif(reader, await branchesOf(reader, reference), path);
