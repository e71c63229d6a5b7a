import { AsyncLocalStorage } from "node:async_hooks";
import { MetaHarnessError } from "../base/errors.ts";
import type { ExecOptions, ExecResult, Sandbox, SandboxSpec } from "../sandbox/sandbox.ts";
import type { Blobs } from "../store/blobs.ts";
import type { Lease } from "../store/operations/commit.ts";
import type { PauseReason, Spend } from "../store/records.ts";
import type { Reader } from "./client-api.ts";
import type { BuiltinName, ChildId } from "./workflow.ts";

/** A `defineWorkflow` value, a graph that the workflow's file exports, or the name of such an export. */
export type Spawnable = object | string;

/** What a step or node knows of the branch that runs it. */
export interface BranchContext {
  readonly id: string;
  readonly runId: string;
  /** This claim's private copy of the branch's folder. Throws if the branch has none. */
  readonly workspace: string;
  /** Fires when the branch is cancelled or handed back, the lease is lost, or the step times out. */
  readonly signal: AbortSignal;
  /** The same for every attempt at this step, and different in a fork. */
  readonly idempotencyKey: string;
  /** Runs a shell command in the workspace. */
  exec(command: string, options?: ExecOptions): Promise<ExecResult>;
  /** Adds an event to the run's log, in the commit of this step. */
  emit(type: string, data?: unknown): void;
  /** Makes a child branch, once for each key, and gives its id. */
  spawn(key: string, workflow: Spawnable, input?: unknown): Promise<string>;
  /**
   * The results of children, named by id or key; throws if one failed. While they run the branch waits
   * without a slot, and the step that called this runs again when they have ended.
   */
  join<Result = unknown>(child: ChildId<Result>): Promise<Result>;
  join<Result = unknown>(children: readonly ChildId<Result>[]): Promise<Result[]>;
}

export interface ChildOptions {
  name?: string;
  /** The tree that its workspace starts from. It must be in this run's blobs. */
  workspace?: string;
  sandbox?: SandboxSpec;
  /** For work that a snapshot cannot hold: every claim starts from the input again, and forks are refused. */
  restartsWhole?: boolean;
}

export type ChildOutcome<Result = unknown> =
  | { branchId: string; status: "completed"; result: Result }
  /** `code` is that of the `MetaHarnessError` that brought the child down, if one did. */
  | { branchId: string; status: "failed" | "cancelled"; error: string; code?: string };

export interface Reservation {
  /** Replaces the worst case by what was really spent. */
  settle(spent: Spend): Promise<void>;
}

/** What the built-in workflows get beyond users' workflows. It is not public, so it is free to change. */
export interface HostContext extends Omit<BranchContext, "spawn"> {
  readonly name: string;
  readonly blobs: Blobs;
  /** The SQLite file's absolute path, or the Postgres URL: what to keep from an outside program. */
  readonly database: string;
  /** Reads the store, other runs included. Keep what you read in the step's result: it may differ next time. */
  readonly reader: Reader;
  spawn<Input, Result>(
    key: string,
    workflow: BuiltinName<Input, Result>,
    input: NoInfer<Input>,
    options?: ChildOptions,
  ): Promise<ChildId<Result>>;
  /** Unchecked: for a built-in whose name is only known at run time. */
  spawn(key: string, workflow: string, input?: unknown, options?: ChildOptions): Promise<string>;
  /** As `join`, but a child's failure is an outcome, not an error. */
  settle<Result = unknown>(children: readonly ChildId<Result>[]): Promise<ChildOutcome<Result>[]>;
  /** The workspace's tree as it is now. */
  snapshot(): Promise<string>;
  /** Labels this step's checkpoint. A built-in that `keepsOwnFiles` also gives the tree that it holds. */
  markCheckpoint(label: string, tree?: string): void;
  /** The sandbox behind `exec`: opened on first use, closed with the claim. */
  sandbox(): Promise<Sandbox>;
  /** Sets the worst case against the run's cap. If it does not fit, the branch waits and the step runs again. */
  reserve(worstCase: Spend, options?: { fromSetAside?: boolean }): Promise<Reservation>;
  /** As `reserve`, but gives nothing where the branch would have to wait. It still works once its step has ended. */
  tryReserve(worstCase: Spend, options?: { fromSetAside?: boolean }): Promise<Reservation | undefined>;
  /** Keeps this much of the run's cap for reservations that are `fromSetAside`. */
  setAside(amount: Spend): Promise<void>;
  /**
   * Makes the branch wait for `resume`, after which the step runs again. A pause with a key returns at once
   * on that second run; one without never returns. In a graph it leaves by throwing: see `isSuspension`.
   */
  pause(reason: PauseReason, message: string, key?: string): Promise<void>;
  /** Waits for `meta-harness answer`, after which the step runs again and gets the value. Leaves as `pause` does. */
  ask<Answer = unknown>(id: string, question: unknown): Promise<Answer>;
  /** Writes a long-term item now, under the fence. `undefined` removes it. */
  putItem(namespace: readonly string[], key: string, value: unknown): Promise<void>;
  /**
   * Runs `cleanup` when this claim ends, for any reason, before the sandbox closes and the workspace is removed. The
   * last one added runs first. If the claim has already ended, it runs at once. An error that it throws is logged.
   */
  onClaimEnd(cleanup: () => void | Promise<void>): void;
  /** A passing note for whoever watches in this process. It is not stored. */
  progress(text: string): void;
}

/** True for what `join`, `settle`, `reserve`, `pause` and `ask` throw inside a graph. Throw it on, or the node does not wait. */
export function isSuspension(error: unknown): boolean {
  return (error as { is_bubble_up?: unknown } | null)?.is_bubble_up === true;
}

/** Whose code is running. `isStep` is false in a step workflow's own function. */
export interface Running {
  lease: Lease;
  isStep: boolean;
  context(): HostContext;
}

export const runningStep = new AsyncLocalStorage<Running>();

export function hostBranch(): HostContext {
  const running = runningStep.getStore();
  if (!running) {
    throw new MetaHarnessError(
      "outside_step",
      "currentBranch() works only inside a step or node that meta-harness runs. Start it with: meta-harness run FILE",
    );
  }
  return running.context();
}

/** The branch that runs the calling step or node. */
export function currentBranch(): BranchContext {
  return hostBranch() as BranchContext;
}
