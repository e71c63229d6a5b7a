import { InputError } from "../base/errors.ts";
import type { BlobReader } from "../store/blobs.ts";
import type { StateTree } from "../store/values/state-tree.ts";
import type { BranchContext } from "./branch-context.ts";

export interface StepOptions {
  /** Attempts after the first. None by default. */
  retries?: number;
  /** The wait before the first retry, doubled for each later one and jittered. 200 ms by default. */
  backoffMs?: number;
  maxBackoffMs?: number;
  /** The limit for one attempt. */
  timeoutMs?: number;
}

export interface AskOptions {
  /** Restarts do not extend it. */
  timeoutMs?: number;
}

export interface WorkflowContext extends Pick<BranchContext, "spawn" | "join"> {
  /** In a thread, what the last completed turn returned. */
  readonly previous: unknown;
  /** Runs `work` unless its result is already committed, and gives that result. */
  step<Result>(name: string, work: () => Result | Promise<Result>, options?: StepOptions): Promise<Result>;
  /** Waits, holding no worker, for `meta-harness answer`. */
  ask<Answer = unknown>(name: string, question?: unknown): Promise<Answer>;
  /** Gives `undefined` if no answer has come in time, and the question is then closed. */
  ask<Answer = unknown>(name: string, question: unknown, options: AskOptions): Promise<Answer | undefined>;
  /** Waits, holding no worker. Restarts do not extend it. */
  sleep(name: string, ms: number): Promise<void>;
}

export interface Workflow<Input = unknown, Result = unknown> {
  readonly kind: "meta-harness/workflow";
  run(input: Input, context: WorkflowContext): Result | Promise<Result>;
}

/** Makes plain async code durable. Outside its steps the code must be deterministic: it runs again on every resume. */
export function defineWorkflow<Input, Result>(
  run: (input: Input, context: WorkflowContext) => Result | Promise<Result>,
): Workflow<Input, Result> {
  return { kind: "meta-harness/workflow", run };
}

export function isWorkflow(value: unknown): value is Workflow {
  return (value as Partial<Workflow> | null)?.kind === "meta-harness/workflow";
}

/** Refuses a graph for a step workflow's state, and the other way round. */
export function checkKind(state: StateTree, workflow: object): void {
  const stored = state.get(["kind"]);
  if (stored === undefined || stored === (isWorkflow(workflow) ? "steps" : "graph")) return;
  const kinds =
    stored === "graph"
      ? "a LangGraph graph, and this code is a step workflow"
      : "a step workflow, and this code is not one";
  throw new InputError("workflow_mismatch", `The checkpoint is of ${kinds}.`);
}

declare const TYPES: unique symbol;

/** Names a built-in workflow, and carries the types of its input and result for `spawn`, `join` and `settle`. */
export interface BuiltinName<Input = never, Result = unknown> {
  readonly builtin: string;
  readonly [TYPES]?: (input: Input) => Result;
}

/** Declare it beside the input's type and apart from the workflow's code, which a parent then need not load. */
export const builtinName = <Input, Result>(builtin: string): BuiltinName<Input, Result> => ({ builtin });

/** A child's id or key. One that `spawn` gave knows the type of the child's result. */
export type ChildId<Result = unknown> = string & { readonly [TYPES]?: Result };

/** Of the run whose state is being changed. */
export interface StateContext {
  blobs: BlobReader;
  maxCostUsd: number | null;
}

/** A workflow that ships with the product. Raise `version` when stored branches could not run on the new code. */
export interface Builtin {
  name: string;
  version: number;
  /** Gives a `Workflow` or a LangGraph graph. Import it here, so that a worker loads only what it runs. */
  load(): Promise<object>;
  /** Its steps work in a folder of their own and name each checkpoint's tree, so a claim restores no workspace. */
  keepsOwnFiles?: true;
  /** Throws an `InputError` if a fork or resume has changed the state to one that cannot run. */
  checkState?(state: Record<string, unknown>, context: StateContext): Promise<void>;
}
