// The package's values, apart from `connect`. Stored workflows get these very objects for `meta-harness`.
export { defineHarness } from "../agent/harness/define.ts";
export { MetaHarnessError } from "../base/errors.ts";
export { currentBranch } from "../runtime/branch-context.ts";
export { defineWorkflow } from "../runtime/workflow.ts";
