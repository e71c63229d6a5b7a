// Stream chunks on their way from a worker to readers in other processes. They lie beside the event log, take no lock,
// and expire.
import type { Status } from "../records.ts";
import { all, list, sql, type Tx } from "../sql.ts";
import type { Lease } from "./commit.ts";

/** How long after its branch has stopped a stream can still be read. */
export const CHUNKS_LAST_MS = 10 * 60_000;
const BATCHES_PER_READ = 32;
const BYTES_PER_READ = 256 * 1024;

/** A chunk's position is its claim's fence times this, plus its number in that claim. */
export const POSITIONS_PER_CLAIM = 1_000_000_000;

export interface ChunkBatch {
  lease: Lease;
  /** That of the last line. */
  position: number;
  /** A chunk each. None is empty or holds a line break. */
  lines: string[];
}

/** A batch of a lease that has been lost is dropped. One that slips past a takeover sorts before the new claim's. */
export function* appendChunks(batches: readonly ChunkBatch[]): Tx<void> {
  for (const { lease, position, lines } of batches) {
    const text = `${position}\n${lines.join("\n")}`;
    yield sql`
      INSERT INTO chunks (branch_id, position, size, lines, at)
      SELECT id, CAST(${position} AS BIGINT), CAST(${text.length} AS BIGINT), CAST(${text} AS TEXT), {now}
      FROM branches WHERE id = ${lease.branchId} AND fence = ${lease.fence}
      ON CONFLICT DO NOTHING`;
  }
}

export function* expireChunks(): Tx<void> {
  yield sql`
    DELETE FROM chunks WHERE at < {now} - ${CHUNKS_LAST_MS} AND NOT EXISTS (
      SELECT 1 FROM branches b WHERE b.id = chunks.branch_id
        AND (b.status IN ('created', 'running') OR b.ended_at > {now} - ${CHUNKS_LAST_MS}))`;
}

export interface ChunkCursor {
  branchId: string;
  after: number;
}

export interface ChunkPage {
  /** Null if the branch is gone. It is of the same moment as the lines, and a worker stores those before it stops. */
  status: Status | null;
  lines: { position: number; line: string }[];
}

const keyOf = ({ branchId, after }: ChunkCursor): string => `${branchId}${after}`;

function linesOf(batches: string | null, after: number): ChunkPage["lines"] {
  return (batches?.split("\n\n") ?? [])
    .flatMap((batch) => {
      const [last, ...lines] = batch.split("\n");
      return lines.map((line, index) => ({ position: Number(last) - (lines.length - 1 - index), line }));
    })
    .filter(({ position }) => position > after)
    .sort((a, b) => a.position - b.position);
}

/** The next page for each cursor, in one statement however many readers there are. */
export function* readChunks(cursors: readonly ChunkCursor[]): Tx<ChunkPage[]> {
  const rows = yield* all<{ cursor_key: string; status: Status | null; batches: string | null }>`
    SELECT j.value AS cursor_key,
      (SELECT status FROM branches WHERE id = substr(j.value, 1, 16)) AS status,
      (SELECT string_agg(lines, CAST(${"\n\n"} AS TEXT)) FROM chunks
        WHERE branch_id = substr(j.value, 1, 16) AND position > CAST(substr(j.value, 17) AS BIGINT) AND position <= (
          SELECT max(position) FROM (
            SELECT position, sum(size) OVER (ORDER BY position) - size AS bytes_before FROM (
              SELECT position, size FROM chunks
              WHERE branch_id = substr(j.value, 1, 16) AND position > CAST(substr(j.value, 17) AS BIGINT)
              ORDER BY position LIMIT ${BATCHES_PER_READ}) upcoming
          ) measured WHERE bytes_before < ${BYTES_PER_READ})) AS batches
    FROM json_each(${list(new Set(cursors.map(keyOf)))}) j`;
  const byKey = new Map(rows.map((row) => [row.cursor_key, row]));
  return cursors.map((cursor) => {
    const row = byKey.get(keyOf(cursor));
    return { status: row?.status ?? null, lines: linesOf(row?.batches ?? null, cursor.after) };
  });
}
