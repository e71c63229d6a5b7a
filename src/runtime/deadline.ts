import { MetaHarnessError } from "../base/errors.ts";
import type { ClaimedBranch } from "./claimed-branch.ts";

export const timeoutMessage = (step: string, timeoutMs: number): string =>
  `Step ${JSON.stringify(step)} did not finish within its time-out of ${timeoutMs} ms.`;

/** A timer cannot fire while a step blocks the event loop, so the heartbeat watches too. Gives the way to call it off. */
export function startDeadline(
  branch: ClaimedBranch,
  step: string,
  timeoutMs: number | undefined,
  onTimeout: (error: Error) => void,
): () => void {
  if (timeoutMs === undefined) return () => {};
  const stopGuard = branch.around.heartbeat.guard(branch.lease, step, timeoutMs);
  const stopTimer = branch.around.ports.clock.after(timeoutMs, () => {
    cancel();
    onTimeout(new MetaHarnessError("step_timeout", timeoutMessage(step, timeoutMs)));
  });
  function cancel(): void {
    stopGuard();
    stopTimer();
    branch.signal.removeEventListener("abort", cancel);
  }
  branch.signal.addEventListener("abort", cancel);
  return cancel;
}
