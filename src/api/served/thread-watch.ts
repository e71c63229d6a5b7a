import { Doorbell } from "../../runtime/doorbell.ts";
import { systemClock } from "../../store/clock.ts";
import { threadMarks } from "../../store/operations/follow-turns.ts";
import type { Store } from "../../store/store.ts";

const LOOK_EVERY_MS = 250;

interface Waiter {
  id: string;
  seen: string | undefined;
  resolve(): void;
  reject(error: unknown): void;
}

/** Lets readers wait for their threads' next turns, whichever server queues them, at one query for all. */
export class ThreadWatch {
  private readonly waiters = new Set<Waiter>();
  private readonly bell = new Doorbell(systemClock);
  private polling = false;

  constructor(private readonly store: Store) {}

  /** Spares the wait for the next look. */
  readonly ring = this.bell.ring;

  /** Undefined while there is no such thread. */
  async markOf(id: string): Promise<string | undefined> {
    return (await this.store.read(threadMarks, [id])).get(id);
  }

  /** Returns once the thread's mark is no longer `seen`, or the signal fires. */
  async change(id: string, seen: string | undefined, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    let waiter: Waiter | undefined;
    const leave = (): void => waiter?.resolve();
    signal.addEventListener("abort", leave);
    await new Promise<void>((resolve, reject) => {
      waiter = { id, seen, resolve, reject };
      this.waiters.add(waiter);
      if (!this.polling) void this.poll();
    }).finally(() => {
      signal.removeEventListener("abort", leave);
      if (waiter) this.waiters.delete(waiter);
    });
  }

  private async poll(): Promise<void> {
    this.polling = true;
    for (await this.bell.wait(LOOK_EVERY_MS); this.waiters.size > 0; await this.bell.wait(LOOK_EVERY_MS)) {
      const waiters = [...this.waiters];
      try {
        const marks = await this.store.read(threadMarks, new Set(waiters.map(({ id }) => id)));
        for (const { id, seen, resolve } of waiters) if (marks.get(id) !== seen) resolve();
      } catch (error) {
        for (const { reject } of waiters) reject(error);
      }
    }
    this.polling = false;
  }
}
