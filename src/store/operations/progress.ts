import { isEnded, needsPerson } from "../records.ts";
import { all, list, type Tx } from "../sql.ts";
import { firstLive } from "./lifecycle.ts";
import { type BranchRow, branchRow } from "./rows.ts";

export interface Holdup {
  branch: BranchRow;
  /** Whether workers alone can still move it on. */
  moving: boolean;
  /** Itself, children that it waits for or an earlier turn, where they wait for a person. */
  blockers: BranchRow[];
}

const waitsForPerson = (branch: BranchRow): boolean => branch.wait_reason !== null && needsPerson(branch.wait_reason);

export function* heldUpBy(branchId: string): Tx<Holdup> {
  const branch = yield* branchRow(branchId);
  if (isEnded(branch.status)) return { branch, moving: false, blockers: [] };
  const isQueuedTurn = branch.status === "created" && branch.queue_rank === null;
  const front = (isQueuedTurn && (yield* firstLive(branch.line_id))) || branch;
  if (front.status !== "waiting") return { branch, moving: true, blockers: [] };
  // One statement, so that it sees one moment.
  const involved = yield* all<BranchRow>`
    WITH RECURSIVE awaited(id, status) AS (
      SELECT id, status FROM branches WHERE id = ${front.id}
      UNION
      SELECT b.id, b.status FROM awaited a JOIN waits w ON w.branch_id = a.id
        JOIN branches b ON b.line_id = w.line_id AND b.ended_at IS NULL)
    SELECT * FROM branches WHERE id IN (
      SELECT id FROM awaited WHERE status = 'waiting' UNION SELECT min(id) FROM awaited WHERE status <> 'waiting')
    ORDER BY position`;
  const moving = involved.some((row) => row.status !== "waiting" || (row.wake_at !== null && !waitsForPerson(row)));
  return { branch, moving, blockers: involved.filter(waitsForPerson) };
}

/** Those of the branches that workers alone can still move on. */
export function* movingBranches(ids: readonly string[]): Tx<string[]> {
  const live = yield* all<Pick<BranchRow, "id" | "status" | "queue_rank">>`
    SELECT id, status, queue_rank FROM branches WHERE id IN (SELECT value FROM json_each(${list(ids)})) AND ended_at IS NULL`;
  const moving: string[] = [];
  for (const { id, status, queue_rank } of live) {
    if (status === "running" || queue_rank !== null || (yield* heldUpBy(id)).moving) moving.push(id);
  }
  return moving;
}
