// The workflow `agent-solve`: the user's own agent on a copy of a folder, with the patch as its result.
import type { SolveValues } from "../../../agent/solve.ts";
import { verify } from "../../../agent/tools/inspect.ts";
import { tokensOf, usageOf } from "../../../model/usage.ts";
import { hostBranch } from "../../../runtime/branch-context.ts";
import { defineWorkflow } from "../../../runtime/workflow.ts";
import { inFreshSandbox } from "../../../sandbox/fresh.ts";
import type { ReplayReport } from "../../../traces/result.ts";
import { patchBetween } from "../../../workspace/diff.ts";
import type { AgentJob } from "./record.ts";
import { runAgent } from "./turns.ts";

const DEFAULT_TEST_TIMEOUT_MS = 60_000;

export interface AgentSolveInput extends AgentJob {
  workspace: string;
  testTimeoutMs?: number;
}

export type AgentSolved = Pick<SolveValues, "outcome" | "patch" | "model"> & { replay?: ReplayReport };

/** On a copy, so that what the tests write is not in the patch. */
async function testsPass(input: AgentSolveInput, tree: string): Promise<boolean | null> {
  const { testCommand, testTimeoutMs = DEFAULT_TEST_TIMEOUT_MS, sandbox, evaluator } = input;
  if (!testCommand) return null;
  const { blobs, signal, emit } = hostBranch();
  const { command, passed, exitCode, output } = await inFreshSandbox(
    blobs,
    tree,
    sandbox,
    (box) => verify((line, options) => box.exec(line, { ...options, signal }), testCommand, testTimeoutMs),
    { project: evaluator.project, readOnly: evaluator.mounts, hide: evaluator.hidden },
  );
  emit("verify", { command, passed, exit_code: exitCode, output, by: "grader" });
  return passed;
}

export const agentSolve = defineWorkflow((input: AgentSolveInput, context): Promise<AgentSolved> => {
  return runAgent(input, context, {
    label: "patch",
    async conclude({ stop, error, replay, workspace = input.workspace }, calls) {
      const usage = usageOf(calls);
      const spent = { turns: calls.length, usage, tokens: tokensOf(usage), shared: { effects: 0, tokens: 0 } };
      return {
        outcome: { stop, error, verified: await testsPass(input, workspace), ...spent },
        patch: await patchBetween(hostBranch().blobs, input.workspace, workspace),
        model: input.model,
        ...(replay && { replay }),
      };
    },
  });
});
