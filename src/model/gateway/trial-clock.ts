/** A trial's own time, which stands still while any of its calls waits for the cap, a rate limit or an outage. */
export class TrialClock {
  private readonly waiting = new Set<object>();
  private readonly alarms = new Set<{ atMs: number; ring(): void; timer?: NodeJS.Timeout }>();
  private countedMs = 0;
  private runningSince = performance.now();

  private get nowMs(): number {
    return this.countedMs + (this.waiting.size > 0 ? 0 : performance.now() - this.runningSince);
  }

  setWaiting(call: object, waits: boolean): void {
    this.countedMs = this.nowMs;
    this.runningSince = performance.now();
    this.waiting[waits ? "add" : "delete"](call);
    this.rewind();
  }

  /** Counts time that was not spent again, such as that of a reply from a record. */
  skip(ms: number): void {
    this.countedMs += ms;
    this.rewind();
  }

  after(ms: number, ring: () => void): void {
    this.alarms.add({ atMs: this.nowMs + ms, ring });
    this.rewind();
  }

  stop(): void {
    for (const { timer } of this.alarms) clearTimeout(timer);
    this.alarms.clear();
  }

  private rewind(): void {
    for (const alarm of this.alarms) {
      clearTimeout(alarm.timer);
      if (this.waiting.size > 0) continue;
      const ring = (): void => {
        this.alarms.delete(alarm);
        alarm.ring();
      };
      alarm.timer = setTimeout(ring, Math.min(alarm.atMs - this.nowMs, 2 ** 31 - 1));
    }
  }
}
