import type { Branch, BranchSummary, Checkpoint, Run, Status, WaitRequest } from "../records.ts";
import { all, list, type Tx, UNBOUNDED } from "../sql.ts";
import { readValues } from "../values/pack.ts";
import { type BranchRow, type CheckpointRow, failureOf, requestsOf } from "./rows.ts";

export interface Page {
  limit?: number;
  offset?: number;
}

interface RunRow {
  id: string;
  name: string;
  workflow: string;
  branch_id: string;
  status: Status;
  max_cost_usd: number | null;
  max_tokens: number | null;
  spent_cost_usd: number;
  spent_tokens: number;
  last_seq: number;
  created_at: number;
}

const toRun = (row: RunRow): Run => ({
  runId: row.id,
  name: row.name,
  workflow: row.workflow,
  branchId: row.branch_id,
  status: row.status,
  maxCostUsd: row.max_cost_usd,
  maxTokens: row.max_tokens,
  // Reserving and settling in floating point leaves dust.
  spentCostUsd: Math.max(0, Number(row.spent_cost_usd.toFixed(9))),
  spentTokens: row.spent_tokens,
  lastSeq: row.last_seq,
  createdAt: row.created_at,
});

/** A column of the run's newest main branch. For a join, Postgres would read every branch. */
const ofTip = (column: string): string =>
  `(SELECT ${column} FROM branches WHERE line_id = r.main_line ORDER BY position DESC LIMIT 1)`;

/** Whether `text` holds each of a list of words. Both stores have `replace`, and it has no wildcards to escape. */
export const hasWords = (text: string): string =>
  `NOT EXISTS (SELECT 1 FROM json_each(?), (SELECT lower(${text}) AS line) t WHERE replace(line, lower(value), '') = line)`;

const HAS_WORDS = hasWords(`r.name || ' ' || r.id || ' ' || ${ofTip("status")} || ' ' || r.workflow`);

/** `runs` is a query that gives rows of that table. */
function* readRuns(runs: string, ...values: unknown[]): Tx<Run[]> {
  const columns = `r.*, ${ofTip("id")} AS branch_id, ${ofTip("status")} AS status,
    (SELECT max(seq) FROM events WHERE run_id = r.id) AS last_seq`;
  const rows = yield {
    text: `SELECT ${columns} FROM (${runs}) r ORDER BY r.position DESC`,
    values,
    reads: true,
  };
  return (rows as unknown as RunRow[]).map(toRun);
}

export interface RunQuery extends Page {
  /** Each must be in the run's name, id, status or workflow. */
  words?: readonly string[];
}

/** The page is cut before anything is looked up for it, so that its cost does not grow with the number of runs. */
export function* listRuns({ limit = UNBOUNDED, offset = 0, words = [] }: RunQuery, onlyId?: string): Tx<Run[]> {
  if (onlyId !== undefined) return yield* readRuns("SELECT * FROM runs WHERE id = ?", onlyId);
  const page = "ORDER BY r.position DESC LIMIT ? OFFSET ?";
  if (words.length === 0) return yield* readRuns(`SELECT * FROM runs r ${page}`, limit, offset);
  return yield* readRuns(`SELECT * FROM runs r WHERE ${HAS_WORDS} ${page}`, list(words), limit, offset);
}

export function* countRuns(words: readonly string[]): Tx<number> {
  const [text, values] = words.length === 0 ? ["", []] : [`WHERE ${HAS_WORDS}`, [list(words)]];
  const [row] = yield { text: `SELECT count(*) AS total FROM runs r ${text}`, values, reads: true };
  return row?.total as number;
}

export const toSummary = (row: BranchRow): BranchSummary => ({
  branchId: row.id,
  runId: row.run_id,
  name: row.name,
  kind: row.kind,
  workflow: row.workflow,
  status: row.status,
  leaseGeneration: row.fence,
  leaseOwner: row.owner,
  leaseExpiresAt: row.lease_expires_at,
  parentBranchId: row.parent_id,
  parentCheckpointId: row.parent_checkpoint_id,
  predecessorBranchId: row.predecessor_id,
  successorBranchId: row.successor_id,
  headCheckpointId: row.head_id,
  step: row.head_step,
  forkable: row.forkable === 1,
  error: row.error === null ? null : failureOf(row.error).error,
  createdAt: row.created_at,
  endedAt: row.ended_at,
});

export function* branchRows(
  runId: string,
  { limit, offset, changedAfter }: Page & { changedAfter?: number },
): Tx<BranchRow[]> {
  if (!changedAfter) {
    return yield* all<BranchRow>`
      SELECT * FROM branches WHERE run_id = ${runId} ORDER BY position LIMIT ${limit ?? UNBOUNDED} OFFSET ${offset ?? 0}`;
  }
  // A new successor changes its predecessor too.
  return yield* all<BranchRow>`
    WITH changed AS (SELECT DISTINCT branch_id FROM events WHERE run_id = ${runId} AND seq > ${changedAfter})
    SELECT * FROM branches WHERE id IN (
      SELECT branch_id FROM changed UNION SELECT b.predecessor_id FROM changed c JOIN branches b ON b.id = c.branch_id)
    ORDER BY position LIMIT ${limit ?? UNBOUNDED} OFFSET ${offset ?? 0}`;
}

/** The questions and pauses that nobody has dealt with yet. */
export function* openRequests(branch: BranchRow): Tx<(WaitRequest & { reason: string })[]> {
  const asked = requestsOf(branch);
  if (asked.length === 0) return [];
  const answers = yield* all<{ request_id: string }>`SELECT request_id FROM answers WHERE scope = ${branch.scope}`;
  const answered = new Set(answers.map((row) => row.request_id));
  const open = asked.filter((request) => !answered.has(JSON.stringify(request.id)));
  const values = yield* readValues(
    branch.run_id,
    open.map((request) => request.value),
  );
  return open.map(({ id, reason }, index) => ({ id, reason, value: values[index] }));
}

/** The rows must be of one run. */
export function* toBranches(rows: readonly BranchRow[]): Tx<Branch[]> {
  const results = yield* readValues(
    rows[0]?.run_id ?? "",
    rows.map((row) => row.result ?? "null"),
  );
  const branches: Branch[] = [];
  for (const [index, row] of rows.entries()) {
    const reason = row.wait_reason;
    const requests = reason === null ? [] : (yield* openRequests(row)).map(({ id, value }) => ({ id, value }));
    branches.push({ ...toSummary(row), result: results[index], waiting: reason && { reason, requests } });
  }
  return branches;
}

export const toCheckpoint = (row: CheckpointRow): Checkpoint => ({
  checkpointId: row.id,
  runId: row.run_id,
  branchId: row.branch_id,
  parentCheckpointId: row.parent_id,
  step: row.step,
  next: JSON.parse(row.next),
  label: JSON.parse(row.label),
  leaseGeneration: row.fence,
  workspace: row.workspace,
  createdAt: row.created_at,
});

export function* listCheckpoints(branchId: string, { limit, offset = 0 }: Page): Tx<Checkpoint[]> {
  // Steps count from 0 without a gap, so a page is a range of them.
  const rows = yield* all<CheckpointRow>`
    WITH RECURSIVE lineage(branch_id, last_step) AS (
      SELECT id, head_step FROM branches WHERE id = ${branchId}
      UNION ALL
      SELECT c.branch_id, c.step FROM lineage l JOIN branches b ON b.id = l.branch_id JOIN checkpoints c ON c.id = b.base_id)
    SELECT c.id, c.run_id, c.branch_id, c.parent_id, c.step, c.fence, c.label, c.next, c.workspace, c.created_at
    FROM lineage l JOIN checkpoints c ON c.branch_id = l.branch_id AND c.step <= l.last_step
    WHERE c.step >= ${offset} AND c.step < ${limit === undefined ? UNBOUNDED : offset + limit} ORDER BY c.step`;
  return rows.map(toCheckpoint);
}
