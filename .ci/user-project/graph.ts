// A user's graph, run where the project has no packages of its own.
import { AIMessage } from "@langchain/core/messages";
import { Runnable } from "@langchain/core/runnables";
import { START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { currentBranch } from "meta-harness";
import { z } from "zod";

const State = z.object({ total: z.number(), reply: z.custom<AIMessage>().optional() });

export default new StateGraph(State)
  .addNode("first", ({ total }) => ({ total: total + 1, reply: new AIMessage(currentBranch().id) }))
  .addNode("second", ({ total, reply }) => {
    // After a fork the message is revived by the worker's LangChain, which must be the one imported here.
    if (Object.getPrototypeOf(reply) !== AIMessage.prototype) throw new Error("There are two copies of LangChain.");
    if (!(new ToolNode([]) instanceof Runnable)) throw new Error("LangChain's subpaths do not share their modules.");
    return { total: total + 1 };
  })
  .addEdge(START, "first")
  .addEdge("first", "second");
