import { all, list, one, sql, type Tx } from "../sql.ts";
import { expireChunks } from "./chunks.ts";
import { runNamed } from "./resolve.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
const BLOBS_PER_SWEEP = 2_000;

export interface EndedRun {
  id: string;
  name: string;
  is_thread: number;
}

/** Runs in which every branch, forks included, ended at least `ageMs` ago. */
export function* endedRuns(ageMs: number): Tx<EndedRun[]> {
  return yield* all<EndedRun>`
    SELECT id, name, is_thread FROM runs r WHERE NOT EXISTS (
      SELECT 1 FROM branches WHERE run_id = r.id AND (ended_at IS NULL OR ended_at > {now} - ${Math.round(ageMs)}))
    ORDER BY position`;
}

/** Deleting takes a name or a whole id, never the start of one. */
export function* runCalledExactly(reference: string): Tx<string | undefined> {
  return (
    (yield* runNamed(reference)) ??
    (yield* one<{ id: string }>`SELECT id FROM runs WHERE id = ${reference.replaceAll("\0", " ")}`)
  )?.id;
}

/** Removes a run unless a fork, resume or turn has brought it back to life, or made it younger, since it was listed. */
export function* removeRun(runId: string, ageMs = 0): Tx<boolean> {
  yield sql`SELECT id FROM runs WHERE id = ${runId} {lock_for_delete}`;
  const kept = yield* one`
    SELECT id FROM branches WHERE run_id = ${runId} AND (ended_at IS NULL OR ended_at > {now} - ${Math.round(ageMs)}) LIMIT 1`;
  if (kept) return false;
  yield sql`DELETE FROM checkpoints WHERE branch_id IN (SELECT id FROM branches WHERE run_id = ${runId})`;
  yield sql`DELETE FROM pending_edits WHERE branch_id IN (SELECT id FROM branches WHERE run_id = ${runId})`;
  yield sql`DELETE FROM children WHERE scope IN (SELECT scope FROM branches WHERE run_id = ${runId})`;
  yield sql`DELETE FROM answers WHERE scope IN (SELECT scope FROM branches WHERE run_id = ${runId})`;
  yield sql`DELETE FROM chunks WHERE branch_id IN (SELECT id FROM branches WHERE run_id = ${runId})`;
  yield sql`DELETE FROM turns WHERE branch_id IN (SELECT id FROM branches WHERE run_id = ${runId})`;
  yield sql`DELETE FROM thread_labels WHERE thread_id IN (SELECT id FROM threads WHERE run_id = ${runId})`;
  yield sql`DELETE FROM threads WHERE run_id = ${runId}`;
  yield sql`DELETE FROM reservations WHERE run_id = ${runId}`;
  yield sql`DELETE FROM events WHERE run_id = ${runId}`;
  yield sql`DELETE FROM holds WHERE run_id = ${runId}`;
  yield sql`DELETE FROM branches WHERE run_id = ${runId}`;
  yield sql`DELETE FROM runs WHERE id = ${runId}`;
  yield sql`INSERT INTO pruned_runs (id, pruned_at) VALUES (${runId}, {now}) ON CONFLICT DO NOTHING`;
  return true;
}

/** Forgets old stream chunks, drafts that never became runs, workers not seen for a day, and the ids of runs pruned a day ago. */
export function* removeAbandoned(): Tx<void> {
  yield* expireChunks();
  yield sql`DELETE FROM pruned_runs WHERE pruned_at < {now} - ${DAY_MS}`;
  yield sql`DELETE FROM workers WHERE seen_at < {now} - ${DAY_MS}`;
  yield sql`
    DELETE FROM holds WHERE run_id IN (
      SELECT h.run_id FROM holds h WHERE NOT EXISTS (SELECT 1 FROM runs r WHERE r.id = h.run_id)
      GROUP BY h.run_id HAVING max(h.held_at) < {now} - ${DAY_MS})`;
}

/** The next few blobs after a hash that no run holds. Finding them takes no lock. */
export function* unheldBlobs(after: string): Tx<string[]> {
  const rows = yield* all<{ hash: string }>`
    SELECT hash FROM blobs b WHERE hash > ${after} AND NOT EXISTS (SELECT 1 FROM holds h WHERE h.hash = b.hash)
    ORDER BY hash LIMIT ${BLOBS_PER_SWEEP}`;
  return rows.map((row) => row.hash);
}

/** Gives the size of each blob that was removed. One that a commit has reused meanwhile stays. */
export function* sweepBlobs(hashes: readonly string[]): Tx<number[]> {
  yield sql`{own_blobs}`;
  const rows = yield* all<{ size: number }>`
    DELETE FROM blobs WHERE hash IN (SELECT value FROM json_each(${list(hashes)}))
      AND NOT EXISTS (SELECT 1 FROM holds h WHERE h.hash = blobs.hash)
    RETURNING length(bytes) AS size`;
  return rows.map((row) => row.size);
}
