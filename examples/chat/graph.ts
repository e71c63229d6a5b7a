import { tool } from "@langchain/core/tools";
import { interrupt, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { z } from "zod";
import { EchoModel } from "./model.ts";

const sendEmail = tool(
  // It sends nothing. A real one would, after the approval.
  ({ text }) => (interrupt({ tool: "send_email", text }) === "approve" ? `Sent "${text}"` : "The user said no."),
  {
    name: "send_email",
    description: "Sends an email, once the user approves.",
    schema: z.object({ text: z.string() }),
  },
);

// For example: new ChatAnthropic({ model: "claude-haiku-4-5" }).bindTools([sendEmail])
const model = new EchoModel({});

export const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", async ({ messages }) => ({ messages: await model.invoke(messages) }))
  .addNode("tools", new ToolNode([sendEmail]))
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition)
  .addEdge("tools", "model")
  .compile();
