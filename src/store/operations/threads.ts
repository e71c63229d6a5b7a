// The threads of a served LangGraph app. A thread is the main line of a run, which its first turn makes; this table adds
// what the Agent Server's API knows of it besides.
import { InputError } from "../../base/errors.ts";
import { all, list, one, type Statement, sql, type Tx } from "../sql.ts";
import { CHUNKS_LAST_MS } from "./chunks.ts";
import { end } from "./lifecycle.ts";
import { removeRun, sweepBlobs } from "./prune.ts";
import { type BranchRow, lockRun } from "./rows.ts";

export type ThreadStatus = "idle" | "busy" | "interrupted" | "error";

export interface ThreadRow {
  id: string;
  run_id: string;
  /** Null until the first turn. */
  line_id: string | null;
  /** Made for one stateless run: never listed, and removed once its stream has expired. */
  temporary: number;
  /** JSON. */
  metadata: string;
  config: string;
  status: ThreadStatus;
  created_at: number;
  updated_at: number;
}

/** A thread's metadata, and the labels by which a search finds it. */
export interface Labelled {
  metadata: string;
  labels: readonly string[];
}

const THREADS_WITH_STATUS = `
  SELECT h.*, r.main_line AS line_id, CASE
    WHEN EXISTS (SELECT 1 FROM branches WHERE line_id = r.main_line AND ended_at IS NULL) THEN 'busy'
    ELSE coalesce((
      SELECT CASE WHEN b.status = 'failed' THEN 'error'
        WHEN b.status = 'completed' AND c.next <> '[]' THEN 'interrupted' ELSE 'idle' END
      FROM branches b LEFT JOIN checkpoints c ON c.id = b.head_id
      WHERE b.line_id = r.main_line AND NOT EXISTS (SELECT 1 FROM turns t WHERE t.branch_id = b.id AND t.discarded = 1)
      ORDER BY b.position DESC LIMIT 1), 'idle') END AS status
  FROM threads h LEFT JOIN runs r ON r.id = h.run_id`.replace(/\s+/g, " ");

const select = (columns: string, rest: string, values: unknown[]): Statement => ({
  text: `SELECT ${columns} FROM (${THREADS_WITH_STATUS}) found ${rest}`,
  values,
  reads: true,
});

export function* readThread(id: string): Tx<ThreadRow | undefined> {
  return (yield select("*", "WHERE id = ?", [id]))[0] as ThreadRow | undefined;
}

export const unknownThread = (id: string): InputError =>
  new InputError("unknown_thread", `Thread with ID ${id} not found`);

/** Orders the writes to a thread. One that was deleted and made again since the caller saw it is another thread. */
export function* lockThread({ id, run_id }: Pick<ThreadRow, "id" | "run_id">): Tx<ThreadRow> {
  yield sql`SELECT id FROM threads WHERE id = ${id} {lock}`;
  const thread = yield* readThread(id);
  if (thread?.run_id !== run_id) throw unknownThread(id);
  return thread;
}

function* addLabels(id: string, labels: readonly string[]): Tx<void> {
  yield sql`INSERT INTO thread_labels (label, thread_id) SELECT value, CAST(${id} AS TEXT) FROM json_each(${list(labels)})`;
}

export interface NewThread extends Labelled {
  id: string;
  runId: string;
  temporary: boolean;
}

/** Gives the thread of that id, which is an earlier one if its `run_id` differs. */
export function* createThread({ id, runId, temporary, metadata, labels }: NewThread): Tx<ThreadRow> {
  const made = yield* one`
    INSERT INTO threads (id, run_id, temporary, metadata, config, created_at, updated_at)
    VALUES (${id}, ${runId}, ${Number(temporary)}, ${metadata}, '{}', {now}, {now}) ON CONFLICT DO NOTHING RETURNING id`;
  if (made) yield* addLabels(id, labels);
  const thread = yield* readThread(id);
  if (!thread) throw unknownThread(id);
  return thread;
}

/** `change` is given the metadata as it is under the lock, so that two changes at once both count. */
export function* changeThread(seen: ThreadRow, change: (metadata: string) => Labelled, config?: string): Tx<ThreadRow> {
  const thread = yield* lockThread(seen);
  const { metadata, labels } = change(thread.metadata);
  yield sql`
    UPDATE threads SET metadata = ${metadata}, config = ${config ?? thread.config}, updated_at = {now}
    WHERE id = ${thread.id}`;
  if (metadata !== thread.metadata) {
    yield sql`DELETE FROM thread_labels WHERE thread_id = ${thread.id}`;
    yield* addLabels(thread.id, labels);
  }
  return (yield* readThread(thread.id)) as ThreadRow;
}

export interface ThreadQuery {
  /** A thread must have all of them. */
  labels: readonly string[];
  ids?: readonly string[];
  status?: ThreadStatus;
}

export interface ThreadOrder {
  by: "id" | "status" | "created_at" | "updated_at";
  direction: "asc" | "desc";
}

function conditionsOf({ labels, ids, status }: ThreadQuery): [where: string, values: unknown[]] {
  const wanted = new Set(labels);
  const conditions: [string, unknown[]][] = [["temporary = 0", []]];
  if (wanted.size > 0) {
    const labelled = "SELECT thread_id FROM thread_labels WHERE label IN (SELECT value FROM json_each(?))";
    conditions.push([`id IN (${labelled} GROUP BY thread_id HAVING count(*) = ?)`, [list(wanted), wanted.size]]);
  }
  if (ids) conditions.push(["id IN (SELECT value FROM json_each(?))", [list(ids)]]);
  if (status) conditions.push(["status = ?", [status]]);
  return [`WHERE ${conditions.map(([text]) => text).join(" AND ")}`, conditions.flatMap(([, values]) => values)];
}

export function* findThreads(query: ThreadQuery, order: ThreadOrder, limit: number, offset: number): Tx<ThreadRow[]> {
  const [where, values] = conditionsOf(query);
  const rest = `${where} ORDER BY ${order.by} ${order.direction}, id ${order.direction} LIMIT ? OFFSET ?`;
  return (yield select("*", rest, [...values, limit, offset])) as unknown as ThreadRow[];
}

export function* countThreads(query: ThreadQuery): Tx<number> {
  return (yield select("count(*) AS total", ...conditionsOf(query)))[0]?.total as number;
}

/** The runs of the threads that wait for an answer. */
export function* interruptedRuns(): Tx<string[]> {
  return (yield select("run_id", "WHERE status = 'interrupted'", [])).map(({ run_id }) => run_id as string);
}

/** Cancels what is under way, and removes the thread with its run and with the blobs that no other run holds. */
export function* deleteThread({ id, run_id }: ThreadRow): Tx<void> {
  yield sql`SELECT id FROM threads WHERE id = ${id} {lock_for_delete}`;
  yield sql`DELETE FROM thread_labels WHERE thread_id IN (SELECT id FROM threads WHERE run_id = ${run_id})`;
  yield sql`DELETE FROM threads WHERE run_id = ${run_id}`;
  if (!(yield* one`SELECT id FROM runs WHERE id = ${run_id}`)) return;
  const run = yield* lockRun(run_id);
  const nextLive = (): Tx<BranchRow | undefined> =>
    one`SELECT * FROM branches WHERE run_id = ${run_id} AND ended_at IS NULL ORDER BY position DESC LIMIT 1`;
  for (let live = yield* nextLive(); live; live = yield* nextLive()) yield* end(run, live, { status: "cancelled" });
  const held = yield* all<{ hash: string }>`SELECT hash FROM holds WHERE run_id = ${run_id}`;
  yield* removeRun(run_id);
  yield* sweepBlobs(held.map(({ hash }) => hash));
}

export function* expiredThreads(limit: number): Tx<ThreadRow[]> {
  const rest =
    "WHERE temporary = 1 AND created_at < {now} - ? AND NOT EXISTS (SELECT 1 FROM branches b " +
    "WHERE b.run_id = found.run_id AND (b.ended_at IS NULL OR b.ended_at > {now} - ?)) LIMIT ?";
  return (yield select("*", rest, [CHUNKS_LAST_MS, CHUNKS_LAST_MS, limit])) as unknown as ThreadRow[];
}

/** The turns that are queued or running, for a server that finds no worker alive. */
export function* liveTurns(): Tx<{ runId: string; branchId: string }[]> {
  const rows = yield* all<{ run_id: string; id: string }>`
    SELECT run_id, id FROM (
      SELECT run_id, id FROM branches WHERE queue_rank IS NOT NULL
      UNION ALL SELECT run_id, id FROM branches WHERE status = 'running'
      UNION ALL SELECT run_id, id FROM branches WHERE wake_at IS NOT NULL
    ) live WHERE run_id IN (SELECT run_id FROM threads)`;
  return rows.map((row) => ({ runId: row.run_id, branchId: row.id }));
}
