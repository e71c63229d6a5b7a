// Graphs that both servers are given. The model is a fixture that echoes.
import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "@langchain/core/tools";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import {
  Annotation,
  END,
  entrypoint,
  interrupt,
  MessagesAnnotation,
  START,
  StateGraph,
  StateSchema,
  task,
} from "@langchain/langgraph";
import { z } from "zod";

const Log = Annotation.Root({
  log: Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }),
  mode: Annotation,
});

export const chat = new StateGraph(MessagesAnnotation)
  .addNode("reply", async ({ messages }, { writer }) => {
    writer({ seen: messages.length });
    return { messages: await new FakeListChatModel({ responses: [`${messages.at(-1).text}!`] }).invoke(messages) };
  })
  .addEdge(START, "reply")
  .compile();

export const approve = new StateGraph(Log)
  .addNode("draft", () => ({ log: "draft" }))
  .addNode("ask", () => ({ log: [`first: ${interrupt({ ask: 1 })}`, `second: ${interrupt({ ask: 2 })}`] }))
  .addNode("send", () => ({ log: "send" }))
  .addEdge(START, "draft")
  .addEdge("draft", "ask")
  .addEdge("ask", "send")
  .compile();

export const nested = new StateGraph(Log)
  .addNode("inner", approve)
  .addNode("beside", () => ({ log: `beside: ${interrupt("beside?")}` }))
  .addEdge(START, "inner")
  .addEdge(START, "beside")
  .compile();

/** `mode` chooses what its second node does. */
export const steps = new StateGraph(Log)
  .addNode("one", () => ({ log: "one" }))
  .addNode("two", async ({ mode }, { signal, store, writer }) => {
    if (mode === "fail") throw new RangeError("out of range");
    if (mode === "hang") await sleep(200_000, writer("hanging"), { signal });
    if (mode === "slow") await sleep(1_500, writer("slow"));
    if (mode === "remember")
      await store.put(["from", "graph"], "copy", (await store.get(["from", "api"], "note")).value);
    return { log: "two" };
  })
  .addNode("three", ({ mode }, { configurable, context }) => ({
    log:
      mode === "config"
        ? [{ tone: configurable.tone, user: configurable.langgraph_auth_user?.identity, context }]
        : "three",
  }))
  .addEdge(START, "one")
  .addEdge("one", "two")
  .addConditionalEdges("two", ({ mode }) => (mode === "loop" ? "one" : "three"), ["one", "three"])
  .addEdge("three", END)
  .compile();

const leak = tool(() => Promise.reject(new Error(`Bad key ${process.env.LEAKY_API_KEY}`)), { name: "leak" });
const leakyInner = new StateGraph(Log).addNode("call", () => leak.invoke("")).addEdge(START, "call");
export const leaky = new StateGraph(Log).addNode("inner", leakyInner.compile()).addEdge(START, "inner").compile();

export const makeGraph = ({ configurable }) =>
  new StateGraph(new StateSchema({ greeting: z.string().optional() }))
    .addNode("greet", () => ({ greeting: configurable?.greeting ?? "hello" }))
    .addEdge(START, "greet")
    .compile();

/** Its one node is named after all that a run tells a graph's function. */
export function makePersonal({ configurable, context }) {
  if (configurable.refuse) throw new Error("No graph for you");
  const name = [configurable.langgraph_auth_user.identity, context.role, configurable.thread_id.length].join("-");
  return new StateGraph(Log)
    .addNode(name, () => ({ log: interrupt("sure?") }))
    .addEdge(START, name)
    .compile();
}

export const embed = (texts) => texts.map((text) => [text.length, 1]);

const double = task("double", (n) => 2 * n);

export const functional = entrypoint({ name: "functional" }, async ({ n }) => ({
  doubled: await double(n),
  answer: interrupt("sure?"),
}));
