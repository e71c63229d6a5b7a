import { MetaHarnessError } from "../../base/errors.ts";
import type { KnownBlobs } from "../run-blobs.ts";
import { all, one, type Tx } from "../sql.ts";
import type { Json } from "../values/json.ts";
import { readValues, unpackAll } from "../values/pack.ts";
import { applyEdits, type Edit } from "../values/patch.ts";
import { damaged, parseSealed } from "../values/seal.ts";
import type { Chain, LoadedState } from "../values/state-tree.ts";
import { StaleFenceError } from "./commit.ts";
import { type BranchRow, unlessPruned } from "./rows.ts";

interface Link extends Chain {
  parent_id: string | null;
  state: string;
  workspace: string | null;
}

/** The checkpoint's row and those before it, back to a whole tree, through the branches that it inherits from. */
function* readChain(runId: string, checkpointId: string): Tx<Link[]> {
  let chain: Link[] = [];
  for (let id: string | null = checkpointId; chain[0]?.depth !== 0; id = chain[0]?.parent_id ?? null) {
    const links: Link[] = yield* all<Link>`
      SELECT c.parent_id, c.depth, c.credit, c.state, c.workspace
      FROM checkpoints newest JOIN checkpoints c
        ON c.branch_id = newest.branch_id AND c.step BETWEEN newest.step - newest.depth AND newest.step
      WHERE newest.id = ${id} ORDER BY c.step`;
    if (links.length === 0) {
      const damage = new MetaHarnessError("missing_checkpoint", `Checkpoint ${id} is not in the database.`);
      throw yield* unlessPruned(runId, damage);
    }
    chain = [...links, ...chain];
  }
  return chain;
}

/** The state with its blobs unread, but for those that a patch reaches into. */
export function* loadPackedState(
  runId: string,
  checkpointId: string | null,
  pendingTexts: readonly string[] = [],
): Tx<LoadedState & { workspace: string | null }> {
  const chain = checkpointId === null ? [] : yield* readChain(runId, checkpointId);
  const what = `The state at checkpoint ${checkpointId}`;
  const [whole = {}, ...patches] = chain.map((link) => parseSealed<Json>(link.state, what));
  if (Array.isArray(whole) || !patches.every(Array.isArray)) throw damaged(what);
  const pending = (): Edit[] => pendingTexts.flatMap((text) => parseSealed<Edit[]>(text, what));
  let tree: Json = whole;
  for (const edits of [...(patches as Edit[][]), pending()]) tree = yield* applyEdits(runId, tree, edits);
  const head = chain.at(-1);
  return {
    tree,
    chain: head && { depth: head.depth, credit: head.credit },
    // Parsed again, since the tree has taken over the first copy's nodes.
    pending: pending(),
    workspace: head?.workspace ?? null,
  };
}

export interface HeadState extends LoadedState {
  workspace: string | null;
  blobs: KnownBlobs;
}

export function* loadState(
  runId: string,
  checkpointId: string | null,
  pendingTexts: readonly string[] = [],
): Tx<HeadState> {
  const loaded = yield* loadPackedState(runId, checkpointId, pendingTexts);
  const blobs: KnownBlobs = { held: new Set(), references: new WeakMap() };
  const [tree] = yield* unpackAll(runId, [loaded.tree], (hash, node) => {
    blobs.held.add(hash);
    if (typeof node === "object" && node !== null) blobs.references.set(node, { $: `#${hash}` });
  });
  return { ...loaded, tree: tree as Json, blobs };
}

export interface Resumption {
  input: unknown;
  /** Missing if the worker has it. */
  state: HeadState | undefined;
  answers: Map<string, unknown>;
}

/** Unlike checkpoints, these are removed by a later owner, so they fit the claim's head only while its lease stands. */
function* pendingEditsOf({ id, run_id, fence }: BranchRow): Tx<string[]> {
  const rows = yield* all<{ edits: string | null }>`
    SELECT p.edits FROM branches b LEFT JOIN pending_edits p ON p.branch_id = b.id
    WHERE b.id = ${id} AND b.fence = ${fence} AND b.status = 'running' ORDER BY p.position`;
  if (rows.length === 0) throw new StaleFenceError({ runId: run_id, branchId: id, fence });
  return rows.flatMap(({ edits }) => edits ?? []);
}

/** All that a worker needs to carry on with a branch that it has claimed. `hasHead` says that it has the state at the head. */
export function* loadBranch(branch: BranchRow, fromInput: boolean, hasHead: boolean): Tx<Resumption> {
  const isNew = branch.fence === 1 && branch.kind !== "successor";
  const edits = isNew || fromInput ? [] : yield* pendingEditsOf(branch);
  const answers = isNew
    ? []
    : yield* all<{ request_id: string; value: string }>`
      SELECT request_id, value FROM answers WHERE scope = ${branch.scope} ORDER BY request_id`;
  const [input, ...values] = yield* readValues(branch.run_id, [branch.input, ...answers.map((row) => row.value)]);
  return {
    input,
    state:
      hasHead && edits.length === 0
        ? undefined
        : yield* loadState(branch.run_id, fromInput ? null : branch.head_id, edits),
    answers: new Map(answers.map((row, index) => [JSON.parse(row.request_id), values[index]])),
  };
}

/** What the last completed turn before this branch returned. */
export function* previousResult(branch: BranchRow): Tx<unknown> {
  const turn = yield* one<{ result: string }>`
    SELECT result FROM branches WHERE line_id = ${branch.line_id} AND position < ${branch.position}
      AND status = 'completed' ORDER BY position DESC LIMIT 1`;
  return turn && (yield* readValues(branch.run_id, [turn.result]))[0];
}
