// What a fork of a trial needs beyond the runtime's own: another harness, and a warning if commands will run again.
import type { Preparation } from "../evaluators/evaluator.ts";
import type { AgentJob } from "../evaluators/program/agent/record.ts";
import type { Reader } from "../runtime/client-api.ts";

const REPEATS_EFFECTS =
  "The agent's commands run again up to this checkpoint. They have the network, so what they did outside is done again.";

/** Gives the mods that put the fork under `harness`, a path or `RUN/NAME`. */
export async function prepareFork(
  reader: Reader,
  checkpointId: string,
  { harness, blobs, note }: Preparation & { harness?: string },
): Promise<Record<string, string>> {
  const { branchId } = await reader.checkpoint(checkpointId);
  const isOwnAgent = ["agent-trial", "agent-solve"].includes((await reader.status(branchId)).workflow);
  if (!isOwnAgent && harness === undefined) return {};
  const { state } = await reader.show(checkpointId);
  const job = isOwnAgent ? (state.input as AgentJob) : undefined;
  if (job && (job.sandbox.network || job.sandbox.mode === "subprocess")) note?.(REPEATS_EFFECTS);
  if (harness === undefined) return {};

  const { resolveHarness } = await import("../search/resolve-harness.ts");
  if (!job) {
    const over = typeof state.harness === "string" ? state.harness : undefined;
    return { harness: await resolveHarness(reader, harness, blobs, { over }) };
  }
  const { layoutOf } = await import("../evaluators/program/access.ts");
  const { leftOut } = layoutOf({ evaluator: { ...job.evaluator, home: harness } });
  return { "input.harness": await resolveHarness(reader, harness, blobs, { over: job.harness, leftOut, note }) };
}
