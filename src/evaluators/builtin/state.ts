import { Annotation } from "@langchain/langgraph";
import { agentChannels } from "../../agent/graph.ts";
import { TRIAL_RESULT, type TrialResult, unscoredResult } from "../../benchmark/result.ts";
import type { AgentKind, Evaluator, TrialInput } from "../../benchmark/settings.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import type { SandboxSpec } from "../../sandbox/sandbox.ts";
import type { StoredTask } from "../../tasks/task.ts";
import type { Grade } from "./grade.ts";
import { spendOf } from "./spend.ts";

export const TrialState = Annotation.Root({
  ...agentChannels,
  evaluator: Annotation<Evaluator>,
  sandbox: Annotation<SandboxSpec>,
  task: Annotation<StoredTask>,
  trial: Annotation<number>,
  agent: Annotation<AgentKind>,
  result: Annotation<TrialResult | undefined>,
});

type Values = typeof TrialState.State;

/** The last node of a trial. What the harness itself broke is a failure, whatever the files would have scored. */
export function gradingNode(grade: (input: TrialInput) => Promise<Grade>): (state: Values) => Promise<Partial<Values>> {
  return async (state) => {
    const { outcome } = state;
    const broke = outcome !== undefined && outcome.stop !== "submitted" && outcome.stop !== "turn_limit";
    const graded: Grade = broke ? { reward: 0, error: outcome.error } : await grade(state);
    const result: TrialResult = {
      ...unscoredResult(state, null),
      ...graded,
      status: graded.reward === null ? "unscored" : graded.reward > 0 ? "passed" : "failed",
      stop: outcome?.stop ?? null,
      turns: outcome?.turns ?? null,
      ...spendOf(state.effects),
    };
    hostBranch().emit(TRIAL_RESULT, result);
    return { result };
  };
}
