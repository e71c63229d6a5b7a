import { Annotation, END, type LastValue, START, StateGraph } from "@langchain/langgraph";
import { hostBranch } from "../runtime/branch-context.ts";
import {
  benchmarkNode,
  fullEvalNode,
  gateNode,
  proposeNode,
  reportNode,
  type SearchNode,
  startNode,
  updateFrontierNode,
  validateNode,
} from "./nodes.ts";
import { nextStage, STAGES } from "./route.ts";
import { settingsOf } from "./settings.ts";
import type { SearchState } from "./state.ts";

export const searchChannels: { [Key in keyof SearchState]: () => LastValue<SearchState[Key]> } = {
  iteration: Annotation,
  budget: Annotation,
  trials: Annotation,
  model: Annotation,
  evaluator: Annotation,
  hint: Annotation,
  harness: Annotation,
  candidates: Annotation,
  pending: Annotation,
  sessions: Annotation,
  frontier: Annotation,
  full_eval: Annotation,
  looks: Annotation,
  promoted: Annotation,
  untested: Annotation,
  holdout_isolated: Annotation,
  stopped: Annotation,
  closing: Annotation,
  settings: Annotation,
};

const withSettings = (node: SearchNode) => async (state: SearchState) =>
  node(state, await settingsOf(hostBranch().blobs, state));

const onward = (state: SearchState) => nextStage(state) ?? "report";

export const searchGraph = new StateGraph(Annotation.Root(searchChannels))
  .addNode("start", withSettings(startNode))
  .addNode("propose", withSettings(proposeNode))
  .addNode("validate", withSettings(validateNode))
  .addNode("benchmark", withSettings(benchmarkNode))
  .addNode("update_frontier", withSettings(updateFrontierNode))
  .addNode("rerun_winner", withSettings(fullEvalNode))
  .addNode("gate", withSettings(gateNode))
  .addNode("report", withSettings(reportNode))
  .addEdge(START, "start")
  .addEdge("start", "benchmark")
  .addEdge("propose", "validate")
  .addEdge("validate", "benchmark")
  .addEdge("benchmark", "update_frontier")
  .addConditionalEdges("update_frontier", onward, [...STAGES])
  .addConditionalEdges("rerun_winner", onward, [...STAGES])
  .addConditionalEdges("gate", onward, [...STAGES])
  // Taken again when a fork changes the final state, so that a higher budget runs on.
  .addConditionalEdges("report", (state) => nextStage(state) ?? END, [...STAGES, END]);
