// Reads for the TUI's lists, which hold only the rows near what is on screen.
import type { BranchSummary, Checkpoint, Status } from "../records.ts";
import { all, list, type Tx } from "../sql.ts";
import { hasWords, toCheckpoint, toSummary } from "./look.ts";
import type { BranchRow, CheckpointRow } from "./rows.ts";

/** By parent, how many of its children have each status. */
export type ChildCounts = Map<string, Partial<Record<Status, number>>>;

export interface OutlineQuery {
  /** Branches to include, whatever they are. */
  ids: readonly string[];
  /** By parent, how many of its first children to include. */
  pages: ReadonlyMap<string, number>;
  /** Includes the first `limit` branches that have each word in their name, id, status, kind or owner. */
  search: { words: readonly string[]; limit: number };
}

export interface Outline {
  /** Oldest first. */
  branches: BranchSummary[];
  counts: ChildCounts;
  /** The search may have more matches. */
  isCut: boolean;
}

const BRANCH_HAS_WORDS = hasWords(
  "b.name || ' ' || b.id || ' ' || b.status || ' ' || b.kind || ' ' || coalesce(b.owner, '')",
);

/** A run's tree without its idle leaves, which are nearly all of a large one: those are counted, unless asked for. */
export function* readOutline(runId: string, { ids, pages, search }: OutlineQuery): Tx<Outline> {
  const counts: ChildCounts = new Map();
  const groups = yield* all<{ parent_id: string; status: Status; total: number }>`
    SELECT parent_id, status, count(*) AS total FROM branches
    WHERE run_id = ${runId} AND parent_id IS NOT NULL GROUP BY parent_id, status`;
  for (const { parent_id, status, total } of groups)
    counts.set(parent_id, { ...counts.get(parent_id), [status]: total });

  const parts = [
    yield* all<BranchRow>`
      SELECT * FROM branches WHERE run_id = ${runId} AND (kind <> 'child' OR status IN ('running', 'waiting')
        OR id IN (SELECT value FROM json_each(${list([...ids, ...counts.keys()])})))`,
  ];
  for (const [parent, limit] of pages) {
    parts.push(
      yield* all<BranchRow>`
        SELECT * FROM branches WHERE run_id = ${runId} AND parent_id = ${parent} ORDER BY position LIMIT ${limit}`,
    );
  }
  const text = `SELECT b.* FROM branches b WHERE b.run_id = ? AND ${BRANCH_HAS_WORDS} ORDER BY b.position LIMIT ?`;
  const values = [runId, list(search.words), search.limit];
  const matches = search.words.length > 0 ? ((yield { text, values, reads: true }) as unknown as BranchRow[]) : [];
  const rows = new Map([...parts, matches].flat().map((row) => [row.id, row]));
  const branches = [...rows.values()].sort((a, b) => a.position - b.position).map(toSummary);
  return { branches, counts, isCut: matches.length === search.limit };
}

export interface TimelineRow extends Checkpoint {
  /** The files of the step before. */
  workspaceBefore: string | null;
}

const LINEAGE = `WITH RECURSIVE lineage(branch_id, last_step) AS (
  SELECT id, head_step FROM branches WHERE id = ? UNION ALL
  SELECT c.branch_id, c.step FROM lineage l JOIN branches b ON b.id = l.branch_id JOIN checkpoints c ON c.id = b.base_id)`;
const STEPS = "lineage l JOIN checkpoints c ON c.branch_id = l.branch_id AND c.step <= l.last_step";
const STEP_HAS_WORDS = hasWords("'@' || c.step || ' ' || c.label || ' ' || c.next || ' ' || c.id");

/** A page of a branch's checkpoints, inherited ones included, that have each word in their step, label, next or id. */
export function* timelinePage(
  branchId: string,
  { offset, limit, words }: { offset: number; limit: number; words: readonly string[] },
): Tx<{ items: TimelineRow[]; total: number }> {
  // Steps count from 0 without a gap, so without words a page is a range of them and nothing need be counted.
  const [counted, cut, values] =
    words.length === 0
      ? [
          "max(last_step) + 1 AS total FROM lineage",
          "c.step >= ? AND c.step < ? ORDER BY c.step",
          [offset, offset + limit],
        ]
      : [
          `count(*) AS total FROM ${STEPS} WHERE ${STEP_HAS_WORDS}`,
          `${STEP_HAS_WORDS} ORDER BY c.step LIMIT ? OFFSET ?`,
          [list(words), limit, offset],
        ];
  const [count] = yield {
    text: `${LINEAGE} SELECT ${counted}`,
    values: words.length === 0 ? [branchId] : [branchId, list(words)],
    reads: true,
  };
  const rows = (yield {
    text: `${LINEAGE} SELECT c.id, c.run_id, c.branch_id, c.parent_id, c.step, c.fence, c.label, c.next, c.workspace,
      c.created_at, p.workspace AS workspace_before FROM ${STEPS} LEFT JOIN checkpoints p ON p.id = c.parent_id WHERE ${cut}`,
    values: [branchId, ...values],
    reads: true,
  }) as unknown as (CheckpointRow & { workspace_before: string | null })[];
  const items = rows.map((row) => ({ ...toCheckpoint(row), workspaceBefore: row.workspace_before }));
  return { items, total: (count?.total as number | null) ?? 0 };
}
