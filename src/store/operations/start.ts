import { InputError } from "../../base/errors.ts";
import type { SpendCap } from "../records.ts";
import { one, sql, type Tx } from "../sql.ts";
import { seal } from "../values/seal.ts";
import { type BlobRow, writeBlobs } from "./blobs.ts";
import type { NewEvent } from "./commit.ts";
import { createBranch, type Definition, insertBranch, type NewBranch } from "./create.ts";
import { LockedRun, lockRun } from "./rows.ts";

export interface NewRun extends Partial<SpendCap> {
  id: string;
  name: string;
  /** Renames an earlier run of that name instead of refusing. */
  fresh?: boolean;
  /** A conversation that is idle, not finished, between its turns. `prune` takes it only by name or age. */
  thread?: boolean;
  maxRunning?: number;
  rootId: string;
  root: Definition;
  blobs: readonly BlobRow[];
}

/** Gives nothing if an earlier attempt, whose reply was lost, has made the run. */
function* insertRun(run: NewRun): Tx<LockedRun | undefined> {
  if (run.fresh) {
    yield sql`
      UPDATE runs SET name = substr(name, 1, 80) || '~' || substr(id, 1, 8) WHERE name = ${run.name} AND id <> ${run.id}`;
  }
  const made = yield* one<{ created_at: number }>`
    INSERT INTO runs (id, name, workflow, main_line, max_running, max_cost_usd, max_tokens, is_thread, created_at)
    VALUES (${run.id}, ${run.name}, ${run.root.workflow}, ${run.rootId}, ${run.maxRunning ?? null},
      ${run.maxCostUsd ?? null}, ${run.maxTokens ?? null}, ${run.thread ? 1 : 0}, {now})
    ON CONFLICT DO NOTHING RETURNING created_at`;
  if (made) {
    // An earlier attempt's run may have ended and gone. Looked for after the insert, which waits for a prune under way.
    if (yield* one`SELECT id FROM pruned_runs WHERE id = ${run.id}`) {
      throw new InputError("unknown_run", `Run ${run.id} was started, and has since ended and been pruned.`);
    }
    yield* writeBlobs(run.id, run.blobs);
    return new LockedRun(run.id, made.created_at);
  }
  if (yield* one`SELECT id FROM runs WHERE id = ${run.id}`) return undefined;
  throw new InputError(
    "run_name_in_use",
    `A run named ${JSON.stringify(run.name)} exists. Resume it, choose another --run-name, or set it aside with --fresh.`,
  );
}

const rootOf = (run: NewRun): NewBranch => ({ ...run.root, id: run.rootId, name: run.name, kind: "root" });

export function* startRun(run: NewRun): Tx<void> {
  const locked = yield* insertRun(run);
  if (locked) yield* createBranch(locked, rootOf(run));
}

/** Work that was done elsewhere. `result` is packed. */
export interface FinishedBranch {
  id: string;
  name: string;
  result: string;
  events: readonly NewEvent[];
}

function* insertFinished(run: LockedRun, branch: NewBranch, { result, events }: FinishedBranch): Tx<void> {
  const head = yield* insertBranch(run, branch);
  for (const { type, data } of events) yield run.append(head, type, data);
  yield sql`UPDATE branches SET status = 'completed', result = ${seal(result)}, ended_at = ${run.now} WHERE id = ${head.id}`;
  yield run.record(head, "completed");
}

export function* importRun(run: NewRun, result: string, children: readonly FinishedBranch[]): Tx<void> {
  const locked = yield* insertRun(run);
  if (!locked) return;
  yield* insertFinished(locked, rootOf(run), { id: run.rootId, name: run.name, result, events: [] });
  for (const child of children) {
    const { id, name } = child;
    yield* insertFinished(locked, { ...run.root, id, name, kind: "child", parent_id: run.rootId }, child);
  }
}

/** Stores blobs ahead of the write that names them, in a run that exists. */
export function* addBlobs(runId: string, blobs: readonly BlobRow[]): Tx<void> {
  yield* lockRun(runId);
  yield* writeBlobs(runId, blobs);
}
