import { AIMessage } from "@langchain/core/messages";
import {
  Annotation,
  DeltaChannel,
  END,
  MessagesAnnotation,
  messagesDeltaReducer,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { newText } from "./shapes.mjs";

const loop = (channels, node) =>
  new StateGraph(Annotation.Root({ n: Annotation(), limit: Annotation(), ...channels }))
    .addNode("step", ({ n }) => ({ n: n + 1, ...node() }))
    .addEdge(START, "step")
    .addConditionalEdges("step", ({ n, limit }) => (n < limit ? "step" : END));

const say = () => ({ messages: [new AIMessage(newText())] });

export const counter = loop({}, () => ({}));
export const transcript = loop(MessagesAnnotation.spec, say);
export const deltaTranscript = loop({ messages: () => new DeltaChannel(messagesDeltaReducer) }, say);
export const chat = new StateGraph(MessagesAnnotation).addNode("reply", say).addEdge(START, "reply");
