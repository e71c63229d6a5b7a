import type { BranchKind } from "../records.ts";
import { sql, type Tx } from "../sql.ts";
import { seal } from "../values/seal.ts";
import type { StoredState } from "../values/state-tree.ts";
import { enqueue } from "./lifecycle.ts";
import type { BranchRow, LockedRun, RunLog } from "./rows.ts";

/** What a branch runs. The store keeps it and hands it to the worker that claims the branch. */
export type Definition = Pick<BranchRow, "workflow" | "needs" | "spec" | "input" | "forkable">;

export type Head = Pick<BranchRow, "id" | "head_id" | "head_step">;

export interface NewCheckpoint extends StoredState {
  id: string;
  label: string;
  next: readonly string[];
  workspace: string | null;
}

export interface NewBranch extends Definition {
  id: string;
  name: string;
  kind: BranchKind;
  scope?: string;
  parent_id?: string | null;
  parent_checkpoint_id?: string | null;
  predecessor?: BranchRow;
  base?: { id: string; step: number };
}

export const baseAtHead = ({ head_id, head_step }: Head): NewBranch["base"] =>
  head_id === null || head_step === null ? undefined : { id: head_id, step: head_step };

export const definitionOf = ({ workflow, needs, spec, input, forkable }: Definition): Definition => ({
  workflow,
  needs,
  spec,
  input,
  forkable,
});

/** Adds the row, `created` but not yet in the queue. */
export function* insertBranch(run: LockedRun, branch: NewBranch): Tx<Head> {
  const { id, name, kind, predecessor, base } = branch;
  const parentId = branch.parent_id ?? null;
  const head: Head = { id, head_id: base?.id ?? null, head_step: base?.step ?? null };
  yield sql`
    INSERT INTO branches (id, run_id, line_id, scope, name, kind, workflow, needs, spec, input, forkable, parent_id,
      parent_checkpoint_id, predecessor_id, base_id, head_id, head_step, status, created_at)
    VALUES (${id}, ${run.id}, ${predecessor?.line_id ?? id}, ${branch.scope ?? id}, ${name}, ${kind},
      ${branch.workflow}, ${branch.needs}, ${seal(branch.spec)}, ${seal(branch.input)}, ${branch.forkable}, ${parentId},
      ${branch.parent_checkpoint_id ?? null}, ${predecessor?.id ?? null}, ${head.head_id}, ${head.head_id},
      ${head.head_step}, 'created', ${run.now})`;
  if (predecessor) yield sql`UPDATE branches SET successor_id = ${id} WHERE id = ${predecessor.id}`;
  yield run.record(head, "branch_created", { name, kind, parent_branch_id: parentId });
  return head;
}

/** Adds a checkpoint after the head, and moves `head` on. The caller stores the new head. */
export function* insertCheckpoint(run: RunLog, head: Head, fence: number, checkpoint: NewCheckpoint): Tx<void> {
  const { id, label, next } = checkpoint;
  const step = (head.head_step ?? -1) + 1;
  yield sql`
    INSERT INTO checkpoints (id, run_id, branch_id, parent_id, step, seq, fence, label, next, workspace, created_at,
      depth, credit, state)
    VALUES (${id}, ${run.id}, ${head.id}, ${head.head_id}, ${step},
      (SELECT max(seq) + 1 FROM events WHERE run_id = ${run.id}), ${fence}, ${JSON.stringify(label)},
      ${JSON.stringify(next)}, ${checkpoint.workspace}, {now}, ${checkpoint.depth}, ${checkpoint.credit},
      ${seal(checkpoint.state)})`;
  head.head_id = id;
  head.head_step = step;
  yield run.record(head, "checkpoint", { step, label, next });
}

/** Adds a branch and queues it. `changes` become its first checkpoint, which no lease wrote. */
export function* createBranch(run: LockedRun, branch: NewBranch, changes?: NewCheckpoint): Tx<void> {
  const head = yield* insertBranch(run, branch);
  if (changes) {
    yield* insertCheckpoint(run, head, 0, changes);
    yield sql`UPDATE branches SET head_id = ${head.head_id}, head_step = ${head.head_step} WHERE id = ${head.id}`;
  }
  yield* enqueue(run, branch.id);
}

export const successorOf = (predecessor: BranchRow, id: string): NewBranch => ({
  ...definitionOf(predecessor),
  id,
  name: predecessor.name,
  kind: "successor",
  scope: predecessor.scope,
  parent_id: predecessor.parent_id,
  parent_checkpoint_id: predecessor.parent_checkpoint_id,
  predecessor,
  base: baseAtHead(predecessor),
});

/** Carries on from an ended branch's head, with what it had saved since. */
export function* retryBranch(run: LockedRun, predecessor: BranchRow, id: string): Tx<void> {
  yield* createBranch(run, successorOf(predecessor, id));
  yield sql`UPDATE pending_edits SET branch_id = ${id} WHERE branch_id = ${predecessor.id}`;
}
