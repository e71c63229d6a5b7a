import type { WorkerPorts } from "../../runtime/ports.ts";
import type { Row, Statement, Tx } from "../../store/sql.ts";
import type { Call, Database } from "../../store/store.ts";
import type { Disk } from "../../workspace/disk.ts";

/** How a bug gets in: around the ports, since the runtime has no flag for it. */
export interface Sabotage {
  database?(real: Database): Database;
  ports?(real: WorkerPorts, around: { disk: Disk; pollMs: number }): WorkerPorts;
}

/** Called whenever a bug changes something. A bug that never does has rotted, and is reported as such. */
export type Applied = () => void;

interface Rewrite {
  statement?(statement: Statement): Statement;
  rows?(rows: Row[], statement: Statement): Row[];
}

export function rewritten<Result>(call: Call<Result>, rewrite: Rewrite): Call<Result> {
  function* start(): Tx<Result> {
    const operation = call.start();
    let step = operation.next();
    while (!step.done) {
      const rows = yield rewrite.statement?.(step.value) ?? step.value;
      step = operation.next(rewrite.rows?.(rows, step.value) ?? rows);
    }
    return step.value;
  }
  return { ...call, start };
}

export function rewriting(operation: { name: string }, rewriteFor: (call: Call<unknown>) => Rewrite): Sabotage {
  return {
    database: (real) => ({
      ...real,
      attempt: (call) => real.attempt(call.name === operation.name ? rewritten(call, rewriteFor(call)) : call),
    }),
  };
}

export function replacingSql(
  operation: { name: string },
  from: string | RegExp,
  to: string,
): (applied: Applied) => Sabotage {
  return (applied) =>
    rewriting(operation, () => ({
      statement(statement) {
        const text = statement.text.replace(from, to);
        if (text !== statement.text) applied();
        return { ...statement, text };
      },
    }));
}

/** Changes the rows of a branch that the operation reads. */
export function forgingBranch(applied: Applied, forge: (row: Row) => Row | undefined): Rewrite {
  return {
    rows: (rows) =>
      rows.map((row) => {
        const forged = "last_commit" in row ? forge(row) : undefined;
        if (forged) applied();
        return { ...row, ...forged };
      }),
  };
}
