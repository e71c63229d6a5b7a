import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";

/** The reply is a fixture that shows what the thread remembers. Call a model here. */
function reply({ messages }: typeof MessagesAnnotation.State): typeof MessagesAnnotation.Update {
  const said = messages.filter((message) => message.type === "human").map((message) => message.text);
  return { messages: [new AIMessage(`So far you said: ${said.join(", ")}`)] };
}

export default new StateGraph(MessagesAnnotation).addNode("reply", reply).addEdge(START, "reply");
