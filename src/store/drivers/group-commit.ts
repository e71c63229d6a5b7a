import { type Call, Unavailable } from "../store.ts";

const GROUPS_IN_FLIGHT = 3;
const LARGEST_GROUP = 32;

interface Waiter {
  call: Call<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/**
 * Under load, commits to different runs share a transaction, and so its round trips and its sync to disk. A commit that
 * finds the way free goes at once, alone.
 */
export class GroupCommit {
  /** By run. A run's commits are serial anyway, and waiting here keeps them from each holding a connection. */
  private readonly waiting = new Map<string, Waiter[]>();
  private readonly busyRuns = new Set<string>();
  private inFlight = 0;

  constructor(private readonly transact: (calls: readonly Call<unknown>[]) => Promise<unknown[]>) {}

  add<Result>(runId: string, call: Call<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const queue = this.waiting.get(runId) ?? [];
      this.waiting.set(runId, queue);
      queue.push({ call, resolve: resolve as Waiter["resolve"], reject });
      this.dispatch();
    });
  }

  private dispatch(): void {
    if (this.inFlight >= GROUPS_IN_FLIGHT) return;
    // Sorted, so that two groups lock their runs in one order.
    const runIds = [...this.waiting.keys()]
      .filter((runId) => !this.busyRuns.has(runId))
      .slice(0, LARGEST_GROUP)
      .sort();
    if (runIds.length === 0) return;
    const group = runIds.map((runId) => {
      const queue = this.waiting.get(runId) as Waiter[];
      this.waiting.delete(runId);
      if (queue.length > 1) this.waiting.set(runId, queue);
      this.busyRuns.add(runId);
      return queue.shift() as Waiter;
    });
    this.inFlight++;
    void this.send(group).then(() => {
      this.inFlight--;
      for (const runId of runIds) this.busyRuns.delete(runId);
      this.dispatch();
    });
    this.dispatch();
  }

  private async send(group: readonly Waiter[]): Promise<void> {
    try {
      const results = await this.transact(group.map(({ call }) => call));
      for (const [index, { resolve }] of group.entries()) resolve(results[index]);
    } catch (error) {
      if (group.length === 1 || error instanceof Unavailable) for (const { reject } of group) reject(error);
      // One of them was refused, which rolled all back: each gets its own verdict.
      else await Promise.all(group.map((waiter) => this.send([waiter])));
    }
  }
}
