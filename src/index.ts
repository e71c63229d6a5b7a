/// <reference types="node" preserve="true" />
import { type Client, clientOver } from "./api/connect.ts";

export type {
  Harness,
  HookContext,
  Message,
  ModelReply,
  ModelRequest,
  Orientation,
  Phase,
  ToolCall,
  ToolResult,
  VerifyResult,
} from "./agent/harness/define.ts";
export type { Chunk, Client, ForkOptions, StreamMode } from "./api/connect.ts";
export type { BenchmarkSpec, CompareSpec } from "./api/evaluation-spec.ts";
export * from "./api/library.ts";
export type { LoopSpec } from "./api/loop-spec.ts";
export type { SearchBranch } from "./api/operations.ts";
export type { RunOptions } from "./api/start-workflow.ts";
export type { BenchmarkResult } from "./benchmark/settings.ts";
export type { Action, Trajectory } from "./diagnose/actions/action.ts";
export type { Hit, Predicate } from "./diagnose/predicates/predicate.ts";
export type { Verdict } from "./gate/verdict.ts";
export type { BranchContext } from "./runtime/branch-context.ts";
export type { StepOptions, Workflow, WorkflowContext } from "./runtime/workflow.ts";
export type { Branch, Checkpoint, Event, Run } from "./store/records.ts";

/** `db` is a SQLite path or a Postgres URL, with the CLI's defaults. The database is opened on first use. */
export function connect({ db }: { db?: string } = {}): Client {
  return clientOver(async () => (await import("./api/client.ts")).openClient({ db }));
}
