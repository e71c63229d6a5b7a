// The workflow `agent-trial`: one run of the user's own agent on a task, graded by the task's tests.
import { hostBranch } from "../../../runtime/branch-context.ts";
import { defineWorkflow } from "../../../runtime/workflow.ts";
import { readTask } from "../../../tasks/task.ts";
import { crashed, graded, type Judgement, TRIAL_RESULT, type TrialResult } from "../../../traces/result.ts";
import { gradeContainer } from "../../builtin/container.ts";
import { spendOf } from "../../builtin/spend.ts";
import { blankResult, type TrialInput } from "../../evaluator.ts";
import { gradeTree } from "../../grading/grade.ts";
import { conditionsOf } from "../access.ts";
import type { AgentJob, AgentSettings } from "./record.ts";
import { type Ending, runAgent } from "./turns.ts";
import type { Workplace } from "./workplace.ts";

export type AgentTrialInput = TrialInput<AgentSettings> & AgentJob;

async function judge(
  input: AgentTrialInput,
  { stop, error, workspace }: Ending,
  place?: Workplace,
): Promise<Judgement> {
  const { blobs, signal } = hostBranch();
  // Harbor verifies the work of an agent that ran out of time, and it often passes.
  if (place?.harbor && stop !== "harness_error") return gradeContainer(input, place.harbor);
  if (error !== null) return crashed(error, stop);
  const task = await readTask(blobs, input.task);
  const tested = await gradeTree({ blobs, task, sandbox: input.sandbox, signal }, workspace as string);
  return { ...graded(tested), error: tested.error, grading: tested.grading };
}

export const agentTrial = defineWorkflow((input: AgentTrialInput, context): Promise<TrialResult> => {
  return runAgent(input, context, {
    label: "grade",
    async conclude(ending, calls, place) {
      const { stop, replay } = ending;
      const result: TrialResult = {
        ...blankResult(input, conditionsOf(input)),
        stop,
        ...(await judge(input, ending, place)),
        turns: calls.length,
        ...spendOf(calls),
        ...(replay && { replay }),
      };
      hostBranch().emit(TRIAL_RESULT, result);
      return result;
    },
  });
});
