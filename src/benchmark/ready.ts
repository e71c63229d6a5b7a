// Work that was only queued is checked by the worker that takes it up, since that machine's set-up is what counts.
import { messageOf } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";
import type { Setup } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { Task } from "../tasks/task.ts";

/** Inside a step or a node. A fault makes the run wait, and each `resume` looks again. */
export async function checkOnWorker(
  setup: Setup,
  harness: string,
  tasks: readonly Task[],
  heldOut?: readonly Task[],
): Promise<void> {
  const host = hostBranch();
  const { blobs, signal, database } = host;
  try {
    await evaluatorOf(setup).checkReady?.(
      setup,
      { harness, tasks, heldOut, asksModel: false, signal },
      { blobs, database },
    );
  } catch (error) {
    signal.throwIfAborted();
    const remedy = "Resume once the worker's machine is mended. For a change to your files or flags, start a new run.";
    await host.pause("outage", `${withoutSecrets(messageOf(error))}\n${remedy}`);
  }
}
