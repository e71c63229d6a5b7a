export { type BranchContext, currentBranch } from "./runtime/branch-context.ts";
export { defineWorkflow, type StepOptions, type Workflow, type WorkflowContext } from "./runtime/workflow.ts";
