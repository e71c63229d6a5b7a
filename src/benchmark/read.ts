import type { Reader } from "../runtime/client-api.ts";
import type { Branch } from "../store/records.ts";
import type { Trial, TrialResult } from "./result.ts";

/** Our own trials are graphs, whose final state has the result under `result`. Others return it as it is. */
export function trialResultIn(branchResult: unknown): TrialResult | undefined {
  const held = branchResult as (Partial<TrialResult> & { result?: TrialResult }) | null;
  const result = held?.result ?? held;
  return typeof result?.task === "string" && typeof result.status === "string" ? (result as TrialResult) : undefined;
}

export function asTrial({ grading: _, ...result }: TrialResult, branchId: string): Trial {
  return { ...result, branch_id: branchId };
}

/** A retried trial counts once, as its last attempt. */
function lastAttempts(trials: readonly Trial[]): Trial[] {
  const keyOf = ({ agent, harness, model, task, trial }: Trial): string =>
    JSON.stringify([agent, harness, model, task, trial]);
  return [...new Map(trials.map((trial) => [keyOf(trial), trial])).values()];
}

async function collectedSoFar(reader: Reader, { headCheckpointId }: Branch): Promise<Trial[]> {
  if (headCheckpointId === null) return [];
  const steps = Object.entries((await reader.show(headCheckpointId)).state.steps ?? {});
  return lastAttempts(steps.flatMap(([name, trials]) => (name.startsWith("collect") ? (trials as Trial[]) : [])));
}

/**
 * The trials of a benchmark or of an imported run. For a benchmark that has not completed, those that it has
 * collected. Any other branch has none.
 */
export async function trialsOf(reader: Reader, reference: string): Promise<Trial[]> {
  const branch = await reader.status(reference);
  if (branch.workflow === "benchmark") {
    return (branch.result as { trials: Trial[] } | null)?.trials ?? collectedSoFar(reader, branch);
  }
  if ((await reader.run(branch.runId)).workflow !== "import") return [];
  return (await reader.branches(branch.runId)).flatMap((child) => {
    const result = child.parentBranchId === branch.branchId ? trialResultIn(child.result) : undefined;
    return result ? [asTrial(result, child.branchId)] : [];
  });
}
