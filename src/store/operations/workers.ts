import type { WorkerRecord } from "../records.ts";
import { all, list, sql, type Tx } from "../sql.ts";
import type { Lease } from "./commit.ts";

export interface WorkerIdentity {
  workerId: string;
  hostname: string;
  pid: number;
  process: string;
  concurrency: number;
  runId: string | undefined;
  leaseMs: number;
}

export function* registerWorker(worker: WorkerIdentity): Tx<void> {
  yield sql`
    INSERT INTO workers (id, hostname, pid, process, concurrency, run_id, lease_ms, started_at, seen_at)
    VALUES (${worker.workerId}, ${worker.hostname}, ${worker.pid}, ${worker.process}, ${worker.concurrency},
      ${worker.runId ?? null}, ${worker.leaseMs}, {now}, {now})
    ON CONFLICT (id) DO UPDATE SET hostname = excluded.hostname, pid = excluded.pid, process = excluded.process,
      concurrency = excluded.concurrency, run_id = excluded.run_id, lease_ms = excluded.lease_ms,
      started_at = excluded.started_at, seen_at = excluded.seen_at`;
}

export function* retireWorker(worker: WorkerIdentity): Tx<void> {
  yield sql`DELETE FROM workers WHERE id = ${worker.workerId} AND process = ${worker.process}`;
}

/** Extends the leases that are still held. It waits for no row: a commit that holds one renews it itself. */
export function* heartbeat(worker: WorkerIdentity, leases: readonly Lease[]): Tx<void> {
  for (const { branchId, fence } of leases) {
    yield sql`
      UPDATE branches SET lease_expires_at = {now} + ${worker.leaseMs} WHERE id IN (
        SELECT id FROM branches WHERE id = ${branchId} AND fence = ${fence} AND status = 'running' {lock_or_skip})`;
  }
  yield sql`UPDATE workers SET seen_at = {now} WHERE id = ${worker.workerId} AND process = ${worker.process}`;
}

/** Those of the leases that a cancel, a takeover or a reconciliation has ended. */
export function* lostLeases(leases: readonly Lease[]): Tx<Lease[]> {
  const rows = yield* all<{ id: string; fence: number; status: string }>`
    SELECT id, fence, status FROM branches
    WHERE id IN (SELECT value FROM json_each(${list(leases.map((lease) => lease.branchId))}))`;
  const held = new Map(rows.filter((row) => row.status === "running").map((row) => [row.id, row.fence]));
  return leases.filter((lease) => held.get(lease.branchId) !== lease.fence);
}

interface WorkerRow {
  id: string;
  hostname: string;
  pid: number;
  process: string;
  concurrency: number;
  run_id: string | null;
  lease_ms: number;
  started_at: number;
  seen_at: number;
  now: number;
}

export function* listWorkers(): Tx<WorkerRecord[]> {
  const rows = yield* all<WorkerRow>`SELECT w.*, {now} AS now FROM workers w ORDER BY id`;
  return rows.map((row) => ({
    workerId: row.id,
    hostname: row.hostname,
    pid: row.pid,
    process: row.process,
    concurrency: row.concurrency,
    runId: row.run_id,
    startedAt: row.started_at,
    seenAt: row.seen_at,
    alive: row.now - row.seen_at < row.lease_ms,
  }));
}
