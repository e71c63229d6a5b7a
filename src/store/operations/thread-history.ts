// Reads a served thread's checkpoints, and copies them to another thread.
import { hashOf } from "../../base/hash.ts";
import { all, one, type Row, sql, type Tx, UNBOUNDED } from "../sql.ts";
import { parseSealed } from "../values/seal.ts";
import { lastHead } from "./lifecycle.ts";
import { type BranchRow, failureOf, lockRun } from "./rows.ts";
import { createThread, lockThread, type NewThread, type ThreadRow } from "./threads.ts";

/** The event that comes just before a checkpoint of a served turn, and gives it LangGraph's name. */
export const GRAPH_CHECKPOINT = "graph_checkpoint";

export interface GraphCheckpointName {
  namespace: string;
  id: string;
  parent_id: string | null;
}

/** Where the state of a LangGraph checkpoint lies among ours. */
export interface GraphCheckpoint extends GraphCheckpointName {
  at: { id: string; step: number };
}

/**
 * Oldest first. Where a turn stopped, its last commit holds the questions and the subgraphs under way, so that one stands
 * for the newest checkpoint of the root graph and for the newest of all.
 */
export function* graphCheckpoints(lineId: string): Tx<GraphCheckpoint[]> {
  type Found = Pick<BranchRow, "head_id" | "head_step"> & { data: string; id: string; step: number };
  const rows = yield* all<Found>`
    SELECT e.data, c.id, c.step, b.head_id, b.head_step
    FROM branches b JOIN events e ON e.branch_id = b.id
      JOIN events made ON made.run_id = e.run_id AND made.seq = e.seq + 1 JOIN checkpoints c ON c.id = made.checkpoint_id
    WHERE b.line_id = ${lineId} AND e.type = ${GRAPH_CHECKPOINT}
      AND NOT EXISTS (SELECT 1 FROM turns t WHERE t.branch_id = b.id AND t.discarded = 1)
    ORDER BY e.seq DESC`;
  const [turns, turnsWithRoot] = [new Set<string | null>(), new Set<string | null>()];
  const newestFirst = rows.map(({ data, id, step, head_id, head_step }) => {
    const name: GraphCheckpointName = parseSealed(data, "A checkpoint's name");
    const isLast = !(name.namespace === "" ? turnsWithRoot : turns).has(head_id);
    turns.add(head_id);
    if (name.namespace === "") turnsWithRoot.add(head_id);
    return { ...name, at: isLast ? { id: head_id as string, step: head_step as number } : { id, step } };
  });
  return newestFirst.reverse();
}

export interface ThreadHead {
  checkpointId: string;
  /** What was saved since. */
  edits: string[];
  /** Why the last turn failed there, if it did. */
  error: string | undefined;
}

export function* threadHead(lineId: string): Tx<ThreadHead | undefined> {
  const checkpointId = (yield* lastHead(lineId, UNBOUNDED))?.head_id;
  if (!checkpointId) return undefined;
  const last = yield* one<Pick<BranchRow, "id" | "error">>`
    SELECT id, error FROM branches b WHERE line_id = ${lineId} AND head_id = ${checkpointId}
      AND NOT EXISTS (SELECT 1 FROM turns t WHERE t.branch_id = b.id AND t.discarded = 1)
    ORDER BY position DESC LIMIT 1`;
  const pending = yield* all<{ edits: string }>`
    SELECT p.edits FROM branches b JOIN pending_edits p ON p.branch_id = b.id
    WHERE b.id = ${last?.id ?? ""} AND b.head_id = ${checkpointId} ORDER BY p.position`;
  return {
    checkpointId,
    edits: pending.map((row) => row.edits),
    error: last?.error ? failureOf(last.error).error : undefined,
  };
}

const ID_COLUMN = /^(id|scope|main_line|.*_id)$/;

/** Makes a thread with the history of the turns that have ended. States are patches and blobs, so none is decoded. */
export function* copyThread(seen: ThreadRow, copy: NewThread): Tx<ThreadRow> {
  const source = yield* lockThread(seen);
  const made = yield* createThread(copy);
  if (made.line_id !== null || source.line_id === null) return made;
  yield* lockRun(source.run_id);
  const line = yield* all<BranchRow & Row>`SELECT * FROM branches WHERE line_id = ${source.line_id} ORDER BY position`;
  const firstLive = line.findIndex((branch) => branch.ended_at === null);
  const branches = firstLive < 0 ? line : line.slice(0, firstLive);
  if (branches.length === 0) return made;

  const newId = (id: unknown): unknown => (id === null ? null : hashOf(`${copy.runId}${id}`).slice(0, 16));
  function* insert(table: string, { position: _, ...row }: Row, changes: Row): Tx<void> {
    for (const column of Object.keys(row)) if (ID_COLUMN.test(column)) row[column] = newId(row[column]);
    const entries = Object.entries({ ...row, ...changes });
    const [columns, marks] = [entries.map(([column]) => column), entries.map(() => "?")];
    const text = `INSERT INTO ${table} (${columns.join(", ")}) VALUES (${marks.join(", ")})`;
    yield { text, values: entries.map(([, value]) => value), reads: false };
  }

  const [run_id, name] = [copy.runId, copy.id];
  yield* insert("runs", (yield* one<Row>`SELECT * FROM runs WHERE id = ${source.run_id}`) as Row, { id: run_id, name });
  yield sql`{share_blobs}`;
  yield sql`
    INSERT INTO holds (run_id, hash, held_at)
    SELECT CAST(${run_id} AS TEXT), hash, {now} FROM holds WHERE run_id = ${source.run_id}`;
  let seq = 0;
  for (const branch of branches) {
    yield* insert("branches", branch, { run_id, name, ...(branch === branches.at(-1) && { successor_id: null }) });
    const renumbered = new Map<unknown, number>();
    for (const event of yield* all<Row>`SELECT * FROM events WHERE branch_id = ${branch.id} ORDER BY seq`) {
      renumbered.set(event.seq, ++seq);
      yield* insert("events", event, { run_id, seq });
    }
    for (const checkpoint of yield* all<Row>`SELECT * FROM checkpoints WHERE branch_id = ${branch.id}`)
      yield* insert("checkpoints", checkpoint, { run_id, seq: renumbered.get(checkpoint.seq) });
    for (const edits of yield* all<Row>`SELECT * FROM pending_edits WHERE branch_id = ${branch.id} ORDER BY position`)
      yield* insert("pending_edits", edits, {});
    for (const turn of yield* all<Row>`SELECT * FROM turns WHERE branch_id = ${branch.id}`)
      yield* insert("turns", turn, { thread_id: copy.id, fields: null });
  }
  yield sql`UPDATE threads SET config = ${source.config} WHERE id = ${copy.id}`;
  return yield* lockThread(made);
}
