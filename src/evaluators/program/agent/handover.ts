// An agent's process runs on through many steps of its branch, but only a running step can commit or make the branch
// wait. So the gateway hands its work over to this queue, and each step takes from it until it has something to commit.
import { setImmediate } from "node:timers/promises";
import type { ModelHost } from "../../../model/send.ts";
import { type HostContext, hostBranch } from "../../../runtime/branch-context.ts";

export class Handover<Item> {
  /** For the gateway, in place of a step's own context. */
  readonly host: ModelHost;
  private readonly items: { item: Item; committed(): void }[] = [];
  private readonly waits: (() => Promise<void>)[] = [];
  private end: (() => Item) | undefined;
  /** Calls that are being paid for. The branch waits only when their replies are safe. */
  private paying = 0;
  private lastCommitted = (): void => {};
  private wake = (): void => {};

  constructor(private readonly branch: HostContext) {
    this.host = {
      signal: branch.signal,
      progress: branch.progress,
      pause: (...why) => this.inStep((step) => step.pause(...why)),
      reserve: (...worst) => this.reserve(...worst),
    };
  }

  /** Resolves once a step has committed the item, or the branch has stopped. */
  commit(item: Item): Promise<void> {
    const { signal } = this.branch;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const stop = (): void => reject(signal.reason);
      signal.addEventListener("abort", stop);
      const committed = (): void => {
        signal.removeEventListener("abort", stop);
        resolve();
      };
      this.items.push({ item, committed });
      this.wake();
    });
  }

  /** The last item, or the error that the last step throws. */
  endWith(last: Promise<Item>): void {
    const failing = (error: unknown) => (): never => {
      throw error;
    };
    void last
      .then((item) => () => item, failing)
      .then((end) => {
        this.end = end;
        this.wake();
      });
  }

  /** Inside a step. That the step has begun means that the one before it is committed. */
  async take(): Promise<Item> {
    this.lastCommitted();
    for (;;) {
      const next = this.items.shift();
      if (next) {
        this.lastCommitted = next.committed;
        return next.item;
      }
      const wait = this.paying === 0 || this.end ? this.waits[0] : undefined;
      if (wait) {
        await wait();
        this.waits.shift();
      } else if (this.end) return this.end();
      else {
        await new Promise<void>((resolve) => {
          this.wake = resolve;
        });
      }
    }
  }

  private inStep<Result>(work: (step: HostContext) => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waits.push(() => work(hostBranch()).then(resolve, reject));
      this.wake();
    });
  }

  private async reserve(...worst: Parameters<HostContext["reserve"]>): ReturnType<HostContext["reserve"]> {
    const reservation =
      (this.waits.length === 0 && (await this.beforeAnyWait(() => this.branch.tryReserve(...worst)))) ||
      (await this.inStep((step) => step.reserve(...worst)));
    this.paying++;
    return { settle: (spent) => this.beforeAnyWait(() => reservation.settle(spent)).finally(() => this.paying--) };
  }

  /** The branch does not wait during `work`, nor just after it, when the reply that it was for is handed over. */
  async beforeAnyWait<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    this.paying++;
    try {
      return await work();
    } finally {
      void setImmediate().then(() => {
        this.paying--;
        this.wake();
      });
    }
  }
}
