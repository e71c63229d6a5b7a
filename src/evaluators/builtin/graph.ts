// One trial of the built-in agent, with a checkpoint at each of its steps.
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { addAgent, agentChannels } from "../../agent/graph.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import type { SandboxSpec } from "../../sandbox/sandbox.ts";
import { readTask, type Task } from "../../tasks/task.ts";
import { crashed, graded, type Judgement, TRIAL_RESULT, type TrialResult } from "../../traces/result.ts";
import { type AgentKind, blankResult, type EvaluatorSettings } from "../evaluator.ts";
import { gradeTree } from "../grading/grade.ts";
import { agentContainer, gradeContainer, prepareContainer, solveInContainer } from "./container.ts";
import { builtinEvaluator } from "./index.ts";
import { spendOf } from "./spend.ts";

const TrialState = Annotation.Root({
  ...agentChannels,
  evaluator: Annotation<EvaluatorSettings>,
  sandbox: Annotation<SandboxSpec>,
  task: Annotation<Task>,
  trial: Annotation<number>,
  agent: Annotation<AgentKind>,
  result: Annotation<TrialResult | undefined>,
});

type State = typeof TrialState.State;

async function gradeWorkspace({ task, sandbox }: State): Promise<Judgement> {
  const branch = hostBranch();
  const { blobs, signal } = branch;
  const tested = await gradeTree(
    { blobs, task: await readTask(blobs, task), sandbox, signal },
    await branch.snapshot(),
  );
  return { ...graded(tested), error: tested.error, grading: tested.grading };
}

/** What the harness itself broke is a failure, whatever the files would have scored. */
async function grade(state: State): Promise<Partial<State>> {
  const { outcome, task } = state;
  // Harbor verifies the work of an agent that ran out of time, and it often passes.
  const gradedStops = ["submitted", "turn_limit", ...(task.harbor ? ["time_limit"] : [])];
  const broke = outcome !== undefined && !gradedStops.includes(outcome.stop);
  const result: TrialResult = {
    ...blankResult(state, builtinEvaluator.conditions(state)),
    ...(broke ? crashed(outcome.error ?? outcome.stop) : await (task.harbor ? gradeContainer : gradeWorkspace)(state)),
    stop: outcome?.stop ?? null,
    turns: outcome?.turns ?? null,
    ...spendOf(state.effects),
  };
  hostBranch().emit(TRIAL_RESULT, result);
  return { result };
}

/** An oracle's workspace starts with the solution in it. In a container, the solution is a script to run. */
function firstMove({ agent, task }: State): "orient" | "solve" | "grade" {
  if (agent === "harness") return "orient";
  return agent === "oracle" && task.harbor ? "solve" : "grade";
}

const graph = new StateGraph(TrialState)
  .addNode("prepare", prepareContainer)
  .addNode("solve", solveInContainer)
  .addNode("grade", grade);

export const trial = addAgent(graph, {
  next: "grade",
  sandbox: (state) => (state.task.harbor ? agentContainer(state) : undefined),
})
  .addConditionalEdges(START, (state) => (state.task.harbor ? "prepare" : firstMove(state)), [
    "prepare",
    "orient",
    "grade",
  ])
  .addConditionalEdges("prepare", firstMove, ["orient", "solve", "grade"])
  .addEdge("solve", "grade")
  // A fork of the last checkpoint under another harness must not end with the old harness's result.
  .addConditionalEdges(
    "grade",
    ({ agent, harness, result }) => (agent === "harness" && result?.harness !== harness ? "submit" : END),
    ["submit", END],
  );
