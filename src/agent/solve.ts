import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { addAgent, agentChannels } from "./graph.ts";

/** The agent alone, on the branch's workspace. */
export const solveGraph = addAgent(new StateGraph(Annotation.Root(agentChannels))).addEdge(START, "orient");
