// What a fork needs beyond the runtime's own: another harness, and a warning if its workflow has one to give.
import { InputError } from "../base/errors.ts";
import type { Preparation } from "../evaluators/evaluator.ts";
import { isFixtureModel, type ModelSpec } from "../model/providers.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import { BUILTINS, type ForkPlan } from "./builtins.ts";

const isUnisolatedFixture = ({ model, sandbox }: { model?: ModelSpec; sandbox?: SandboxSpec }): boolean =>
  !!model && isFixtureModel(model) && (sandbox?.mode ?? "subprocess") === "subprocess";

/** A fork keeps its sandbox. Where bubblewrap works, `subprocess` was the user's own choice. */
async function refuseUntrusted(reader: Reader, harness: string): Promise<void> {
  const [{ canHidePaths }, { isUntrustedHarness }] = await Promise.all([
    import("../sandbox/program.ts"),
    import("./untrusted-harness.ts"),
  ]);
  if (canHidePaths() || !(await isUntrustedHarness(reader, harness))) return;
  throw new InputError(
    "sandbox_unavailable",
    `${harness} needs an isolating sandbox, since a proposer wrote it, and this branch has none.\n` +
      "Either give it to benchmark, or export it and give its folder to let it reach your files and keys.",
  );
}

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
  if (plan.unisolated ?? isUnisolatedFixture(state)) await refuseUntrusted(reader, harness);

  const { key = "harness", over = typeof state.harness === "string" ? state.harness : undefined, leftOut } = plan;
  const { resolveHarness } = await import("../search/resolve-harness.ts");
  const tree = await resolveHarness(reader, harness, blobs, { over, leftOut, note });
  const problem = await plan.problemWith?.(tree);
  if (problem) throw new InputError("bad_harness", `The harness ${harness} cannot run: ${problem}`);
  return { [key]: tree };
}
