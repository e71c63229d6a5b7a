import { setTimeout as delay } from "node:timers/promises";
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";

const State = Annotation.Root({
  turn: Annotation,
  steps: Annotation,
  chunks: Annotation,
  step: Annotation,
  log: Annotation({ reducer: (log, more) => log.concat(more), default: () => [] }),
});

async function speak({ turn, step, chunks }, { writer }) {
  for (let index = 0; index < chunks; index++) {
    writer({ turn, step, index });
    await delay(Math.random() * 40);
  }
  return { step: step + 1, log: [`${turn}.${step}`] };
}

export const graph = new StateGraph(State)
  .addNode("speak", speak)
  .addEdge(START, "speak")
  .addConditionalEdges("speak", ({ step, steps }) => (step < steps ? "speak" : END));
