import type { Event } from "../records.ts";
import { all, list, one, type Tx, UNBOUNDED } from "../sql.ts";
import { readValues } from "../values/pack.ts";
import type { BranchRow } from "./rows.ts";

export interface EventQuery {
  after?: number;
  limit?: number;
  /** Only the newest this many, still oldest first. */
  last?: number;
  types?: readonly string[];
  /** Only the events that this branch wrote. */
  branchId?: string;
}

interface EventRow {
  seq: number;
  branch_id: string;
  checkpoint_id: string | null;
  type: string;
  data: string;
  created_at: number;
}

function* toEvents(runId: string, rows: readonly EventRow[]): Tx<Event[]> {
  const data = yield* readValues(
    runId,
    rows.map((row) => row.data),
  );
  return rows.map(({ seq, branch_id, checkpoint_id, type, created_at }, index) => ({
    seq,
    branchId: branch_id,
    checkpointId: checkpoint_id,
    type,
    data: data[index],
    at: created_at,
  }));
}

export function* listEvents(runId: string, { after = 0, limit, last, types, branchId }: EventQuery): Tx<Event[]> {
  const typeFilter = "(? = 'any' OR type IN (SELECT value FROM json_each(?)))";
  const rows = (yield {
    text:
      `SELECT seq, branch_id, checkpoint_id, type, data, created_at FROM events WHERE ${branchId ? "branch_id" : "run_id"} = ? ` +
      `AND seq > ? AND ${typeFilter} ORDER BY seq ${last === undefined ? "ASC" : "DESC"} LIMIT ?`,
    values: [branchId || runId, after, types ? "some" : "any", list(types ?? []), last ?? limit ?? UNBOUNDED],
    reads: true,
  }) as unknown as EventRow[];
  return yield* toEvents(runId, last === undefined ? rows : rows.reverse().slice(0, limit));
}

/** A branch's events, after those that led up to the checkpoint that it started from. */
export function* listHistory(branch: BranchRow, types: readonly string[] | undefined): Tx<Event[]> {
  // A branch that cannot be forked starts again whole at each claim, so only its last attempt counts.
  const restart = branch.forkable
    ? undefined
    : yield* one<{ seq: number }>`
      SELECT seq FROM events WHERE branch_id = ${branch.id} AND type = 'claimed' ORDER BY seq DESC LIMIT 1`;
  const rows = yield* all<EventRow>`
    WITH RECURSIVE lineage(branch_id, last_seq) AS (
      SELECT id, CAST(${UNBOUNDED} AS BIGINT) FROM branches WHERE id = ${branch.id}
      UNION ALL
      SELECT c.branch_id, c.seq FROM lineage l JOIN branches b ON b.id = l.branch_id JOIN checkpoints c ON c.id = b.base_id)
    SELECT e.seq, e.branch_id, e.checkpoint_id, e.type, e.data, e.created_at
    FROM lineage l JOIN events e ON e.branch_id = l.branch_id AND e.seq <= l.last_seq
    WHERE e.seq >= ${restart?.seq ?? 0}
      AND (${types ? "some" : "any"} = 'any' OR e.type IN (SELECT value FROM json_each(${list(types ?? [])})))
    ORDER BY e.seq`;
  return yield* toEvents(branch.run_id, rows);
}
