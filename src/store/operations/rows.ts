import { InputError } from "../../base/errors.ts";
import type { BranchKind, Status, WaitReason } from "../records.ts";
import { one, type Statement, sql, type Tx } from "../sql.ts";
import { parseSealed, seal } from "../values/seal.ts";

export interface BranchRow {
  position: number;
  id: string;
  run_id: string;
  /** The first branch of this one's line of successors. */
  line_id: string;
  /** Owns idempotency keys, children and answers. A resume keeps it; a fork or a new turn gets its own. */
  scope: string;
  name: string;
  kind: BranchKind;
  workflow: string;
  /** What a worker must know to claim it. */
  needs: string;
  spec: string;
  input: string;
  forkable: number;
  parent_id: string | null;
  parent_checkpoint_id: string | null;
  predecessor_id: string | null;
  successor_id: string | null;
  /** The checkpoint of another branch that this one's history continues. */
  base_id: string | null;
  head_id: string | null;
  head_step: number | null;
  status: Status;
  /** Set while a worker may claim it. A turn that waits for the one before is `created` without a rank. */
  queue_rank: number | null;
  fence: number;
  owner: string | null;
  owner_process: string | null;
  lease_expires_at: number | null;
  last_commit: string | null;
  crashes: number;
  wait_reason: WaitReason | null;
  requests: string | null;
  wake_at: number | null;
  result: string | null;
  error: string | null;
  created_at: number;
  ended_at: number | null;
}

export interface CheckpointRow {
  id: string;
  run_id: string;
  branch_id: string;
  parent_id: string | null;
  step: number;
  /** The `seq` of its event: the branch's events up to here are part of it. */
  seq: number;
  fence: number;
  label: string;
  next: string;
  workspace: string | null;
  created_at: number;
}

/** An open question or pause, as stored in a branch's `requests`. */
export interface StoredRequest {
  id: string;
  reason: WaitReason;
  /** Packed. */
  value: string;
}

/** Why a branch failed. `code` is set if the cause was one of our own errors. */
export interface Failure {
  error: string;
  code?: string;
}

/** A branch's `error` column holds the message as JSON, or an object if there is a code too. */
export const failureText = ({ error, code }: Failure): string =>
  JSON.stringify(code === undefined ? error : { error, code });

export function failureOf(text: string): Failure {
  const stored: string | Failure = parseSealed(text, "A branch's error");
  return typeof stored === "string" ? { error: stored } : stored;
}

export const requestsOf = (branch: Pick<BranchRow, "requests">): StoredRequest[] =>
  parseSealed(branch.requests ?? "[]", "A branch's question");

export type Located = Pick<BranchRow, "id" | "head_id">;

/** Proof that the transaction holds the run's row, and so may number its events. */
export class RunLog {
  constructor(readonly id: string) {}

  /** `data` is packed. */
  append(branch: Located, type: string, data: string): Statement {
    return sql`
      INSERT INTO events (run_id, seq, branch_id, checkpoint_id, type, data, created_at)
      VALUES (${this.id}, (SELECT coalesce(max(seq), 0) + 1 FROM events WHERE run_id = ${this.id}), ${branch.id},
        ${branch.head_id}, ${type}, ${seal(data)}, {now})`;
  }

  record(branch: Located, type: string, data: object = {}): Statement {
    return this.append(branch, type, JSON.stringify(data));
  }
}

/** The same, with the database's time as read under the lock. */
export class LockedRun extends RunLog {
  constructor(
    id: string,
    readonly now: number,
  ) {
    super(id);
  }
}

/**
 * Every write to a run takes this first, so its commits are serial and cannot deadlock. What is read must be read in a
 * later statement: on Postgres this one sees the rows as they were before it waited.
 */
export const takeRunLock = (runId: string): Statement => sql`SELECT id FROM runs WHERE id = ${runId} {lock}`;

const prunedRun = (runId: string): InputError => new InputError("unknown_run", `Run ${runId} has been pruned.`);

export function* lockRun(runId: string): Tx<LockedRun> {
  yield takeRunLock(runId);
  const row = yield* one<{ now: number }>`SELECT {now} AS now FROM runs WHERE id = ${runId}`;
  if (!row) throw prunedRun(runId);
  return new LockedRun(runId, row.now);
}

export function* wasPruned(runId: string): Tx<boolean> {
  return Boolean(
    yield* one`SELECT id FROM pruned_runs WHERE id = ${runId} AND NOT EXISTS (SELECT 1 FROM runs WHERE id = ${runId})`,
  );
}

/** Reads take no lock, so what one of them misses is damage only if `prune` did not take the run meanwhile. */
export function* unlessPruned(runId: string, damage: Error): Tx<Error> {
  return (yield* wasPruned(runId)) ? prunedRun(runId) : damage;
}

export function* branchRow(id: string): Tx<BranchRow> {
  const row = yield* one<BranchRow>`SELECT * FROM branches WHERE id = ${id}`;
  if (!row) throw new InputError("unknown_branch", `Branch ${id} has been pruned.`);
  return row;
}

/** The newest branch of a line of successors. */
export function* tipOf(lineId: string): Tx<BranchRow> {
  const row = yield* one<BranchRow>`SELECT * FROM branches WHERE line_id = ${lineId} ORDER BY position DESC LIMIT 1`;
  if (!row) throw new InputError("unknown_branch", `Branch ${lineId} has been pruned.`);
  return row;
}

export function* checkpointRow(id: string): Tx<CheckpointRow> {
  const row = yield* one<CheckpointRow>`
    SELECT id, run_id, branch_id, parent_id, step, seq, fence, label, next, workspace, created_at
    FROM checkpoints WHERE id = ${id}`;
  if (!row) throw new InputError("unknown_checkpoint", `Checkpoint ${id} has been pruned.`);
  return row;
}
