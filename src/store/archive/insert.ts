import { InputError } from "../../base/errors.ts";
import { liveChildren } from "../operations/children.ts";
import { mergeLooks } from "../operations/looks.ts";
import { branchRow, type LockedRun, lockRun, type StoredRequest } from "../operations/rows.ts";
import { all, list, one, type Row, type Statement, sql, type Tx } from "../sql.ts";
import { mapSealed, seal } from "../values/seal.ts";
import type { Line, RowOf } from "./format.ts";
import type { Spool } from "./spool.ts";

const WITHOUT_RUN_ID = new Set(["runs", "pending_edits", "waits", "thread_labels", "turns"]);

const IMPORTED: StoredRequest = {
  id: "imported",
  reason: "outage",
  value: JSON.stringify("This branch was imported before it had ended. Resuming it runs the archive's code."),
};

export function* refuseIfPresent({ id, name }: RowOf<"runs">): Tx<void> {
  const same = yield* one<{ name: string }>`SELECT name FROM runs WHERE id = ${id}`;
  if (same) throw new InputError("run_exists", `This run is in the database already, as ${JSON.stringify(same.name)}.`);
  if (yield* one`SELECT id FROM runs WHERE name = ${name}`) {
    throw new InputError("run_name_in_use", `A run named ${JSON.stringify(name)} exists. Give another --run-name.`);
  }
}

function* refuseTakenThread({ id }: RowOf<"threads">): Tx<void> {
  if (yield* one`SELECT id FROM threads WHERE id = ${id}`)
    throw new InputError("id_in_use", `The archive holds the served thread ${id}, and another here has that id.`);
}

/** The column names come from a row that `ROWS` has parsed, never from the archive. */
function insertion(table: string, row: Row): Statement {
  const columns = Object.keys(row);
  const text = `INSERT INTO ${table} (${columns.join(", ")}) VALUES (${columns.map(() => "?").join(", ")})`;
  return { text, values: Object.values(mapSealed(table, row, seal)), reads: false };
}

/** Left in the queue, the branch would have any worker run an archive's code just because it was imported. */
function* holdBack(run: LockedRun, branchId: string): Tx<void> {
  const branch = yield* branchRow(branchId);
  yield sql`
    UPDATE branches SET status = 'waiting', wait_reason = ${IMPORTED.reason}, requests = ${seal(JSON.stringify([IMPORTED]))}
    WHERE id = ${branchId}`;
  // `resume` wakes a branch together with those that it waits for.
  for (const { line_id } of yield* liveChildren(branch.scope)) {
    yield sql`INSERT INTO waits (branch_id, group_index, line_id) VALUES (${branchId}, 0, ${line_id}) ON CONFLICT DO NOTHING`;
  }
  yield run.record(branch, "waiting", { reason: IMPORTED.reason, request_ids: [IMPORTED.id], wake_at: null });
}

function* refuseTakenIds(lines: readonly Line[]): Tx<void> {
  const ids = list(lines.flatMap(([table, row]) => (table === "branches" || table === "checkpoints" ? [row.id] : [])));
  const [taken] = yield* all<{ id: string }>`
    SELECT id FROM branches WHERE id IN (SELECT value FROM json_each(${ids}))
    UNION ALL SELECT id FROM checkpoints WHERE id IN (SELECT value FROM json_each(${ids}))`;
  if (taken)
    throw new InputError("id_in_use", `The archive uses the id ${taken.id}, which belongs to another run here.`);
}

/** One transaction, so that a run is there whole or not at all. `token` tells a retry that its commit went through. */
export function* insertArchive(run: RowOf<"runs">, rows: Spool<Line>, token: string): Tx<void> {
  if (yield* one`SELECT id FROM branches WHERE id = ${run.main_line} AND last_commit = ${token}`) return;
  yield* refuseIfPresent(run);
  yield insertion("runs", run);
  const queued: string[] = [];
  const looks: RowOf<"looks">[] = [];
  for (const lines of rows.batches()) {
    // As a read, this also makes the Postgres driver send the batch before.
    yield* refuseTakenIds(lines);
    for (const [table, row] of lines) {
      if (table === "looks") {
        looks.push(row);
        continue;
      }
      if (table === "threads") yield* refuseTakenThread(row);
      const { queued: isQueued, ...columns } = row as Row;
      if (isQueued) queued.push(columns.id as string);
      yield insertion(table, WITHOUT_RUN_ID.has(table) ? columns : { ...columns, run_id: run.id });
    }
  }
  yield* mergeLooks(run.id, looks);
  const locked = yield* lockRun(run.id);
  for (const branchId of queued) yield* holdBack(locked, branchId);
  yield sql`UPDATE branches SET last_commit = ${token} WHERE id = ${run.main_line}`;
}
