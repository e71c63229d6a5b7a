import type { Clock } from "../../store/clock.ts";

interface Delivery {
  position: number;
  held: boolean;
  deliver(): void;
}

/**
 * Hands results to a workflow one to a turn of the event loop, in the order in which they were first recorded. Code
 * that races steps, or repeats a name in parallel chains, then takes the same path on every resume.
 */
export class ReplayOrder {
  /** The next one is last. */
  private readonly queue: Delivery[] = [];
  private sorted = true;
  private scheduled = false;

  constructor(
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
    /** Called when the workflow has had every result and has had a turn to act on the last. */
    private readonly onDrained: () => void,
  ) {}

  /** Resolves in its turn, and not before `committed` does. */
  turn(position: number, committed?: Promise<void>): Promise<void> {
    return new Promise((deliver) => {
      const delivery = { position, held: committed !== undefined, deliver };
      this.queue.push(delivery);
      this.sorted = this.queue.length === 1;
      if (!committed) return this.poke();
      // A failed commit stops the branch, so the result is never handed over.
      committed.then(
        () => {
          delivery.held = false;
          this.poke();
        },
        () => {},
      );
    });
  }

  poke(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.clock.after(0, () => this.advance());
  }

  private advance(): void {
    this.scheduled = false;
    if (this.signal.aborted) return;
    if (!this.sorted) this.queue.sort((a, b) => b.position - a.position);
    this.sorted = true;
    const next = this.queue.at(-1);
    if (!next) this.onDrained();
    else if (!next.held) {
      this.queue.pop();
      next.deliver();
      this.poke();
    }
  }
}
