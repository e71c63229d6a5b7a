import { withoutSecrets } from "../../base/secrets.ts";
import type { Status } from "../records.ts";
import { all, notify, one, sql, type Tx } from "../sql.ts";
import { seal } from "../values/seal.ts";
import { type BranchRow, branchRow, failureText, type LockedRun } from "./rows.ts";

const NEXT: Record<Status, readonly Status[]> = {
  created: ["running", "cancelled"],
  running: ["running", "created", "waiting", "completed", "failed", "cancelled"],
  waiting: ["created", "cancelled"],
  completed: [],
  failed: [],
  cancelled: [],
};

export type Movable = Pick<BranchRow, "id" | "head_id" | "line_id" | "status" | "kind" | "successor_id">;

export function assertMove(from: Status, to: Status): void {
  if (!NEXT[from].includes(to)) throw new Error(`A ${from} branch cannot become ${to}.`);
}

/**
 * Makes a branch claimable. It goes behind its own run's queue but only just behind the front of the whole queue, so
 * runs take turns however many branches each has waiting.
 */
export function* enqueue(run: LockedRun, branchId: string): Tx<void> {
  yield sql`
    UPDATE branches SET status = 'created', owner = NULL, owner_process = NULL, lease_expires_at = NULL,
      wait_reason = NULL, wake_at = NULL,
      queue_rank = 1 + coalesce(
        (SELECT max(queue_rank) FROM branches WHERE run_id = ${run.id} AND queue_rank IS NOT NULL),
        (SELECT min(queue_rank) FROM branches WHERE queue_rank IS NOT NULL),
        0)
    WHERE id = ${branchId}`;
  yield notify(run.id);
}

export function* wake(run: LockedRun, branch: Movable, cause: string): Tx<void> {
  assertMove(branch.status, "created");
  yield sql`DELETE FROM waits WHERE branch_id = ${branch.id}`;
  yield* enqueue(run, branch.id);
  yield run.record(branch, "woken", { cause });
}

export function* release(run: LockedRun, branch: Movable, cause: string): Tx<void> {
  assertMove(branch.status, "created");
  yield* enqueue(run, branch.id);
  yield run.record(branch, "released", { cause });
}

export type Ending =
  | { status: "completed" /** Packed. */; result: string }
  | { status: "failed"; error: string; code?: string }
  | { status: "cancelled" };

export function* end(run: LockedRun, branch: Movable, ending: Ending): Tx<void> {
  assertMove(branch.status, ending.status);
  const result = ending.status === "completed" ? seal(ending.result) : null;
  const error = ending.status === "failed" ? withoutSecrets(ending.error) : undefined;
  const failure = ending.status === "failed" ? failureText({ ...ending, error: error as string }) : null;
  yield sql`
    UPDATE branches SET status = ${ending.status}, fence = fence + ${ending.status === "cancelled" ? 1 : 0},
      result = ${result}, error = ${failure && seal(failure)}, ended_at = ${run.now},
      queue_rank = NULL, owner = NULL, owner_process = NULL, lease_expires_at = NULL,
      wait_reason = NULL, requests = NULL, wake_at = NULL
    WHERE id = ${branch.id}`;
  if (branch.status === "waiting") yield sql`DELETE FROM waits WHERE branch_id = ${branch.id}`;
  yield run.record(branch, ending.status, { error });
  yield notify(run.id);
  if (branch.successor_id !== null) yield* startNextTurn(run, branch.line_id);
  else if (branch.kind === "child" || branch.kind === "successor") yield* wakeParents(run, branch.line_id);
}

function* wakeParents(run: LockedRun, lineId: string): Tx<void> {
  const waits = yield* all<{ branch_id: string; group_index: number }>`
    SELECT branch_id, group_index FROM waits WHERE line_id = ${lineId} ORDER BY branch_id, group_index`;
  if (waits.length > 0) yield sql`DELETE FROM waits WHERE line_id = ${lineId}`;
  for (const { branch_id, group_index } of waits) {
    if (yield* one`SELECT line_id FROM waits WHERE branch_id = ${branch_id} AND group_index = ${group_index} LIMIT 1`) {
      continue;
    }
    const parent = yield* branchRow(branch_id);
    if (parent.status === "waiting") yield* wake(run, parent, "children");
  }
}

/** The branch of a line that must end before any later turn can start. */
export function* firstLive(lineId: string): Tx<BranchRow | undefined> {
  return yield* one<BranchRow>`
    SELECT * FROM branches WHERE line_id = ${lineId} AND ended_at IS NULL ORDER BY position LIMIT 1`;
}

/** Where the turns before `position` left their line. A served turn counts if it made a checkpoint and was not discarded. */
export function* lastHead(lineId: string, position: number): Tx<Pick<BranchRow, "head_id" | "head_step"> | undefined> {
  return yield* one<Pick<BranchRow, "head_id" | "head_step">>`
    SELECT head_id, head_step FROM branches b
    WHERE line_id = ${lineId} AND position < ${position} AND head_id IS NOT NULL AND NOT EXISTS (
      SELECT 1 FROM turns t WHERE t.branch_id = b.id AND (t.discarded = 1 OR b.head_id = b.base_id))
    ORDER BY position DESC LIMIT 1`;
}

/** Lets the oldest queued turn begin, from the last checkpoint of the turns before it unless it names its own. */
export function* startNextTurn(run: LockedRun, lineId: string): Tx<void> {
  const turn = yield* firstLive(lineId);
  if (turn?.status !== "created" || turn.queue_rank !== null) return;
  const base = turn.base_id === null && (yield* lastHead(lineId, turn.position));
  if (base) {
    yield sql`
      UPDATE branches SET base_id = ${base.head_id}, head_id = ${base.head_id}, head_step = ${base.head_step}
      WHERE id = ${turn.id}`;
  }
  yield* enqueue(run, turn.id);
}
