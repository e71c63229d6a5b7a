// Keeps a replay on the path of its history. A workflow that decides differently the second time would otherwise have
// the effects of both paths.
import { MetaHarnessError } from "../../base/errors.ts";
import type { Clock } from "../../store/clock.ts";

/** How long a replay may be silent with calls of its history still to make. Code between calls may do I/O of its own. */
const PATIENCE_MS = 2_000;

const shown = (key: string): string => JSON.stringify(key.replace(/^#/, ""));

export class History {
  private readonly missing: Set<string>;
  private readonly held: { key: string; go(): void }[] = [];
  private stopWaiting = (): void => {};

  /** `expected` are the keys of the calls that earlier passes made. */
  constructor(
    expected: Iterable<string>,
    private readonly clock: Clock,
    private readonly onLeft: (error: Error) => void,
  ) {
    this.missing = new Set(expected);
  }

  get isCaughtUp(): boolean {
    return this.missing.size === 0;
  }

  /** Notes that the workflow has made this call. */
  meet(key: string): void {
    if (!this.missing.delete(key) || this.held.length === 0) return;
    this.wait();
    if (this.isCaughtUp) for (const { go } of this.held.splice(0)) go();
  }

  /** Holds a call that has no result back until the workflow has made all the calls of its history. */
  hold(key: string): Promise<void> {
    return new Promise((go) => {
      this.held.push({ key, go });
      this.wait();
    });
  }

  /** `instead` says what the workflow did. */
  leftBy(instead: string): Error {
    const [first] = this.missing;
    return new MetaHarnessError(
      "replay_diverged",
      `The workflow left the path of its history: it ${instead}, where it had called ${shown(first as string)}. ` +
        "Code outside steps must decide the same way each time. Mend it, and resume with --workflow FILE.",
    );
  }

  stop(): void {
    this.stopWaiting();
  }

  private wait(): void {
    this.stopWaiting();
    if (this.isCaughtUp) return;
    this.stopWaiting = this.clock.after(PATIENCE_MS, () =>
      this.onLeft(this.leftBy(`went on to ${shown(this.held.at(-1)?.key as string)}`)),
    );
  }
}
