import type BetterSqlite from "better-sqlite3";
import { isNotify, one, type Row, type Statement, type Tx } from "../sql.ts";
import type { Call } from "../store.ts";
import { seal } from "../values/seal.ts";
import { forSqlite } from "./dialects.ts";

export function* hasSqliteTables(): Tx<boolean> {
  return (yield* one`SELECT name FROM sqlite_master WHERE name = 'schema_version'`) !== undefined;
}

type Operation<Result> = Pick<Call<Result>, "mode" | "start">;

interface Done<Result> {
  result: Result;
  /** The runs to send hints about. */
  hints: Set<string>;
}

/** Drives operations on one SQLite connection, synchronously. The simulator uses it on a database in memory. */
export class SqliteConnection {
  private readonly prepared = new Map<string, BetterSqlite.Statement>();

  constructor(
    private readonly handle: BetterSqlite.Database,
    nowMs: () => number,
  ) {
    handle.function("now_ms", nowMs);
    handle.function("seal", (json: string | null) => json && seal(json));
  }

  transact<Result>(call: Operation<Result>): Done<Result> {
    return this.within(call.mode === "write" ? "BEGIN IMMEDIATE" : "BEGIN", () => this.perform(call));
  }

  /** Several writes in one transaction, and so with one sync to disk. One that throws is undone alone. */
  transactAll(calls: readonly Operation<unknown>[]): (Done<unknown> | { error: unknown })[] {
    return this.within("BEGIN IMMEDIATE", () =>
      calls.map((call) => {
        this.prepare("SAVEPOINT write").run();
        let outcome: Done<unknown> | { error: unknown };
        try {
          outcome = this.perform(call);
        } catch (error) {
          // SQLite rolls everything back on a full disk.
          if (!this.handle.inTransaction) throw error;
          this.prepare("ROLLBACK TO write").run();
          outcome = { error };
        }
        this.prepare("RELEASE write").run();
        return outcome;
      }),
    );
  }

  private within<Result>(begin: string, work: () => Result): Result {
    this.prepare(begin).run();
    try {
      const result = work();
      this.prepare("COMMIT").run();
      return result;
    } finally {
      if (this.handle.inTransaction) this.prepare("ROLLBACK").run();
    }
  }

  private perform<Result>(call: Operation<Result>): Done<Result> {
    const hints = new Set<string>();
    const operation = call.start();
    let step = operation.next();
    while (!step.done) {
      if (isNotify(step.value)) hints.add(step.value.values[0] as string);
      step = operation.next(this.execute(step.value));
    }
    return { result: step.value, hints };
  }

  private execute({ text, values }: Statement): Row[] {
    const statement = this.prepare(text);
    if (statement.reader) return statement.all(...values) as Row[];
    statement.run(...values);
    return [];
  }

  private prepare(text: string): BetterSqlite.Statement {
    let statement = this.prepared.get(text);
    if (!statement) {
      statement = this.handle.prepare(forSqlite(text));
      this.prepared.set(text, statement);
    }
    return statement;
  }
}
