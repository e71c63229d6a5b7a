import { setMaxListeners } from "node:events";
import { MetaHarnessError, messageOf } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { ChildChange } from "../store/operations/children.ts";
import type { Claimed } from "../store/operations/claim.ts";
import {
  type Change,
  commit,
  type Lease,
  type NewEvent,
  type Outcome,
  StaleFenceError,
  type Standing,
  standingAfter,
} from "../store/operations/commit.ts";
import type { NewCheckpoint } from "../store/operations/create.ts";
import type { BranchRow } from "../store/operations/rows.ts";
import type { Fit } from "../store/operations/spend.ts";
import { type HeadState, loadBranch } from "../store/operations/state.ts";
import { RunBlobs } from "../store/run-blobs.ts";
import type { Store } from "../store/store.ts";
import { StateTree } from "../store/values/state-tree.ts";
import type { WorkingCopy } from "../workspace/working-copy.ts";
import { type BranchInput, type BranchSpec, findBuiltin, specOf } from "./definition.ts";
import type { Heartbeat, LoadedCode, Observer, WorkerPorts } from "./ports.ts";
import type { ChunkWriter, Stream } from "./relay.ts";
import type { WarmThreads } from "./warm-threads.ts";

/** What a worker gives each of its branches. */
export interface Surroundings {
  ports: WorkerPorts;
  store: Store;
  heartbeat: Heartbeat;
  chunks: ChunkWriter;
  observer: Observer;
  warm: WarmThreads;
  leaseMs: number;
}

/** Why a branch's signal fires when the worker gives it up unharmed. */
export class HandedBack extends MetaHarnessError {
  constructor(readonly reason: string) {
    super("handed_back", "The worker has handed this branch back.");
  }
}

/** A branch under a lease: its state and files, and the one queue through which they are committed. */
export class ClaimedBranch {
  readonly row: BranchRow;
  readonly lease: Lease;
  readonly spec: BranchSpec;
  readonly blobs: RunBlobs;
  input: BranchInput = { input: undefined, config: {} };
  answers = new Map<string, unknown>();
  state: StateTree;
  code: LoadedCode | undefined;
  stream: Stream | undefined;
  /** Children that no commit holds yet, by key. */
  readonly unsavedChildren = new Map<string, ChildChange>();
  /** Set to have the branch handed back after its next checkpoint. */
  makeWay = false;
  /** Until its first commit, a branch that has crashed workers runs alone. */
  hasCommitted = false;
  /** Set by a workflow that threw if its state, as it stands, is safe for a resume to start from. */
  savesOnFailure = false;

  private readonly stopper = new AbortController();
  private readonly clockOffsetMs: number;
  private copy: WorkingCopy | undefined;
  private box: Promise<Sandbox> | undefined;
  private tree: string | null = null;
  private mark: { label: string; tree: string | undefined } | undefined;
  private skipped = "[]";
  private entries: (NewEvent | NewCheckpoint)[] = [];
  private children: ChildChange[] = [];
  private hasPendingEdits = false;
  private readonly cleanups: (() => void | Promise<void>)[] = [];
  private closed = false;
  private commits = 0;
  private standing: Standing;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    readonly around: Surroundings,
    { branch, now }: Claimed,
  ) {
    setMaxListeners(0, this.stopper.signal);
    this.row = branch;
    this.lease = { runId: branch.run_id, branchId: branch.id, fence: branch.fence };
    this.standing = { last_commit: branch.last_commit, head_id: branch.head_id, head_step: branch.head_step };
    this.spec = specOf(branch);
    this.clockOffsetMs = now - around.ports.clock.nowMs();
    this.blobs = new RunBlobs(around.store, branch.run_id, (blobs) => this.write({ blobs }));
    this.state = new StateTree(this.blobs.packer);
  }

  get signal(): AbortSignal {
    return this.stopper.signal;
  }

  get hasWorkspace(): boolean {
    return this.copy !== undefined;
  }

  get workspace(): WorkingCopy {
    if (this.copy) return this.copy;
    throw new MetaHarnessError("no_workspace", "This branch has no workspace. Start its run with --workspace DIR.");
  }

  /** The time of day by the database's clock. */
  now(): number {
    return this.around.ports.clock.nowMs() + this.clockOffsetMs;
  }

  stop(reason: unknown): void {
    this.stopper.abort(reason);
  }

  /** If the temporary folder was emptied, nothing done since can be trusted: the next claim restores the files. */
  checkWorkspace(): void {
    if (this.copy?.isLost) this.stop(new HandedBack("workspace_lost"));
  }

  async load(): Promise<void> {
    const { around, row } = this;
    const fromInput = this.spec.restartsWhole === true;
    const warm = fromInput ? undefined : around.warm.takeState(row.line_id, row.head_id);
    const { input, answers, ...read } = await around.store.read(loadBranch, row, fromInput, warm !== undefined);
    const state = (read.state ?? warm) as HeadState;
    this.blobs.know(state.blobs);
    this.input = input as BranchInput;
    this.answers = answers;
    // A fork has its parent's input, but not its reader.
    const modes = this.row.parent_id === null ? this.input.streamModes : undefined;
    this.stream = modes && this.around.chunks.open(this.lease, modes);
    this.state = new StateTree(this.blobs.packer, state);
    this.hasPendingEdits = state.pending.length > 0 || this.spec.restartsWhole === true;
    this.tree = state.workspace ?? this.spec.workspace ?? null;
    if (this.tree === null || findBuiltin(this.around.ports.builtins, this.spec.workflow)?.keepsOwnFiles) return;
    this.copy = await this.around.ports.openWorkspace(this.blobs, this.tree);
    // The lease may have ended, and `close` run, meanwhile.
    if (this.signal.aborted) await this.copy.remove();
  }

  sandbox(): Promise<Sandbox> {
    this.signal.throwIfAborted();
    const spec = this.spec.sandbox ?? { mode: "subprocess" };
    const folder = spec.mode === "docker" ? this.copy?.folder : this.workspace.folder;
    this.box ??= this.around.ports.openSandbox(spec, folder).catch((error: unknown) => {
      this.box = undefined;
      throw error;
    });
    return this.box;
  }

  /** Takes what a step emitted and spawned into the next commit. */
  absorb(output: { events?: NewEvent[]; children: ChildChange[] }): void {
    for (const event of output.events?.splice(0) ?? []) this.entries.push(event);
    for (const child of output.children.splice(0)) this.children.push(child);
  }

  get hasUnsavedChildren(): boolean {
    return this.children.length > 0;
  }

  /** Makes the state as it is now a checkpoint of the next commit, with the files of the last snapshot. */
  stage(label: string, next: readonly string[]): void {
    const id = this.around.ports.random.id();
    this.entries.push({ id, label, next, workspace: this.tree, ...this.state.takeCheckpoint() });
  }

  markCheckpoint(label: string, tree: string | undefined): void {
    this.mark = { label, tree };
  }

  /** Call it only when no step is using the workspace. */
  async checkpoint(label: string, next: readonly string[]): Promise<void> {
    if (this.copy) await this.snapshot();
    this.signal.throwIfAborted();
    this.tree = this.mark?.tree ?? this.tree;
    this.stage(this.mark?.label ?? label, next);
    this.mark = undefined;
    await this.flush(false);
    if (this.makeWay) this.stop(new HandedBack("make_way"));
  }

  /** Commits changes to the state without making a checkpoint. */
  savePending(): Promise<void> {
    this.signal.throwIfAborted();
    return this.flush(true);
  }

  /** Stages a checkpoint if state, files or children have changed since the last one. */
  async stageChanges(label: string, next: readonly string[]): Promise<void> {
    const before = this.tree;
    if (this.copy) await this.snapshot();
    const spawned = this.children.some((child) => child.action !== "retry");
    if (this.state.changed || spawned || this.tree !== before) this.stage(label, next);
  }

  /** The last commit of this lease. */
  finish(outcome: Outcome, withPending = false): Promise<void> {
    return this.flush(withPending, outcome);
  }

  /** After `finish`: leaves the state for the line's next claim in this process. */
  keepWarm(): void {
    const { head_id: checkpointId } = this.standing;
    const isStored = !this.state.changed && !this.hasPendingEdits && this.entries.length === 0 && this.blobs.isSaved;
    if (checkpointId === null || !isStored) return;
    const warm = { ...this.state.release(), checkpointId, workspace: this.tree, blobs: this.blobs.known };
    this.around.warm.keepState(this.row.line_id, warm);
  }

  /** Ends the lease and commits nothing else, whatever became of earlier commits. */
  async abandon(outcome: Outcome): Promise<void> {
    await this.queue.catch(() => {});
    await this.stream?.flush();
    await this.write({ id: `${this.lease.fence}:end`, outcome });
  }

  /** A fenced write of its own, apart from the queue of commits. */
  async write(change: Change): Promise<Fit> {
    try {
      const { store } = this.around;
      // Blobs and items are shared between runs.
      if (change.blobs?.length || change.item) return await store.write(commit, this.lease, change);
      return await store.writeTo(this.lease.runId, commit, this.lease, change);
    } catch (error) {
      if (error instanceof StaleFenceError) this.stop(error);
      throw error;
    }
  }

  onClose(cleanup: () => void | Promise<void>): void {
    this.cleanups.push(cleanup);
    if (this.closed) void this.cleanUp();
  }

  async close(): Promise<void> {
    await this.cleanUp();
    try {
      await (await this.box?.catch(() => undefined))?.close();
    } finally {
      await this.copy?.remove();
    }
  }

  private async cleanUp(): Promise<void> {
    for (let cleanup = this.cleanups.pop(); cleanup; cleanup = this.cleanups.pop()) {
      try {
        await cleanup();
      } catch (error) {
        this.around.ports.log("warn", "a cleanup failed", { branch_id: this.row.id, error: messageOf(error) });
      }
    }
    this.closed = true;
  }

  private async snapshot(): Promise<void> {
    const { tree, skipped } = await this.workspace.snapshot();
    this.tree = tree;
    const listed = JSON.stringify(skipped);
    if (listed !== this.skipped && skipped.length > 0) {
      this.entries.push({
        type: "files_skipped",
        data: this.blobs.packer.text(withoutSecrets({ skipped }), "skipped"),
      });
    }
    this.skipped = listed;
  }

  /** What is staged while one commit is in flight goes together in the next. After a failed one, all fail. */
  private flush(withPending: boolean, outcome?: Outcome): Promise<void> {
    if (this.copy?.isLost) {
      this.checkWorkspace();
      return Promise.reject(this.signal.reason);
    }
    const sent = this.queue.then(() => this.send(withPending, outcome));
    this.queue = sent;
    sent.catch((error: unknown) => this.stop(error));
    return sent;
  }

  private async send(withPending: boolean, outcome: Outcome | undefined): Promise<void> {
    // A branch that was stopped in the middle of a change may hold half of it.
    if (withPending && !outcome) this.signal.throwIfAborted();
    // Events go with the state that they belong to, so a commit between checkpoints holds both or neither.
    const sendsAll = withPending || outcome !== undefined;
    const lastCheckpoint = this.entries.findLastIndex((entry) => "state" in entry);
    const entries = this.entries.splice(0, sendsAll ? this.entries.length : lastCheckpoint + 1);
    const pendingEdits = withPending ? this.state.takePending() : undefined;
    if (entries.length === 0 && !pendingEdits && !outcome) return;
    const children = this.children.splice(0);
    const absorbs = this.hasPendingEdits && lastCheckpoint >= 0;
    const id = `${this.lease.fence}:${++this.commits}`;
    const { leaseMs } = this.around;
    const change = { id, after: this.standing, leaseMs, entries, absorbs, pendingEdits, children, outcome };
    // Or a crash would lose chunks of a step that never runs again.
    if (this.stream) await this.stream.flush();
    await this.blobs.saveWith((blobs) => this.write({ ...change, blobs }));
    this.standing = standingAfter(this.standing, change);
    this.hasPendingEdits = pendingEdits !== undefined || (this.hasPendingEdits && !absorbs);
    this.hasCommitted = true;
    for (const child of children) if ("key" in child) this.unsavedChildren.delete(child.key);
  }
}
