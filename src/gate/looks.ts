import type { HostContext } from "../runtime/branch-context.ts";
import type { Reader } from "../runtime/client-api.ts";
import { LOOKS, type Look, lookKey, toLooks } from "../store/operations/looks.ts";
import type { BranchSummary } from "../store/records.ts";
import type { Task } from "../tasks/task.ts";

export const GATE_WORKFLOW = "gate";

/**
 * Which of its run's looks a gate is, from 1. A run's branches are made one at a time, so forks that reach the gate
 * together still get different numbers. A resumed gate keeps its number; a forked one is a new look. Looks that the run
 * took before it was pruned and imported again count too.
 */
export async function lookNumber(host: HostContext): Promise<number> {
  const { gates, own } = await gatesOf(host);
  const looks = toLooks(await host.reader.items(LOOKS)).filter(({ runId }) => runId === host.runId);
  const takerOf = ({ gate, number, takenAt }: Look): BranchSummary | undefined => {
    if (gate !== undefined) return gates.find(({ branchId }) => branchId === gate);
    // Recorded before looks named their gate.
    const numbered = gates[number - 1];
    return numbered && numbered.createdAt <= takenAt ? numbered : undefined;
  };
  const recorded = looks.find((look) => takerOf(look) === own);
  return recorded?.number ?? looks.filter((look) => !takerOf(look)).length + gates.indexOf(own) + 1;
}

/** The first branch of each of the run's gates, and of the one that is asking. */
async function gatesOf({ reader, runId, id }: HostContext): Promise<{ gates: BranchSummary[]; own: BranchSummary }> {
  const firsts = new Map<string | null, BranchSummary>();
  for (const branch of await reader.branchSummaries(runId)) {
    if (branch.workflow === GATE_WORKFLOW)
      firsts.set(branch.branchId, firsts.get(branch.predecessorBranchId) ?? branch);
  }
  return { gates: [...new Set(firsts.values())], own: firsts.get(id) as BranchSummary };
}

export async function recordLook(host: HostContext, look: number, tasks: readonly Task[]): Promise<void> {
  const gate = (await gatesOf(host)).own.branchId;
  await host.putItem(LOOKS, lookKey(host.runId, look), {
    runId: host.runId,
    tasks: tasks.map(({ hash }) => hash),
    gate,
  });
}

/** How many looks other runs in this database have taken at any of these tasks. */
export async function earlierLooks(reader: Reader, tasks: readonly Task[], runId?: string): Promise<number> {
  const hashes = new Set(tasks.map(({ hash }) => hash));
  const looks = toLooks(await reader.items(LOOKS));
  return looks.filter((look) => look.runId !== runId && look.tasks.some((hash) => hashes.has(hash))).length;
}
