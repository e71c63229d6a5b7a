import type { Clock } from "../../store/clock.ts";

interface Job {
  at: number;
  actor: Actor;
  run: (() => void) | undefined;
}

/** A process. A dead one is never woken again, so none of its `finally` blocks run. */
export class Actor implements Clock {
  alive = true;
  frozenUntil = 0;
  skewMs = 0;

  constructor(
    private readonly scheduler: Scheduler,
    readonly name: string,
    readonly isWorker = false,
  ) {}

  /** Its lane in a trace. */
  get lane(): string | null {
    return this.isWorker ? this.name : null;
  }

  nowMs(): number {
    return this.scheduler.now + this.skewMs;
  }

  after(ms: number, run: () => void): () => void {
    const job: Job = { at: this.scheduler.now + Math.max(0, Math.ceil(ms)), actor: this, run };
    this.scheduler.add(job);
    return () => {
      job.run = undefined;
    };
  }
}

/** Owns every wake-up. Promises stay native: between two jobs, each process runs until it is parked on a port. */
export class Scheduler {
  now = 0;
  jobsRun = 0;
  current: Actor | undefined;
  /** The next one is last. Jobs due at one time keep their order, as timers do. */
  private readonly queue: Job[] = [];

  add(job: Job): void {
    let index = this.queue.length;
    for (; index > 0 && (this.queue[index - 1] as Job).at <= job.at; index--) {
      this.queue[index] = this.queue[index - 1] as Job;
    }
    this.queue[index] = job;
  }

  /** Runs jobs until none is left or `isOver`. */
  run(isOver: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const turn = (): void => {
        try {
          if (!isOver() && this.runNext()) setImmediate(turn);
          else resolve();
        } catch (error) {
          reject(error);
        }
      };
      setImmediate(turn);
    });
  }

  private runNext(): boolean {
    for (let job = this.queue.pop(); job; job = this.queue.pop()) {
      if (!job.run || !job.actor.alive) continue;
      if (job.actor.frozenUntil > job.at) {
        job.at = job.actor.frozenUntil;
        this.add(job);
        continue;
      }
      this.now = job.at;
      this.current = job.actor;
      this.jobsRun++;
      job.run();
      return true;
    }
    return false;
  }
}
