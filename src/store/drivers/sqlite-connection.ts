import type BetterSqlite from "better-sqlite3";
import { isNotify, one, type Row, type Statement, type Tx } from "../sql.ts";
import type { Call } from "../store.ts";
import { seal } from "../values/seal.ts";
import { forSqlite } from "./dialects.ts";

export function* hasSqliteTables(): Tx<boolean> {
  return (yield* one`SELECT name FROM sqlite_master WHERE name = 'schema_version'`) !== undefined;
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

  /** Gives the result, and the runs to send hints about. */
  transact<Result>(call: Pick<Call<Result>, "mode" | "start">): { result: Result; hints: Set<string> } {
    const hints = new Set<string>();
    this.prepare(call.mode === "write" ? "BEGIN IMMEDIATE" : "BEGIN").run();
    try {
      const operation = call.start();
      let step = operation.next();
      while (!step.done) {
        if (isNotify(step.value)) hints.add(step.value.values[0] as string);
        step = operation.next(this.execute(step.value));
      }
      this.prepare("COMMIT").run();
      return { result: step.value, hints };
    } finally {
      if (this.handle.inTransaction) this.prepare("ROLLBACK").run();
    }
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
