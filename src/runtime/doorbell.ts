import type { Clock } from "../store/clock.ts";

/** Lets a polling loop sleep until it is rung or its time is up. A ring while it is awake is not lost. */
export class Doorbell {
  private rung = false;
  private wake: (() => void) | undefined;

  constructor(private readonly clock: Clock) {}

  readonly ring = (): void => {
    this.rung = true;
    this.wake?.();
  };

  /** Always gives the event loop a turn. */
  async wait(ms: number): Promise<void> {
    await new Promise<void>((resolve) => {
      let cancel = this.clock.after(this.rung ? 0 : ms, resolve);
      this.wake = () => {
        this.wake = undefined;
        cancel();
        cancel = this.clock.after(0, resolve);
      };
    });
    this.wake = undefined;
    this.rung = false;
  }
}
