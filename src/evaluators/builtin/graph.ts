import { END, START, StateGraph } from "@langchain/langgraph";
import { addAgent } from "../../agent/graph.ts";
import { gradeWorkspace } from "./grade.ts";
import { gradingNode, TrialState } from "./state.ts";

const graph = new StateGraph(TrialState).addNode("grade", gradingNode(gradeWorkspace));

/** The oracle's workspace starts with the solution in it, so it has nothing to do, like `noop`. */
export const trial = addAgent(graph, { next: "grade" })
  .addConditionalEdges(START, ({ agent }) => (agent === "harness" ? "orient" : "grade"), ["orient", "grade"])
  // A fork of the last checkpoint under another harness must not end with the old harness's result.
  .addConditionalEdges(
    "grade",
    ({ agent, harness, result }) => (agent === "harness" && result?.harness !== harness ? "submit" : END),
    ["submit", END],
  );
