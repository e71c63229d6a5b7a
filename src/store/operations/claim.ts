import { messageOf } from "../../base/errors.ts";
import { all, list, one, sql, type Tx } from "../sql.ts";
import { unseal } from "../values/seal.ts";
import { assertMove, end, release, wake } from "./lifecycle.ts";
import { type BranchRow, branchRow, LockedRun, lockRun } from "./rows.ts";

/** After this many crashes since its last commit, a branch runs alone. */
export const SUSPECT_CRASHES = 2;
export const MOST_CRASHES = 5;

export interface Appetite {
  /** The kinds of workflow that the worker can run. */
  knows: readonly string[];
  /** Set for a worker that serves one run. */
  runId: string | undefined;
  /** Set for a server's worker, which serves the runs that its callers have queued work in. */
  among?: readonly string[];
}

export interface Candidate {
  id: string;
  run_id: string;
  /** Counting the one that an expired lease stands for. */
  crashes: number;
}

export interface Claimant {
  workerId: string;
  process: string;
  leaseMs: number;
  /** Tells this claim from any other, so that a retry finds what it already took. */
  token: string;
  /** Whether the worker runs nothing else. */
  alone: boolean;
}

export interface Claimed {
  branch: BranchRow;
  /** The database's time. */
  now: number;
}

/** Looks for work without taking a lock, so that an idle worker writes nothing. Takeovers come first. */
export function* findWork({ knows, runId, among }: Appetite, limit: number): Tx<Candidate[]> {
  const [needs, only] = [list(knows), runId ?? ""];
  const [which, runs] = [among ? "some" : "any", list(among ?? [])];
  const due = yield* all<Candidate>`
    SELECT id, run_id, crashes FROM (
      SELECT id, run_id, crashes + 1 AS crashes, needs, position FROM branches
      WHERE status = 'running' AND lease_expires_at <= {now}
      UNION ALL
      SELECT id, run_id, crashes, needs, position FROM branches WHERE wake_at <= (SELECT {now})
    ) due
    WHERE needs IN (SELECT value FROM json_each(${needs})) AND ${only} IN ('', run_id)
      AND (${which} = 'any' OR run_id IN (SELECT value FROM json_each(${runs})))
    ORDER BY position LIMIT ${limit}`;
  const queued =
    runId === undefined
      ? yield* all<Candidate>`
        SELECT id, run_id, crashes FROM branches
        WHERE queue_rank IS NOT NULL AND needs IN (SELECT value FROM json_each(${needs}))
          AND (${which} = 'any' OR run_id IN (SELECT value FROM json_each(${runs})))
          AND run_id NOT IN (
            SELECT r.id FROM branches b JOIN runs r ON r.id = b.run_id WHERE b.status = 'running'
            GROUP BY r.id, r.max_running HAVING count(*) >= r.max_running)
        ORDER BY queue_rank, position LIMIT ${limit}`
      : yield* all<Candidate>`
        SELECT id, run_id, crashes FROM branches
        WHERE run_id = ${runId} AND queue_rank IS NOT NULL AND needs IN (SELECT value FROM json_each(${needs}))
        ORDER BY queue_rank, position LIMIT CASE WHEN EXISTS (
          SELECT 1 FROM runs WHERE id = ${runId}
            AND max_running <= (SELECT count(*) FROM branches WHERE run_id = ${runId} AND status = 'running')
        ) THEN 0 ELSE CAST(${limit} AS BIGINT) END`;
  return [...due, ...queued].slice(0, limit);
}

/** Takes those of the candidates that are still free. A run that another transaction holds is skipped, not awaited. */
export function* claim(claimant: Claimant, candidates: readonly Candidate[]): Tx<Claimed[]> {
  const claimed: Claimed[] = [];
  const locked = yield* all<{ id: string }>`
    SELECT id FROM runs WHERE id IN (SELECT value FROM json_each(${list(candidates.map(({ run_id }) => run_id))}))
    ORDER BY position {lock_or_skip}`;
  const runIds = new Set(locked.map(({ id }) => id));
  const ids = candidates.filter(({ run_id }) => runIds.has(run_id)).map(({ id }) => id);
  // The row locks order this against a heartbeat, which does not take the run's.
  const rows = yield* all<BranchRow>`
    SELECT * FROM branches WHERE id IN (SELECT value FROM json_each(${list(ids)})) ORDER BY position {lock}`;
  const runs = yield* all<{ id: string; room: number | null; now: number }>`
    SELECT id, {now} AS now,
      max_running - (SELECT count(*) FROM branches WHERE run_id = r.id AND status = 'running') AS room
    FROM runs r WHERE id IN (SELECT value FROM json_each(${list(runIds)})) ORDER BY position`;
  for (const { id: runId, now, room: allowed } of runs) {
    const run = new LockedRun(runId, now);
    let room = allowed ?? Number.POSITIVE_INFINITY;
    for (const branch of rows.filter(({ run_id }) => run_id === runId)) {
      if (branch.status === "running" && branch.last_commit === claimant.token) {
        claimed.push({ branch, now: run.now });
        continue;
      }
      if (!isDue(branch, run.now)) continue;
      if (branch.status === "waiting") {
        yield* wake(run, branch, "timer");
        branch.status = "created";
      }
      const crashes = branch.crashes + (branch.status === "running" ? 1 : 0);
      if (crashes >= SUSPECT_CRASHES && !(claimant.alone && candidates.length === 1)) continue;
      if (branch.status === "created" && room-- <= 0) continue;
      const taken = yield* take(run, branch, claimant, crashes);
      const error = crashes < MOST_CRASHES ? damageIn(branch) : crashReason(crashes);
      if (error === undefined) claimed.push({ branch: taken, now: run.now });
      else yield* end(run, taken, { status: "failed", error });
    }
  }
  return claimed;
}

/** A worker must read the definition before it can even fail the branch. */
function damageIn({ spec }: BranchRow): string | undefined {
  try {
    unseal(spec, "Its definition");
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

const crashReason = (crashes: number): string =>
  `Its worker died or stalled ${crashes} times in a row without committing a step, also with nothing else running. ` +
  "The step may be ending the process or using up its memory.";

function isDue(branch: BranchRow, now: number): boolean {
  if (branch.status === "running") return (branch.lease_expires_at ?? 0) <= now;
  if (branch.status === "waiting") return branch.wake_at !== null && branch.wake_at <= now;
  return branch.status === "created" && branch.queue_rank !== null;
}

function* take(run: LockedRun, branch: BranchRow, claimant: Claimant, crashes: number): Tx<BranchRow> {
  assertMove(branch.status, "running");
  const { workerId, token } = claimant;
  const fence = branch.fence + 1;
  yield sql`
    UPDATE branches SET status = 'running', fence = ${fence}, owner = ${workerId}, owner_process = ${claimant.process},
      lease_expires_at = ${run.now + claimant.leaseMs}, last_commit = ${token}, crashes = ${crashes}, queue_rank = NULL
    WHERE id = ${branch.id}`;
  yield run.record(branch, "claimed", { lease_generation: fence, worker_id: workerId, reclaimed: crashes > 0 });
  return { ...branch, status: "running", fence, crashes, last_commit: token };
}

export interface Running {
  id: string;
  run_id: string;
  fence: number;
  owner_process: string;
  expired: number;
}

export function* listRunning(): Tx<Running[]> {
  return yield* all<Running>`
    SELECT id, run_id, fence, owner_process, CASE WHEN lease_expires_at <= {now} THEN 1 ELSE 0 END AS expired
    FROM branches WHERE status = 'running' ORDER BY run_id, position`;
}

/** Queues a branch again whose lease has expired, or whose owner is known to be dead. */
export function* reconcile(orphan: Running, ownerIsDead: boolean): Tx<void> {
  const run = yield* lockRun(orphan.run_id);
  yield sql`SELECT id FROM branches WHERE id = ${orphan.id} {lock}`;
  const branch = yield* branchRow(orphan.id);
  if (branch.status !== "running" || branch.fence !== orphan.fence) return;
  if (!ownerIsDead && !isDue(branch, run.now)) return;
  yield sql`UPDATE branches SET crashes = crashes + 1 WHERE id = ${branch.id}`;
  yield* release(run, branch, ownerIsDead ? "owner_died" : "lease_expired");
}

/** Whether anything in reach will need a worker without a person's help. */
export function* hasLiveWork({ knows, runId }: Appetite): Tx<boolean> {
  const found = yield* one`
    SELECT run_id FROM (
      SELECT run_id, needs FROM branches WHERE queue_rank IS NOT NULL
      UNION ALL SELECT run_id, needs FROM branches WHERE status = 'running'
      UNION ALL SELECT run_id, needs FROM branches WHERE wake_at IS NOT NULL
    ) live
    WHERE needs IN (SELECT value FROM json_each(${list(knows)})) AND ${runId ?? ""} IN ('', run_id) LIMIT 1`;
  return found !== undefined;
}
