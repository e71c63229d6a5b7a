// LangGraph's prebuilt agent, with nothing of meta-harness in it.
//   meta-harness run examples/approval/agent.ts --run-name refund --input '{"messages": ["Refund me 40 euros"]}'
//   meta-harness answer refund true
import { readFileSync } from "node:fs";
import { tool } from "@langchain/core/tools";
import { interrupt } from "@langchain/langgraph";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { ScriptedModel } from "./model.ts";

const refund = tool(
  (input) => {
    const { amount } = input as { amount: number };
    return interrupt({ question: "Approve this refund?", amount }) ? `Refunded ${amount}.` : "The refund was declined.";
  },
  {
    name: "refund",
    description: "Pays money back to the customer, once a person has approved",
    schema: { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] },
  },
);

export default createReactAgent({
  llm: new ScriptedModel({}),
  tools: [refund],
  prompt: readFileSync(new URL("prompts/system.md", import.meta.url), "utf8"),
});
