import { MetaHarnessError } from "../base/errors.ts";
import { type Clock, sleep } from "./clock.ts";
import type { Tx } from "./sql.ts";

export interface Call<Result> {
  /** The operation's name and arguments, for logs and the simulator. */
  name: string;
  args: readonly unknown[];
  /** A write is one transaction. A read takes no lock, and on Postgres each statement sees the newest commits. */
  mode: "read" | "write";
  /** Set for a write that locks this run and nothing else, and so may share a transaction with other runs' writes. */
  onlyRun?: string;
  start(): Tx<Result>;
}

export interface Database {
  /** One attempt. Throws `Unavailable` if another may succeed; a write may then have committed or not. */
  attempt<Result>(call: Call<Result>): Promise<Result>;
  /** Hints that a run changed. They can be lost, doubled or late, so every listener also polls. */
  listen(onHint: (runId: string) => void): () => void;
  /** Gives freed space back to the disk, where the database does not see to that itself. */
  shrink?(): Promise<void>;
  close(): Promise<void>;
}

/** The database is busy, unreachable or full. */
export class Unavailable extends MetaHarnessError {
  constructor(message: string, options?: ErrorOptions) {
    super("database_unavailable", message, options);
  }
}

export interface Patience {
  /** How long to keep trying. */
  forMs: number;
  /** Ends the trying early. */
  signal?: AbortSignal;
  /** Called when a wait has lasted long enough to be worth a word, and then now and again. */
  onWait?(reason: string): void;
}

type Operation<Args extends unknown[], Result> = (...args: Args) => Tx<Result>;

const LONGEST_PAUSE_MS = 500;
const FIRST_NOTICE_MS = 2_000;
const LATER_NOTICE_MS = 30_000;

/** Runs operations, trying again while the database is unavailable. Every write is idempotent for that reason. */
export class Store {
  constructor(
    readonly database: Database,
    private readonly clock: Clock,
    private readonly patience: Patience,
  ) {}

  read<Args extends unknown[], Result>(operation: Operation<Args, Result>, ...args: Args): Promise<Result> {
    return this.run({ name: operation.name, args, mode: "read", start: () => operation(...args) });
  }

  write<Args extends unknown[], Result>(operation: Operation<Args, Result>, ...args: Args): Promise<Result> {
    return this.run({ name: operation.name, args, mode: "write", start: () => operation(...args) });
  }

  writeTo<Args extends unknown[], Result>(
    onlyRun: string,
    operation: Operation<Args, Result>,
    ...args: Args
  ): Promise<Result> {
    return this.run({ name: operation.name, args, mode: "write", onlyRun, start: () => operation(...args) });
  }

  private async run<Result>(call: Call<Result>): Promise<Result> {
    const { forMs, signal, onWait } = this.patience;
    const startedAt = this.clock.nowMs();
    let noticeAfterMs = FIRST_NOTICE_MS;
    for (let pauseMs = 2; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
      try {
        return await this.database.attempt(call);
      } catch (error) {
        const waitedMs = this.clock.nowMs() - startedAt;
        if (!(error instanceof Unavailable) || waitedMs >= forMs || signal?.aborted) throw error;
        if (waitedMs >= noticeAfterMs) {
          noticeAfterMs = waitedMs + LATER_NOTICE_MS;
          onWait?.(error.message);
        }
      }
      await sleep(this.clock, pauseMs, signal);
    }
  }
}
