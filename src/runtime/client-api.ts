import type { SandboxSpec } from "../sandbox/sandbox.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import type { EventQuery } from "../store/operations/events.ts";
import type { Page } from "../store/operations/look.ts";
import type { Branch, BranchSummary, Checkpoint, Event, Item, Run, SpendCap, WorkerRecord } from "../store/records.ts";
import type { FollowOptions, StreamChunk } from "./relay.ts";

export type { EventQuery, Page };

/**
 * Looks at the store. A `run` is a name or id; a `branch` is an id, or a run for the newest branch of its main
 * line; a `checkpoint` is an id or `BRANCH@STEP`. A unique prefix of an id is enough.
 */
export interface Reader {
  /** Newest first. */
  runs(page?: Page): Promise<Run[]>;
  run(run: string): Promise<Run>;
  /** Oldest first. */
  branches(run: string, page?: Page): Promise<Branch[]>;
  /** With `changedAfter`, only the branches that have an event past that `seq`. */
  branchSummaries(run: string, query?: Page & { changedAfter?: number }): Promise<BranchSummary[]>;
  status(branch: string): Promise<Branch>;
  /** What a branch was started with. */
  input(branch: string): Promise<unknown>;
  /** The branches that hold this one up and wait for a person: itself, its children, or an earlier turn. */
  blockers(branch: string): Promise<Branch[]>;
  /** Oldest first, inherited ones included. Reads no state. */
  checkpoints(branch: string, page?: Page): Promise<Checkpoint[]>;
  checkpoint(checkpoint: string): Promise<Checkpoint>;
  show(checkpoint: string): Promise<Checkpoint & { state: Record<string, unknown> }>;
  events(run: string, query?: EventQuery): Promise<Event[]>;
  /** A branch's events, after those that it inherited from before its fork point or from its predecessors. */
  history(branch: string, types?: readonly string[]): Promise<Event[]>;
  /** Every event past `after`, once and in order, until the signal fires. Reads only as fast as it is consumed. */
  follow(run: string, options?: { after?: number; signal?: AbortSignal }): AsyncIterable<Event>;
  /** The stream of a branch that was started with `streamModes`, a page at a time. It takes a whole id. */
  chunks(branchId: string, options?: FollowOptions): AsyncIterable<StreamChunk[]>;
  blobsOf(runId: string): BlobReader;
  item(namespace: readonly string[], key: string): Promise<Item | undefined>;
  /** The items in and below a namespace. */
  items(namespace: readonly string[], page?: Page): Promise<Item[]>;
  workers(): Promise<WorkerRecord[]>;
}

/** A run that is not started yet, so that its files can be stored first. */
export interface Draft {
  readonly runId: string;
  readonly blobs: Blobs;
}

/** A user's workflow. `code` is the tree that holds the bundle. */
export interface CodeRef {
  code: string;
  export: string;
  file: string;
}

export type WorkflowRef = { builtin: string; version: number } | CodeRef;

export interface StartRequest extends Partial<SpendCap> {
  draft?: Draft;
  /** A string names a built-in. */
  workflow: WorkflowRef | string;
  input?: unknown;
  runName?: string;
  /** Renames an earlier run of that name instead of refusing. */
  fresh?: boolean;
  /** Marks a run that is waiting for its next turn once it has ended, which `prune` then spares. */
  thread?: boolean;
  /** A tree in the draft's blobs. */
  workspace?: string;
  sandbox?: SandboxSpec;
  /** A graph's `configurable` values. */
  config?: Record<string, unknown>;
  /** LangGraph's stream modes, whose chunks any worker then stores for `chunks` to read. */
  streamModes?: readonly string[];
  stepTimeoutMs?: number;
  /** How many of the run's branches may run at once, over all workers. */
  maxRunning?: number;
}

export interface ForkRequest {
  /** Replaces values in the state by dotted path, bypassing reducers. */
  mods?: Record<string, unknown>;
  /** Goes through a graph's reducers. */
  update?: unknown;
  name?: string;
  count?: number;
  workflow?: WorkflowRef;
}

export interface ResumeRequest extends Partial<SpendCap> {
  /** Changes to an ended branch's state, with which its successor carries on. */
  mods?: Record<string, unknown>;
  /** The step of the branch's history that the successor carries on from; its head by default. */
  fromStep?: number;
  /** New code, in the run's blobs, for a failed branch's successor, or for a waiting branch and the turns behind it. */
  workflow?: CodeRef;
}

export interface AnswerOptions {
  /** Which question, if several are open. */
  id?: string;
  /** Goes through a graph's reducers before the node that waited runs. */
  update?: Record<string, unknown>;
}

export interface ImportedBranch {
  name: string;
  result: unknown;
  events: { type: string; data: unknown }[];
}

/** Changes the store. Nothing here runs a workflow: workers do. */
export interface Control extends Reader {
  draft(): Draft;
  /** For adding to an existing run's blobs. They are stored before the next fork, resume or turn. */
  blobsFor(runId: string): Blobs;
  start(request: StartRequest): Promise<Branch>;
  /** Queues the next turn after the newest branch of `thread`'s line. */
  nextTurn(
    thread: string,
    request: Pick<StartRequest, "input" | "config" | "streamModes"> & { workflow?: WorkflowRef },
  ): Promise<Branch>;
  fork(checkpoint: string, request?: ForkRequest): Promise<Branch[]>;
  /** Wakes a paused branch and its paused children, or gives a failed one a successor. Gives the branch to follow. */
  resume(branch: string, request?: ResumeRequest): Promise<Branch>;
  cancel(branch: string): Promise<Branch>;
  answer(branch: string, value: unknown, options?: AnswerOptions): Promise<Branch>;
  /** Stores work that was done elsewhere: a completed root with `result`, and completed children that cannot be forked. */
  importRun(request: {
    draft?: Draft;
    runName?: string;
    result: unknown;
    branches: Iterable<ImportedBranch> | AsyncIterable<ImportedBranch>;
  }): Promise<Run>;
  /** `undefined` removes the item. */
  putItem(namespace: readonly string[], key: string, value: unknown): Promise<void>;
  /** Gives the branch once it has ended, or nothing but a person can move it on. */
  settled(branch: string, signal?: AbortSignal): Promise<Branch>;
}
