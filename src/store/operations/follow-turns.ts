// For a reader that follows a whole thread, from one turn to the next.
import { all, list, one, type Tx } from "../sql.ts";

export interface FollowedTurn {
  id: string;
  branch_id: string;
  position: number;
  /** Its place in the thread, from 1. */
  number: number;
  created_at: number;
}

/** The listed turn behind the one at `after`. Without that, the one at the front of the queue, or else the newest. */
export function* turnToFollow(lineId: string, after?: number): Tx<FollowedTurn | undefined> {
  const start =
    after === undefined
      ? yield* one<{ position: number | null }>`
          SELECT coalesce(min(CASE WHEN b.ended_at IS NULL THEN b.position END), max(b.position)) AS position
          FROM branches b JOIN turns t ON t.branch_id = b.id WHERE b.line_id = ${lineId} AND t.fields IS NOT NULL`
      : { position: after + 1 };
  return yield* one<FollowedTurn>`
    SELECT found.*, (SELECT count(*) FROM branches WHERE line_id = ${lineId} AND position <= found.position) AS number
    FROM (
      SELECT t.id, t.branch_id, b.position, b.created_at FROM branches b JOIN turns t ON t.branch_id = b.id
      WHERE b.line_id = ${lineId} AND b.position >= ${start?.position ?? 0} AND t.fields IS NOT NULL
      ORDER BY b.position LIMIT 1) found`;
}

/** How many branches the thread has up to this one. */
export function* turnNumber(branchId: string): Tx<number> {
  const row = yield* one<{ number: number }>`
    SELECT count(*) AS number FROM branches b JOIN branches own ON own.id = ${branchId}
    WHERE b.line_id = own.line_id AND b.position <= own.position`;
  return row?.number ?? 0;
}

/** For each of these threads that exists, a mark that changes when it gets a turn. */
export function* threadMarks(ids: Iterable<string>): Tx<Map<string, string>> {
  const rows = yield* all<{ id: string; run_id: string; newest: number | null }>`
    SELECT h.id, h.run_id, (SELECT max(position) FROM branches WHERE line_id = r.main_line) AS newest
    FROM threads h LEFT JOIN runs r ON r.id = h.run_id WHERE h.id IN (SELECT value FROM json_each(${list(ids)}))`;
  return new Map(rows.map(({ id, run_id, newest }) => [id, `${run_id} ${newest}`]));
}
