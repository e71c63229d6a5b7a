// A turn is what the Agent Server's API calls a run: one branch of its thread's line, queued behind the others.
import { InputError } from "../../base/errors.ts";
import type { Status } from "../records.ts";
import { all, list, one, sql, type Tx } from "../sql.ts";
import { type BlobRow, writeBlobs } from "./blobs.ts";
import { cancel } from "./control.ts";
import { type Definition, insertBranch, type NewBranch, successorOf } from "./create.ts";
import { startNextTurn } from "./lifecycle.ts";
import { branchRow, lockRun, tipOf } from "./rows.ts";
import { startRun } from "./start.ts";
import { changeThread, type Labelled, lockThread, type ThreadRow } from "./threads.ts";

export type MultitaskStrategy = "reject" | "enqueue" | "interrupt" | "rollback";

export interface TurnRow {
  id: string;
  thread_id: string;
  branch_id: string;
  run_id: string;
  /** JSON: what the API says of it besides. */
  fields: string;
  /** These are the branch's. */
  status: Status;
  input: string;
  created_at: number;
  ended_at: number | null;
}

export interface NewTurn {
  id: string;
  branchId: string;
  /** Null for an update of the state, which is not listed. */
  fields: string | null;
  definition: Definition;
  blobs: readonly BlobRow[];
  /** The app's code, which the database nearly always has already. */
  code: readonly BlobRow[];
  strategy: MultitaskStrategy;
  /** An earlier checkpoint to start from. */
  base: NewBranch["base"];
  /** It has no input, and carries on with the tasks that the last turn had finished. */
  carriesOn: boolean;
  /** What becomes of the thread's metadata and config. */
  metadata(before: string): Labelled;
  config: string | undefined;
}

function* holdCode(runId: string, code: readonly BlobRow[]): Tx<void> {
  const hashes = list(code.map(({ hash }) => hash));
  yield sql`{share_blobs}`;
  const stored = yield* all<{ hash: string }>`
    SELECT hash FROM blobs WHERE hash IN (SELECT value FROM json_each(${hashes}))`;
  const known = new Set(stored.map(({ hash }) => hash));
  yield* writeBlobs(
    runId,
    code.filter(({ hash }) => !known.has(hash)),
  );
  yield sql`
    INSERT INTO holds (run_id, hash, held_at)
    SELECT CAST(${runId} AS TEXT), value, {now} FROM json_each(${hashes}) WHERE true ON CONFLICT DO NOTHING`;
}

function* stop(runId: string, branchId: string, discard: boolean): Tx<void> {
  // A branch that `resume` or a command added to the thread has no row yet.
  if (discard) {
    yield sql`
      INSERT INTO turns (id, thread_id, branch_id, discarded)
      SELECT CAST(${branchId} AS TEXT), id, CAST(${branchId} AS TEXT), 1 FROM threads WHERE run_id = ${runId}
      ON CONFLICT (branch_id) DO UPDATE SET discarded = 1, fields = NULL`;
  }
  yield* cancel(runId, branchId, false);
}

function* queueBehind(thread: ThreadRow, lineId: string, turn: NewTurn): Tx<void> {
  const run = yield* lockRun(thread.run_id);
  // Newest first, so that none starts as the one before it ends.
  const live = yield* all<{ id: string }>`
    SELECT id FROM branches WHERE line_id = ${lineId} AND ended_at IS NULL ORDER BY position DESC`;
  if (live.length > 0 && turn.strategy === "reject") {
    throw new InputError(
      "thread_busy",
      "Thread is already running a task. Wait for it to finish or choose a different multitask strategy.",
    );
  }
  if (turn.strategy !== "enqueue") for (const { id } of live) yield* stop(run.id, id, turn.strategy === "rollback");
  const [last, id] = [yield* tipOf(lineId), turn.branchId];
  yield* writeBlobs(run.id, turn.blobs);
  yield* insertBranch(run, { ...successorOf(last, id), ...turn.definition, scope: id, base: turn.base });
  yield* startNextTurn(run, lineId);
  if (!turn.carriesOn || last.ended_at === null || (yield* branchRow(id)).head_id !== last.head_id) return;
  yield sql`
    UPDATE pending_edits SET branch_id = ${id} WHERE branch_id = ${last.id}
      AND NOT EXISTS (SELECT 1 FROM turns t WHERE t.branch_id = ${last.id} AND t.discarded = 1)`;
}

export function* queueServedTurn(seen: ThreadRow, turn: NewTurn): Tx<void> {
  const thread = yield* lockThread(seen);
  if (yield* one`SELECT id FROM turns WHERE id = ${turn.id}`) return;
  const { branchId, definition, blobs } = turn;
  if (thread.line_id !== null) yield* queueBehind(thread, thread.line_id, turn);
  else yield* startRun({ id: thread.run_id, name: thread.id, rootId: branchId, root: definition, blobs, thread: true });
  yield* holdCode(thread.run_id, turn.code);
  yield sql`
    INSERT INTO turns (id, thread_id, branch_id, discarded, fields)
    VALUES (${turn.id}, ${thread.id}, ${branchId}, 0, ${turn.fields})`;
  yield* changeThread(thread, turn.metadata, turn.config);
}

/** One that has ended stays as it is. With `discard`, the thread forgets the turn and its checkpoints. */
export function* cancelTurn({ run_id, branch_id }: TurnRow, discard: boolean): Tx<void> {
  yield* lockRun(run_id);
  if ((yield* branchRow(branch_id)).ended_at === null) yield* stop(run_id, branch_id, discard);
}

/** Takes a turn off its thread's list. Its checkpoints stay in the history. */
export function* hideTurn(branchId: string): Tx<void> {
  yield sql`UPDATE turns SET fields = NULL WHERE branch_id = ${branchId}`;
}

/** The thread's state, status and history are then as if the turn had never been. */
export function* discardTurn(branchId: string): Tx<void> {
  yield sql`UPDATE turns SET discarded = 1 WHERE branch_id = ${branchId}`;
}

export function* readTurn(id: string): Tx<TurnRow | undefined> {
  return yield* one<TurnRow>`
    SELECT t.id, t.thread_id, t.branch_id, t.fields, b.run_id, b.status, b.input, b.created_at, b.ended_at
    FROM turns t JOIN branches b ON b.id = t.branch_id WHERE t.id = ${id} AND t.fields IS NOT NULL`;
}

/** Newest first. */
export function* listTurns(
  threadId: string,
  statuses: readonly Status[],
  limit: number,
  offset: number,
): Tx<TurnRow[]> {
  return yield* all<TurnRow>`
    SELECT t.id, t.thread_id, t.branch_id, t.fields, b.run_id, b.status, b.input, b.created_at, b.ended_at
    FROM turns t JOIN branches b ON b.id = t.branch_id
    WHERE t.thread_id = ${threadId} AND t.fields IS NOT NULL AND b.status IN (SELECT value FROM json_each(${list(statuses)}))
    ORDER BY b.position DESC LIMIT ${limit} OFFSET ${offset}`;
}
