import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { Annotation, interrupt, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { currentBranch } from "meta-harness";

const State = Annotation.Root({ ...MessagesAnnotation.spec, title: Annotation<string>, by: Annotation<string> });

export default new StateGraph(State)
  .addNode("draft", () => ({ title: "First", by: currentBranch().id, messages: [new AIMessage("ü".repeat(5_000))] }))
  .addNode("approve", ({ title }) => ({ messages: [new HumanMessage(interrupt({ title }) as string)] }))
  .addEdge(START, "draft")
  .addEdge("draft", "approve");
