import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { hostBranch } from "../runtime/branch-context.ts";
import { patchBetween } from "../workspace/diff.ts";
import { addAgent, agentChannels } from "./graph.ts";

const SolveState = Annotation.Root({ ...agentChannels, patch: Annotation<string> });

export type SolveValues = typeof SolveState.State;

async function makePatch({ effects }: SolveValues): Promise<Pick<SolveValues, "patch">> {
  const branch = hostBranch();
  const before = effects[0]?.workspace;
  return { patch: before ? await patchBetween(branch.blobs, before, await branch.snapshot()) : "" };
}

/** The agent alone, on the branch's workspace. */
export const solveGraph = addAgent(new StateGraph(SolveState), { next: "make_patch" })
  .addNode("make_patch", makePatch)
  .addEdge(START, "orient");
