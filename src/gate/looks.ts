import type { HostContext } from "../runtime/branch-context.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Task } from "../tasks/task.ts";

export const GATE_WORKFLOW = "gate";

const LOOKS = ["meta-harness", "looks"];

/** Hashes only: nothing of a held-out task's text is kept where a proposer's memory lives. */
interface LookRecord {
  runId: string;
  tasks: string[];
}

/**
 * Which of its run's looks a gate is, from 1. A run's branches are made one at a time, so forks that reach the gate
 * together still get different numbers. A resumed gate keeps its number; a forked one is a new look.
 */
export async function lookNumber({ reader, runId, id }: HostContext): Promise<number> {
  const gates = (await reader.branchSummaries(runId)).filter(({ workflow }) => workflow === GATE_WORKFLOW);
  const numbers = new Map<string | null, number>();
  let looks = 0;
  for (const { branchId, predecessorBranchId } of gates) {
    numbers.set(branchId, numbers.get(predecessorBranchId) ?? ++looks);
  }
  return numbers.get(id) ?? looks + 1;
}

export function recordLook(host: HostContext, look: number, tasks: readonly Task[]): Promise<void> {
  const record: LookRecord = { runId: host.runId, tasks: tasks.map(({ hash }) => hash) };
  return host.putItem(LOOKS, `${host.runId}/${look}`, record);
}

/** How many looks other runs in this database have taken at any of these tasks. */
export async function earlierLooks(reader: Reader, tasks: readonly Task[], runId?: string): Promise<number> {
  const hashes = new Set(tasks.map(({ hash }) => hash));
  const records = (await reader.items(LOOKS)).map(({ value }) => value as LookRecord);
  return records.filter((record) => record.runId !== runId && record.tasks.some((hash) => hashes.has(hash))).length;
}
