import { all, type Tx } from "../sql.ts";
import { seal } from "../values/seal.ts";
import type { BranchRow } from "./rows.ts";

export interface Finding {
  invariant: string;
  branchId: string | null;
  message: string;
}

interface Hit {
  branch_id: string | null;
  at: number | string | null;
}

/** Each rule is one statement, so that it sees one moment of a database that workers are writing to. */
const RULES: { invariant: string; says: string; find(runId: string): Tx<Hit[]> }[] = [
  {
    invariant: "I1",
    says: "a checkpoint does not follow the one before it, at step",
    find: (runId) => all<Hit>`
      SELECT b.id AS branch_id, c.step AS at
      FROM branches b JOIN checkpoints c ON c.branch_id = b.id LEFT JOIN checkpoints p ON p.id = c.parent_id
      WHERE b.run_id = ${runId} AND (c.step <> coalesce(p.step, -1) + 1
        OR (coalesce(p.branch_id, '') <> b.id AND coalesce(c.parent_id, '') <> coalesce(b.base_id, '')))`,
  },
  {
    invariant: "I1",
    says: "the head is not the last checkpoint, which is at step",
    find: (runId) => all<Hit>`
      SELECT b.id AS branch_id, c.step AS at
      FROM branches b LEFT JOIN checkpoints c ON c.id = coalesce(
        (SELECT id FROM checkpoints WHERE branch_id = b.id ORDER BY step DESC LIMIT 1), b.base_id)
      WHERE b.run_id = ${runId}
        AND (coalesce(b.head_id, '') <> coalesce(c.id, '') OR coalesce(b.head_step, -1) <> coalesce(c.step, -1))`,
  },
  {
    invariant: "I2",
    says: "the lease does not fit the status",
    find: (runId) => all<Hit>`
      SELECT id AS branch_id, status AS at FROM branches
      WHERE run_id = ${runId} AND (status = 'running') <> (owner IS NOT NULL AND lease_expires_at IS NOT NULL)`,
  },
  {
    invariant: "I4",
    says: "the checkpoint that it started from is missing or in another run:",
    find: (runId) => all<Hit>`
      SELECT b.id AS branch_id, b.base_id AS at FROM branches b LEFT JOIN checkpoints c ON c.id = b.base_id
      WHERE b.run_id = ${runId} AND b.base_id IS NOT NULL AND coalesce(c.run_id, '') <> b.run_id`,
  },
  {
    invariant: "I5",
    says: "a checkpoint was not written under the newest claim, at step",
    find: (runId) => all<Hit>`
      SELECT c.branch_id, c.step AS at FROM (
        SELECT seq, sum(CASE WHEN type = 'claimed' THEN 1 ELSE 0 END) OVER (PARTITION BY branch_id ORDER BY seq) AS claims,
          branch_id, checkpoint_id, type
        FROM events WHERE run_id = ${runId}
      ) e JOIN checkpoints c ON c.id = e.checkpoint_id
      WHERE e.type = 'checkpoint' AND c.fence <> e.claims`,
  },
  {
    invariant: "I5",
    says: "the claims in its log do not add up to its fence",
    find: (runId) => all<Hit>`
      SELECT b.id AS branch_id, b.fence AS at FROM branches b WHERE b.run_id = ${runId}
        AND b.fence <> (SELECT count(*) FROM events WHERE branch_id = b.id AND type IN ('claimed', 'cancelled'))`,
  },
  {
    invariant: "I6",
    says: "it had ended, yet it went on after event",
    find: (runId) => all<Hit>`
      SELECT e.branch_id, e.seq AS at FROM events e JOIN branches b ON b.id = e.branch_id
      WHERE e.run_id = ${runId} AND e.type IN ('completed', 'failed', 'cancelled')
        AND (b.status <> e.type OR e.seq < (SELECT max(seq) FROM events WHERE branch_id = b.id))`,
  },
  {
    invariant: "I7",
    says: "the event log has a gap before event",
    find: (runId) => all<Hit>`
      SELECT branch_id, seq AS at FROM (
        SELECT branch_id, seq, lag(seq) OVER (ORDER BY seq) AS earlier FROM events WHERE run_id = ${runId}
      ) numbered WHERE seq <> coalesce(earlier, 0) + 1`,
  },
  {
    invariant: "I7",
    says: "the log has no event for the checkpoint at step",
    find: (runId) => all<Hit>`
      SELECT b.id AS branch_id, c.step AS at
      FROM branches b JOIN checkpoints c ON c.branch_id = b.id LEFT JOIN events e ON e.run_id = b.run_id AND e.seq = c.seq
      WHERE b.run_id = ${runId} AND coalesce(e.checkpoint_id, '') <> c.id`,
  },
  {
    invariant: "I7",
    says: "the log has no event for its status",
    find: (runId) => all<Hit>`
      SELECT b.id AS branch_id, b.status AS at FROM branches b
      WHERE b.run_id = ${runId} AND b.ended_at IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM events WHERE branch_id = b.id AND type = b.status)`,
  },
  {
    invariant: "I9",
    says: "nothing can ever move it on, though it is",
    find: (runId) => all<Hit>`
      SELECT b.id AS branch_id, b.status AS at FROM branches b WHERE b.run_id = ${runId} AND (
        (b.status = 'created' AND b.queue_rank IS NULL AND NOT EXISTS (
          SELECT 1 FROM branches t WHERE t.line_id = b.line_id AND t.position < b.position AND t.ended_at IS NULL))
        OR (b.status = 'waiting' AND b.wake_at IS NULL AND (b.requests IS NULL OR b.requests = ${seal("[]")}) AND NOT EXISTS (
          SELECT 1 FROM waits w JOIN branches c ON c.line_id = w.line_id WHERE w.branch_id = b.id AND c.ended_at IS NULL)))`,
  },
];

export function* auditRows(runId: string): Tx<Finding[]> {
  const findings: Finding[] = [];
  for (const { invariant, says, find } of RULES) {
    for (const hit of yield* find(runId))
      findings.push({ invariant, branchId: hit.branch_id, message: `${says} ${hit.at}` });
  }
  return findings;
}

/** The branches that have several checkpoints with one label, with those labels. */
export function* repeatedLabels(runId: string): Tx<{ id: string; line_id: string; head_id: string; label: string }[]> {
  return yield* all`
    SELECT b.id, b.line_id, b.head_id, c.label FROM branches b JOIN checkpoints c ON c.branch_id = b.id
    WHERE b.run_id = ${runId} GROUP BY b.id, b.line_id, b.head_id, c.label HAVING count(*) > 1`;
}

export function* workspacesOf(runId: string): Tx<{ workspace: string; branch_id: string }[]> {
  return yield* all<{ workspace: string; branch_id: string }>`
    SELECT c.workspace, min(c.branch_id) AS branch_id FROM branches b JOIN checkpoints c ON c.branch_id = b.id
    WHERE b.run_id = ${runId} AND c.workspace IS NOT NULL GROUP BY c.workspace`;
}

/** Completed branches whose last checkpoint has a next node, or is an "end" straight after one that had. */
export function* completedEarly(runId: string): Tx<BranchRow[]> {
  return yield* all<BranchRow>`
    SELECT b.* FROM branches b JOIN checkpoints c ON c.id = b.head_id LEFT JOIN checkpoints p ON p.id = c.parent_id
    WHERE b.run_id = ${runId} AND b.status = 'completed' AND (c.next <> '[]' OR (c.label = '"end"' AND p.next <> '[]'))`;
}
