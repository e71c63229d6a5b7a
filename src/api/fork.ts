// What a fork needs beyond the runtime's own: another harness, and a warning if its workflow has one to give.
import { InputError } from "../base/errors.ts";
import type { Preparation } from "../evaluators/evaluator.ts";
import type { Reader } from "../runtime/client-api.ts";
import { BUILTINS, type ForkPlan } from "./builtins.ts";

/** Gives the mods that put the fork under `harness`, a path or `RUN/NAME`. Throws `InputError`. */
export async function prepareFork(
  reader: Reader,
  checkpointId: string,
  { harness, blobs, note }: Preparation & { harness?: string },
): Promise<Record<string, string>> {
  const { workflow } = await reader.status((await reader.checkpoint(checkpointId)).branchId);
  const planFork = BUILTINS.find(({ name }) => name === workflow)?.planFork;
  if (!planFork && harness === undefined) return {};
  const { state } = await reader.show(checkpointId);
  const plan: ForkPlan = { ...(await planFork?.(state, { harness, blobs })) };
  if (plan.warning) note?.(plan.warning);
  if (harness === undefined) return {};

  const { key = "harness", over = typeof state.harness === "string" ? state.harness : undefined, leftOut } = plan;
  const { resolveHarness } = await import("../search/resolve-harness.ts");
  const tree = await resolveHarness(reader, harness, blobs, { over, leftOut, note });
  const problem = await plan.problemWith?.(tree);
  if (problem) throw new InputError("bad_harness", `The harness ${harness} cannot run: ${problem}`);
  return { [key]: tree };
}
