/// <reference types="node" preserve="true" />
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
export { connect, currentBranch, defineHarness, defineWorkflow } from "./api/library.ts";
export type { RunOptions } from "./api/start-workflow.ts";
export type { Action, Trajectory } from "./diagnose/actions/action.ts";
export type { Hit, Predicate } from "./diagnose/predicates/predicate.ts";
export type { BranchContext } from "./runtime/branch-context.ts";
export type { StepOptions, Workflow, WorkflowContext } from "./runtime/workflow.ts";
export type { Branch, Checkpoint, Event, Run } from "./store/records.ts";
