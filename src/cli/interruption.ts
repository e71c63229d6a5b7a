import { messageOf } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";

/**
 * Fires on Ctrl-C or SIGTERM; a second one ends the process at once. From then on a promise that a step left
 * unhandled is reported, and does not take the other branches down with it.
 */
export function beginWorking(report: (text: string) => void): AbortSignal {
  const stopper = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.on(signal, () => (stopper.signal.aborted ? process.exit(130) : stopper.abort()));
  }
  process.on("unhandledRejection", (reason) =>
    report(`A step left a promise unhandled: ${withoutSecrets(messageOf(reason))}`),
  );
  return stopper.signal;
}
