// The package's values. Stored workflows get this very module for `meta-harness`.
export { defineHarness } from "../agent/harness/define.ts";
export { currentBranch } from "../runtime/branch-context.ts";
export { defineWorkflow } from "../runtime/workflow.ts";
export { connect } from "./connect.ts";
