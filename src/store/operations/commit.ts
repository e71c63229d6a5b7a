import { MetaHarnessError } from "../../base/errors.ts";
import { one, sql, type Tx } from "../sql.ts";
import { seal } from "../values/seal.ts";
import { type BlobRow, writeBlobs } from "./blobs.ts";
import { type ChildChange, changeChildren } from "./children.ts";
import { insertCheckpoint, type NewCheckpoint } from "./create.ts";
import { changeItem, type ItemChange } from "./items.ts";
import { type Ending, end, type Movable, release } from "./lifecycle.ts";
import { type BranchRow, LockedRun, RunLog, takeRunLock } from "./rows.ts";
import { changeSpend, type Fit, type SpendChange } from "./spend.ts";
import { startWaiting, type Wait } from "./wait.ts";

export interface Lease {
  runId: string;
  branchId: string;
  fence: number;
}

export class StaleFenceError extends MetaHarnessError {
  constructor({ branchId, fence }: Lease) {
    super("stale_fence", `Branch ${branchId} is no longer held at fence ${fence}: it was cancelled or taken over.`);
  }
}

/** `data` is packed. */
export interface NewEvent {
  type: string;
  data: string;
}

export type Outcome =
  Exclude<Ending, { status: "cancelled" }> | (Wait & { status: "waiting" }) | { status: "created"; cause: string };

/** Where a branch stands after a claim or a commit. */
export type Standing = Pick<BranchRow, "last_commit" | "head_id" | "head_step">;

/** Everything that a worker can write to a branch. */
export interface Change {
  /** Makes a retry harmless. A lease has one change with an id in flight at a time; one without must be idempotent. */
  id?: string;
  /** Where the writer left the branch. It saves a round trip if right, and changes nothing if wrong. */
  after?: Standing;
  /** Renews the lease by this much. */
  leaseMs?: number;
  blobs?: readonly BlobRow[];
  entries?: readonly (NewEvent | NewCheckpoint)[];
  /** Whether edits saved since the last checkpoint exist, which a new one absorbs. */
  absorbs?: boolean;
  pendingEdits?: string;
  children?: readonly ChildChange[];
  item?: ItemChange;
  spend?: SpendChange;
  outcome?: Outcome;
}

type Fenced = Standing & Pick<BranchRow, "id" | "status" | "fence">;

/** The only way in which a worker writes. Gives whether a reservation fitted. */
export function* commit(lease: Lease, change: Change): Tx<Fit> {
  yield takeRunLock(lease.runId);
  const [branch] = (yield {
    ...sql`SELECT id, status, fence, last_commit, head_id, head_step FROM branches WHERE id = ${lease.branchId}`,
    reads: true,
    guess: change.after && { id: lease.branchId, status: "running", fence: lease.fence, ...change.after },
  }) as Fenced[];

  // Before the fence check: a commit whose reply was lost may have ended the lease itself.
  if (change.id !== undefined && branch?.last_commit === change.id) return "fits";
  if (branch?.status !== "running" || branch.fence !== lease.fence) throw new StaleFenceError(lease);

  const run = new RunLog(lease.runId);
  yield* writeBlobs(run.id, change.blobs ?? []);
  if (change.item) yield* changeItem(change.item);
  if (change.spend) return yield* changeSpend(lease, change.spend);
  if (change.id === undefined) return "fits";

  const headBefore = branch.head_id;
  for (const entry of change.entries ?? []) {
    if ("type" in entry) yield run.append(branch, entry.type, entry.data);
    else yield* insertCheckpoint(run, branch, lease.fence, entry);
  }
  if (change.absorbs) yield sql`DELETE FROM pending_edits WHERE branch_id = ${branch.id}`;
  if (change.pendingEdits) {
    yield sql`INSERT INTO pending_edits (branch_id, edits) VALUES (${branch.id}, ${seal(change.pendingEdits)})`;
  }
  const progressed = branch.head_id !== headBefore || change.pendingEdits || change.outcome?.status === "waiting";
  yield sql`
    UPDATE branches SET head_id = ${branch.head_id}, head_step = ${branch.head_step}, last_commit = ${change.id},
      crashes = crashes * ${progressed ? 0 : 1}, lease_expires_at = {now} + ${change.leaseMs ?? 0}
    WHERE id = ${branch.id}`;
  if (change.children?.length || change.outcome) yield* moveOn(lease, change);
  return "fits";
}

/** The part of a commit that needs to read more than the fence. */
function* moveOn(lease: Lease, { children, outcome }: Change): Tx<void> {
  type Moving = Movable & Pick<BranchRow, "head_step" | "scope"> & { now: number };
  const branch = (yield* one<Moving>`
    SELECT id, status, head_id, head_step, line_id, scope, kind, successor_id, {now} AS now
    FROM branches WHERE id = ${lease.branchId}`) as Moving;
  const run = new LockedRun(lease.runId, branch.now);
  if (children?.length) yield* changeChildren(run, branch, children);
  if (outcome?.status === "waiting") yield* startWaiting(run, branch, outcome);
  else if (outcome?.status === "created") yield* release(run, branch, outcome.cause);
  else if (outcome) yield* end(run, branch, outcome);
}

/** Where a branch stands once the change has been committed. */
export function standingAfter({ head_id, head_step }: Standing, { id, entries = [] }: Change): Standing {
  const standing = { last_commit: id ?? null, head_id, head_step };
  for (const entry of entries) {
    if ("type" in entry) continue;
    standing.head_id = entry.id;
    standing.head_step = (standing.head_step ?? -1) + 1;
  }
  return standing;
}
