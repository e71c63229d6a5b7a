// Work that was only queued is checked by the worker that takes it up, since that machine's set-up is what counts.
import { messageOf } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";
import type { ReadyCheck, Setup } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";

/** Inside a step or a node. A fault makes the run wait, and each `resume` looks again. */
export async function checkOnWorker(
  setup: Setup,
  check: Pick<ReadyCheck, "harness" | "tasks" | "heldOut">,
): Promise<void> {
  const host = hostBranch();
  const { blobs, signal, database } = host;
  try {
    await evaluatorOf(setup).checkReady?.(setup, { ...check, asksModel: false, signal }, { blobs, database });
  } catch (error) {
    signal.throwIfAborted();
    const remedy = "Resume once the worker's machine is mended. For a change to your files or flags, start a new run.";
    await host.pause("outage", `${withoutSecrets(messageOf(error))}\n${remedy}`);
  }
}
