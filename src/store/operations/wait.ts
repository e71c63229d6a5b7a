import type { WaitReason } from "../records.ts";
import { all, list, notify, one, sql, type Tx } from "../sql.ts";
import { seal } from "../values/seal.ts";
import { assertMove, type Movable, wake } from "./lifecycle.ts";
import type { LockedRun, StoredRequest } from "./rows.ts";
import { fitOf, type SpendRequest } from "./spend.ts";

/** A branch may need several things at once. Any one of them wakes it. */
export interface Wait {
  reason: WaitReason;
  requests: StoredRequest[];
  wakeAt: number | null;
  /** Lines of children. A group is met when all of its lines have ended. */
  groups: string[][];
  spend: SpendRequest | null;
}

/** What the branch needs may have come since the worker looked, so it is looked at again under the run's lock. */
export function* startWaiting(run: LockedRun, branch: Movable & { scope: string }, wait: Wait): Tx<void> {
  assertMove(branch.status, "waiting");
  const { reason, requests, wakeAt } = wait;
  yield sql`
    UPDATE branches SET status = 'waiting', wait_reason = ${reason}, requests = ${seal(JSON.stringify(requests))},
      wake_at = ${wakeAt}, owner = NULL, owner_process = NULL, lease_expires_at = NULL
    WHERE id = ${branch.id}`;
  yield run.record(branch, "waiting", { reason, request_ids: requests.map((request) => request.id), wake_at: wakeAt });
  yield notify(run.id);
  const met = yield* metNeed(run, branch, wait);
  if (met) yield* wake(run, { ...branch, status: "waiting" }, met);
}

function* metNeed(run: LockedRun, branch: { id: string; scope: string }, wait: Wait): Tx<string | undefined> {
  if (wait.requests.length > 0) {
    const ids = list(wait.requests.map((request) => JSON.stringify(request.id)));
    const answered = yield* one`
      SELECT token FROM answers WHERE scope = ${branch.scope} AND request_id IN (SELECT value FROM json_each(${ids}))`;
    if (answered) return "answer";
  }
  if (wait.spend && (yield* fitOf(run.id, wait.spend)) === "fits") return "spend_cap";
  for (const [index, lines] of wait.groups.entries()) {
    const live = yield* all`
      INSERT INTO waits (branch_id, group_index, line_id)
      SELECT DISTINCT CAST(${branch.id} AS TEXT), CAST(${index} AS BIGINT), line_id FROM branches
      WHERE line_id IN (SELECT value FROM json_each(${list(lines)})) AND successor_id IS NULL AND ended_at IS NULL
      RETURNING line_id`;
    if (live.length === 0) return "children";
  }
  return undefined;
}
