/**
 * How many calls this process makes to one model at once. There is no limit until the server answers 429. That
 * halves the number in flight, and each round of successes then allows one more.
 */
export class Throttle {
  private limit = Number.POSITIVE_INFINITY;
  private running = 0;
  /** Counts the cuts, so that a burst of refusals makes only one. */
  private cuts = 0;
  private readonly queue = new Set<() => void>();

  /** Waits for a turn, and gives the function that ends it. */
  async enter(signal: AbortSignal): Promise<(status: number | undefined) => void> {
    signal.throwIfAborted();
    await new Promise<void>((resolve, reject) => {
      const leave = (): void => {
        this.queue.delete(start);
        reject(signal.reason);
      };
      const start = (): void => {
        signal.removeEventListener("abort", leave);
        resolve();
      };
      signal.addEventListener("abort", leave, { once: true });
      this.queue.add(start);
      this.admit();
    });
    const cutsAtStart = this.cuts;
    return (status) => {
      if (status === 200) this.limit += 1 / this.limit;
      if (status === 429 && this.cuts === cutsAtStart) {
        this.limit = Math.max(1, Math.min(this.limit, this.running) / 2);
        this.cuts++;
      }
      this.running--;
      this.admit();
    };
  }

  private admit(): void {
    for (const start of this.queue) {
      if (this.running + 1 > this.limit) return;
      this.queue.delete(start);
      this.running++;
      start();
    }
  }
}
