import { all, list, sql, type Tx } from "../sql.ts";
import { readValues } from "../values/pack.ts";
import { baseAtHead, createBranch, type Definition, type Head, retryBranch } from "./create.ts";
import { type BranchRow, branchRow, type LockedRun } from "./rows.ts";

/** A scope whose children a fork inherits: those spawned up to `step`. */
export interface Inheritance {
  scope: string;
  step: number;
}

interface Keyed {
  key: string;
  /** Equal for children with the same workflow, input and files. */
  fingerprint: string;
}

export type ChildChange =
  /** `from` is an unfinished child of the branch that was forked: the new one carries on from its head. */
  | (Keyed & { action: "spawn"; id: string; name: string; definition: Definition; from?: Head })
  | (Keyed & { action: "share"; lineId: string })
  | { action: "retry"; id: string; failedId: string };

/** A link from a scope to a child, with the newest branch of the child's line. */
export interface Child extends Keyed {
  scope: string;
  step: number;
  tip: BranchRow;
}

export function* changeChildren(
  run: LockedRun,
  parent: Head & { scope: string },
  changes: readonly ChildChange[],
): Tx<void> {
  const keys = list(changes.flatMap((change) => (change.action === "retry" ? [] : [JSON.stringify(change.key)])));
  const linked = yield* all<{ key: string }>`
    SELECT key FROM children WHERE scope = ${parent.scope} AND key IN (SELECT value FROM json_each(${keys}))`;
  const taken = new Set(linked.map((row) => row.key));
  for (const change of changes) {
    if (change.action === "retry") {
      const failed = yield* branchRow(change.failedId);
      if (failed.successor_id === null) yield* retryBranch(run, failed, change.id);
      continue;
    }
    const key = JSON.stringify(change.key);
    if (taken.has(key)) continue;
    taken.add(key);
    const shared = change.action === "share";
    yield sql`
      INSERT INTO children (scope, key, run_id, line_id, shared, fingerprint, step)
      VALUES (${parent.scope}, ${key}, ${run.id}, ${shared ? change.lineId : change.id}, ${Number(shared)},
        ${change.fingerprint}, ${parent.head_step ?? -1})`;
    if (shared) continue;
    yield* createBranch(run, {
      ...change.definition,
      id: change.id,
      name: change.name,
      kind: "child",
      parent_id: parent.id,
      parent_checkpoint_id: parent.head_id,
      base: change.from && baseAtHead(change.from),
    });
  }
}

type LinkRow = BranchRow & { link_scope: string; link_key: string; link_step: number; fingerprint: string };

const toChild = (row: LinkRow): Child => ({
  scope: row.link_scope,
  key: JSON.parse(row.link_key),
  step: row.link_step,
  fingerprint: row.fingerprint,
  tip: row,
});

function* linksByKey(scopes: readonly string[], keys: readonly string[]): Tx<Child[]> {
  const rows = yield* all<LinkRow>`
    SELECT c.scope AS link_scope, c.key AS link_key, c.step AS link_step, c.fingerprint, b.*
    FROM children c JOIN branches b ON b.line_id = c.line_id AND b.successor_id IS NULL
    WHERE c.scope IN (SELECT value FROM json_each(${list(scopes)}))
      AND c.key IN (SELECT value FROM json_each(${list(keys.map((key) => JSON.stringify(key)))}))`;
  return rows.map(toChild);
}

const looksLikeId = (reference: string): boolean => /^[0-9a-f]{16}$/.test(reference);

/**
 * What each key or id means to a branch: its own child, else the one that it inherited. The id of an inherited child
 * stands for its key, so it leads to the fork's own child once there is one.
 */
export function* findChildren(
  runId: string,
  scope: string,
  inherits: readonly Inheritance[],
  references: readonly string[],
): Tx<(Child | undefined)[]> {
  const visible = [{ scope, step: Number.POSITIVE_INFINITY }, ...inherits];
  const rankOf = (child: Child): number =>
    visible.findIndex((entry) => entry.scope === child.scope && child.step <= entry.step);
  const ids = references.filter(looksLikeId);
  const named = new Map<string, Child>();
  if (ids.length > 0) {
    const rows = yield* all<LinkRow & { named_id: string }>`
      SELECT n.id AS named_id, c.scope AS link_scope, c.key AS link_key, c.step AS link_step, c.fingerprint, b.*
      FROM branches n JOIN children c ON c.line_id = n.line_id AND c.shared = 0
        JOIN branches b ON b.line_id = c.line_id AND b.successor_id IS NULL
      WHERE n.id IN (SELECT value FROM json_each(${list(ids)})) AND c.run_id = ${runId}`;
    for (const row of rows) named.set(row.named_id, toChild(row));
  }
  const keyOf = (reference: string): string | undefined => {
    const child = named.get(reference);
    if (!child) return reference;
    return rankOf(child) > 0 ? child.key : undefined;
  };
  const keys = references.flatMap((reference) => keyOf(reference) ?? []);
  const nearest = new Map<string, Child>();
  const scopes = visible.map((entry) => entry.scope);
  for (const child of keys.length > 0 ? yield* linksByKey(scopes, keys) : []) {
    const other = nearest.get(child.key);
    if (rankOf(child) >= 0 && (!other || rankOf(child) < rankOf(other))) nearest.set(child.key, child);
  }
  return references.map((reference) => {
    const key = keyOf(reference);
    return key === undefined ? named.get(reference) : nearest.get(key);
  });
}

export function* resultsOf(runId: string, branches: readonly BranchRow[]): Tx<unknown[]> {
  return yield* readValues(
    runId,
    branches.map((branch) => branch.result ?? "null"),
  );
}

/** The live branches of the children that a scope spawned itself. */
export function* liveChildren(scope: string): Tx<BranchRow[]> {
  return yield* all<BranchRow>`
    SELECT b.* FROM children c JOIN branches b ON b.line_id = c.line_id
    WHERE c.scope = ${scope} AND c.shared = 0 AND b.ended_at IS NULL ORDER BY b.position`;
}

/** The live branches below these scopes, also those under a child that has ended. Parents come before their children. */
export function* liveDescendants(scopes: readonly string[]): Tx<BranchRow[]> {
  const live: BranchRow[] = [];
  for (let level = scopes; level.length > 0; ) {
    const children = yield* all<BranchRow>`
      SELECT b.* FROM children c JOIN branches b ON b.line_id = c.line_id
      WHERE c.scope IN (SELECT value FROM json_each(${list(level)})) AND c.shared = 0 ORDER BY b.position`;
    for (const child of children) if (child.ended_at === null) live.push(child);
    level = [...new Set(children.map((child) => child.scope))];
  }
  return live;
}
