/** Time arrives through this port, so that the simulator can own it. */
export interface Clock {
  /** Milliseconds that only differences are taken of. The time of day comes from the database. */
  nowMs(): number;
  /** Calls `fire` once, unless the returned function is called first. After 0 ms means on the next turn of the loop. */
  after(ms: number, fire: () => void): () => void;
}

/** Resolves early, without an error, when the signal fires. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      cancel();
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const cancel = clock.after(ms, finish);
    signal?.addEventListener("abort", finish);
  });
}

const comingTurns = new WeakMap<Clock, Promise<void>>();

/**
 * Resolves on the next turn of the event loop, for all its callers at once. Graphs that go on together run the same
 * code one after the other, which the processor does faster.
 */
export function nextTurn(clock: Clock): Promise<void> {
  const coming =
    comingTurns.get(clock) ??
    new Promise<void>((resolve) =>
      clock.after(0, () => {
        comingTurns.delete(clock);
        resolve();
      }),
    );
  comingTurns.set(clock, coming);
  return coming;
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  nowMs: () => performance.now(),
  after(ms, fire) {
    if (ms <= 0) {
      const immediate = setImmediate(fire);
      return () => clearImmediate(immediate);
    }
    let timer: NodeJS.Timeout;
    const arm = (left: number): void => {
      const last = left <= LONGEST_TIMER_MS;
      timer = setTimeout(last ? fire : () => arm(left - LONGEST_TIMER_MS), last ? left : LONGEST_TIMER_MS);
    };
    arm(ms);
    return () => clearTimeout(timer);
  },
};
