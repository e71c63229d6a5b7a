import { InputError } from "../../base/errors.ts";
import { isEnded, type SpendCap } from "../records.ts";
import { all, one, sql, type Tx } from "../sql.ts";
import { seal } from "../values/seal.ts";
import { type BlobRow, writeBlobs } from "./blobs.ts";
import { liveDescendants } from "./children.ts";
import {
  createBranch,
  type Definition,
  insertBranch,
  type NewBranch,
  type NewCheckpoint,
  retryBranch,
  successorOf,
} from "./create.ts";
import { end, startNextTurn, wake } from "./lifecycle.ts";
import { heldUpBy } from "./progress.ts";
import { type BranchRow, branchRow, type LockedRun, lockRun, requestsOf, tipOf } from "./rows.ts";
import { setCap } from "./spend.ts";

/** A write's new ids are made before it, so finding one means that an earlier attempt committed. */
function* exists(branchId: string): Tx<boolean> {
  return (yield* one`SELECT id FROM branches WHERE id = ${branchId}`) !== undefined;
}

export interface NewFork {
  branch: NewBranch;
  changes: NewCheckpoint | undefined;
}

export function* fork(runId: string, forks: readonly NewFork[], blobs: readonly BlobRow[]): Tx<void> {
  const run = yield* lockRun(runId);
  if (forks[0] && (yield* exists(forks[0].branch.id))) return;
  yield* writeBlobs(runId, blobs);
  for (const { branch, changes } of forks) yield* createBranch(run, branch, changes);
}

export function* queueTurn(line: BranchRow, id: string, definition: Definition, blobs: readonly BlobRow[]): Tx<void> {
  const run = yield* lockRun(line.run_id);
  if (yield* exists(id)) return;
  yield* writeBlobs(run.id, blobs);
  yield sql`UPDATE runs SET is_thread = 1 WHERE id = ${run.id} AND is_thread = 0`;
  const last = yield* tipOf(line.line_id);
  yield* insertBranch(run, { ...successorOf(last, id), ...definition, scope: id, base: undefined });
  yield* startNextTurn(run, line.line_id);
}

export interface Resume {
  /** The branch as the caller saw it. */
  branch: BranchRow;
  successorId: string;
  cap: Partial<SpendCap>;
  /** Where and how the successor starts, if not simply from the head. */
  restart?: { base: NewBranch["base"]; changes: NewCheckpoint | undefined };
  /** What a failed branch's successor runs, if not the same. */
  code?: Code;
  blobs: readonly BlobRow[];
}

/** Gives the id of the branch to follow. */
export function* resume({ branch: seen, successorId, cap, restart, code, blobs }: Resume): Tx<string> {
  const run = yield* lockRun(seen.run_id);
  const branch = yield* branchRow(seen.id);
  if (branch.status === "cancelled") {
    const hint = branch.head_id === null ? "" : ` Fork it instead: meta-harness fork ${branch.head_id}`;
    throw new InputError("cancelled", `Branch ${branch.id} was cancelled, which is final.${hint}`);
  }
  yield* setCap(run.id, cap);
  if (cap.maxCostUsd !== undefined || cap.maxTokens !== undefined) {
    const capped = yield* all<BranchRow>`
      SELECT * FROM branches WHERE run_id = ${run.id} AND wait_reason = 'spend_cap' ORDER BY position`;
    for (const waiting of capped) yield* endPause(run, waiting, successorId);
  }
  if (!isEnded(seen.status)) {
    for (const waiting of (yield* heldUpBy(branch.id)).blockers) yield* endPause(run, waiting, successorId);
    return branch.id;
  }
  if (branch.successor_id !== null) {
    // Someone else's successor has neither the code nor the changes that were asked for.
    if (branch.successor_id === successorId || !(restart || code)) return branch.successor_id;
    throw new InputError(
      "still_running",
      `Branch ${branch.id} went on as ${branch.successor_id} just now, so nothing was changed. Resume that one instead.`,
    );
  }
  if (restart || code) yield* writeBlobs(run.id, blobs);
  if (restart) {
    yield* createBranch(run, { ...successorOf(branch, successorId), ...code, base: restart.base }, restart.changes);
  } else if (branch.status === "failed") yield* retryBranch(run, { ...branch, ...code }, successorId);
  else return branch.id;
  return successorId;
}

function* endPause(run: LockedRun, branch: BranchRow, token: string): Tx<void> {
  if (branch.wait_reason === "answer") return;
  for (const { id, reason } of requestsOf(branch)) {
    if (reason !== "answer") yield* insertAnswer(run, branch, id, token, "true");
  }
  yield* wake(run, branch, "resume");
}

function* insertAnswer(run: LockedRun, branch: BranchRow, id: string, token: string, value: string): Tx<void> {
  yield sql`
    INSERT INTO answers (scope, request_id, run_id, token, value)
    VALUES (${branch.scope}, ${JSON.stringify(id)}, ${run.id}, ${token}, ${seal(value)}) ON CONFLICT DO NOTHING`;
}

export interface Answer {
  runId: string;
  branchId: string;
  requestId: string;
  token: string;
  /** Packed. */
  value: string;
  blobs: readonly BlobRow[];
}

export function* answer({ runId, branchId, requestId, token, value, blobs }: Answer): Tx<void> {
  const run = yield* lockRun(runId);
  const branch = yield* branchRow(branchId);
  const earlier = yield* one<{ token: string }>`
    SELECT token FROM answers WHERE scope = ${branch.scope} AND request_id = ${JSON.stringify(requestId)}`;
  if (earlier?.token === token) return;
  const quoted = JSON.stringify(requestId);
  if (earlier)
    throw new InputError("already_answered", `The question ${quoted} has been answered, and the first answer stands.`);
  if (!requestsOf(branch).some(({ id, reason }) => id === requestId && reason === "answer")) {
    throw new InputError(
      "unknown_request",
      `Branch ${branchId} is ${branch.status} and has no open question ${quoted}.`,
    );
  }
  yield* writeBlobs(runId, blobs);
  yield* insertAnswer(run, branch, requestId, token, value);
  yield run.record(branch, "answered", { id: requestId });
  if (branch.status === "waiting") yield* wake(run, branch, "answer");
}

/** Cancels a branch and all that is live below it. With `wholeLine`, also the turns before it, and their children. */
export function* cancel(runId: string, branchId: string, wholeLine: boolean): Tx<void> {
  const run = yield* lockRun(runId);
  const branch = yield* branchRow(branchId);
  const line = wholeLine
    ? yield* all<BranchRow>`SELECT * FROM branches WHERE line_id = ${branch.line_id} ORDER BY position DESC`
    : [branch];
  // A failed branch's children have passed to the successor that resumes it, unless that is cancelled too.
  const isResumed =
    !wholeLine && branch.successor_id !== null && (yield* branchRow(branch.successor_id)).scope === branch.scope;
  const below = isResumed ? [] : yield* liveDescendants([...new Set(line.map(({ scope }) => scope))]);
  // Parents first, so that no ending child wakes one.
  const doomed = [...line.filter(({ status }) => !isEnded(status)), ...below];
  if (doomed.length === 0 && branch.status !== "cancelled") {
    throw new InputError("already_ended", `Branch ${branchId} has ${branch.status}, so there is nothing to cancel.`);
  }
  for (const { id } of doomed) yield* end(run, yield* branchRow(id), { status: "cancelled" });
}

/** What a branch runs, apart from its input. */
export type Code = Pick<Definition, "workflow" | "needs" | "spec">;

/** Puts branches that no worker holds on new code. Each is as the caller saw it when it checked that the code fits. */
export function* moveToCode(
  runId: string,
  moves: readonly { seen: BranchRow; code: Code }[],
  blobs: readonly BlobRow[],
): Tx<void> {
  const run = yield* lockRun(runId);
  yield* writeBlobs(runId, blobs);
  for (const { seen, code } of moves) {
    const branch = yield* branchRow(seen.id);
    if (branch.spec === code.spec) continue;
    if (branch.status === "running" || isEnded(branch.status) || branch.head_id !== seen.head_id) {
      throw new InputError(
        "still_running",
        `Branch ${branch.id} is at work, or was just now. Move it to new code once it waits or has failed.`,
      );
    }
    yield sql`UPDATE branches SET workflow = ${code.workflow}, needs = ${code.needs}, spec = ${code.spec} WHERE id = ${branch.id}`;
    yield run.record(branch, "moved", { workflow: code.workflow });
  }
}

/** A line's branches that have not ended, oldest first. */
export function* liveInLine(lineId: string): Tx<BranchRow[]> {
  return yield* all<BranchRow>`SELECT * FROM branches WHERE line_id = ${lineId} AND ended_at IS NULL ORDER BY position`;
}

/** The waiting branches of every run that are on a workflow with this label. */
export function* waitingOn(workflow: string): Tx<BranchRow[]> {
  return yield* all<BranchRow>`SELECT * FROM branches WHERE status = 'waiting' AND workflow = ${workflow} ORDER BY position`;
}
