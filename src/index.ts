export {
  defineHarness,
  type Harness,
  type HookContext,
  type Message,
  type ModelReply,
  type ModelRequest,
  type Orientation,
  type Phase,
  type ToolCall,
  type ToolResult,
  type VerifyResult,
} from "./agent/harness/define.ts";
export type { Action, Trajectory } from "./refine/actions/action.ts";
export type { Hit, Predicate } from "./refine/predicates/predicate.ts";
export { type BranchContext, currentBranch } from "./runtime/branch-context.ts";
export { defineWorkflow, type StepOptions, type Workflow, type WorkflowContext } from "./runtime/workflow.ts";
