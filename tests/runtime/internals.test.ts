// Runs plain LangGraph against src/runtime/graph/internals.ts. A failure here means that an upgrade of LangGraph has
// changed something private that the runtime relies on.
import { readFileSync } from "node:fs";
import { Runnable, RunnableLambda } from "@langchain/core/runnables";
import {
  Annotation,
  entrypoint,
  getConfig,
  InMemoryStore,
  interrupt,
  MemorySaver,
  Send,
  START,
  StateGraph,
  task,
  UntrackedValueChannel,
} from "@langchain/langgraph";
import { Pregel } from "@langchain/langgraph/pregel";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import * as internals from "../../src/runtime/graph/internals.ts";

internals.watchLoops(Pregel);

const State = Annotation.Root({ n: Annotation() });
const one = (name, node, options?) => new StateGraph(State).addNode(name, node, options).addEdge(START, name);
const THREAD = { configurable: { thread_id: "t" } };
const QUIET = { beforeNodes() {}, async beforeCode() {}, beforeTask() {}, onRetry() {}, afterLoop() {} };
const watched = (watch, answers = {}) => ({
  configurable: { thread_id: "t", ...internals.runSettings(watch, answers) },
});

async function channelsWritten(graph) {
  const checkpointer = new MemorySaver();
  await graph
    .compile({ checkpointer })
    .invoke({ n: 1 }, THREAD)
    .catch(() => {});
  const channels = [];
  for await (const { pendingWrites } of checkpointer.list(THREAD))
    channels.push(...pendingWrites.map((write) => write[1]));
  return channels;
}

const fail = () => Promise.reject(new Error("no"));

test.for([
  ["TRIGGER", () => one("a", () => {}), "a"],
  ["NO_WRITES", () => one("a", () => {})],
  ["INTERRUPT", () => one("a", () => interrupt("?"))],
  ["ERROR", () => one("a", fail)],
  ["HANDLED_ERROR", () => one("a", fail, { errorHandler: () => ({}) })],
  [
    "SENDS",
    () =>
      one("a", () => {})
        .addNode("b", () => {})
        .addConditionalEdges("a", () => new Send("b", {})),
  ],
  [
    "JOIN",
    () =>
      one("a", () => {})
        .addNode("b", () => {})
        .addNode("c", () => {})
        .addEdge("a", "b")
        .addEdge(["a", "b"], "c"),
    "a+b:c",
  ],
])("LangGraph writes to the channel %s", async ([name, build, rest = ""]) => {
  expect(await channelsWritten(build())).toContain(Reflect.get(internals, name) + rest);
});

test("the functional API's channels, and an untracked one, are known by their names", () => {
  const names = [...Object.keys(internals.FUNCTIONAL_NAMES), internals.SENDS];
  expect(Object.keys(entrypoint("main", () => 1).channels).sort()).toEqual(names.sort());
  expect(internals.START).toBe(START);
  expect(internals.isUntracked({ channels: { n: new UntrackedValueChannel() } }, "n")).toBe(true);
});

test("the watcher sees each loop, and its hooks hold nodes, tasks and callers back", async () => {
  const seen = [];
  const note = (text) => new Promise(setImmediate).then(() => void seen.push(text));
  const work = task("work", () => seen.push("work"));
  const store = new InMemoryStore();
  await store.put(["a"], "b", { n: 7 });
  let attempts = 0;
  const node = async (_, config) => {
    if (++attempts === 1) throw new Error("again");
    await work();
    seen.push(
      `node ${config.configurable.added} ${config.configurable.checkpoint_ns.endsWith(internals.taskIdOf(config))}`,
    );
    return (await config.store.get(["a"], "b")).value;
  };
  const retryPolicy = { initialInterval: 1, jitter: false, logWarning: false };
  const inner = one("inner", node, { retryPolicy }).compile({ interruptBefore: [] });
  const graph = one("outer", (state) => inner.invoke(state).finally(() => seen.push("caller")));
  const watch = (loop) => {
    if (loop.graph !== inner) return QUIET;
    seen.push(`${loop.namespace.split(":")[0]} ${JSON.stringify(loop.interruptBefore)}`);
    loop.configure({ added: "added" });
    loop.store = store;
    return {
      ...QUIET,
      beforeNodes: () => note("nodes"),
      beforeTask: (name) => note(`before ${name}`),
      onRetry: ({ name }, attempt) => seen.push(`${name} ${attempt}`),
      afterLoop: (ended) => note(`end ${ended.output.n}`),
    };
  };
  await graph.compile({ store: new InMemoryStore() }).invoke({ n: 1 }, watched(watch));
  expect(seen).toEqual([
    "outer []",
    "nodes",
    "nodes",
    "inner 2",
    "before work",
    "work",
    "node added true",
    "end 7",
    "caller",
  ]);
});

/** Shaped as the nodes of LangChain's `createAgent` are. */
class PrivateNode extends Runnable {
  trace = false;
  #run;
  constructor(public func) {
    super();
    this.#run = func;
  }
  async invoke() {
    return this.#run();
  }
}

test.for([
  ["a plain function waits inside its task", {}, true],
  ["a node with a time-out waits before it", { node: { timeout: 60_000 } }, false],
  ["a node waits before it if a callback listens", { config: { callbacks: [{ handleChainStart() {} }] } }, false],
  ["a node with private fields waits before it", { wrap: (run) => new PrivateNode(run) }, false],
  ["a runnable waits before it", { wrap: RunnableLambda.from }, false],
])("%s", async ([, { node, config, wrap = (run) => run }, isInside]) => {
  const seen = [];
  async function beforeCode() {
    const hold = getConfig()?.metadata?.langgraph_node === "a" ? "inside" : "before";
    await new Promise(setImmediate);
    seen.push(hold);
  }
  const graph = one(
    "a",
    wrap(() => void seen.push("ran")),
    node,
  ).compile();
  await graph.invoke({ n: 1 }, { ...config, ...watched(() => ({ ...QUIET, beforeCode })) });
  expect(seen.slice(-2)).toEqual([isInside ? "inside" : "before", "ran"]);
});

test("answers reach interrupts by id, and writes of no task are applied first, the later one winning", async () => {
  const checkpointer = new MemorySaver();
  const graph = one("a", ({ n }) => ({ n: [n, interrupt("?")] })).compile({ checkpointer });
  const [{ id }] = (await graph.invoke({ n: 1 }, THREAD)).__interrupt__;
  const { config } = await checkpointer.getTuple(THREAD);
  await checkpointer.putWrites(
    config,
    [
      ["n", 2],
      ["n", 3],
    ],
    internals.NO_TASK,
  );
  expect(
    await graph.invoke(
      null,
      watched(() => QUIET, { [id]: false }),
    ),
  ).toEqual({ n: [3, false] });
});

test("a subgraph waits for its checkpoints, and takes its input after startAfresh", async () => {
  const seen = [];
  const checkpointer = new MemorySaver();
  const put = checkpointer.put.bind(checkpointer);
  checkpointer.put = (...given) => new Promise(setImmediate).then(() => seen.push("saved") && put(...given));
  const inner = one("inner", ({ n }) => seen.push(`ran ${seen.at(-1)}`) && { n: n + 1 }).compile({
    checkpointer: true,
  });
  const visit = (state, config) => internals.startAfresh(config) ?? inner.invoke(state, config);
  const graph = one("outer", visit).compile({ checkpointer, interruptBefore: ["outer"] });
  for (const n of [1, 10]) {
    await graph.invoke(
      { n },
      watched(() => QUIET),
    );
    expect(
      await graph.invoke(
        null,
        watched(() => QUIET),
      ),
    ).toEqual({ n: n + 1 });
  }
  expect(seen.filter((text) => text !== "saved")).toEqual(["ran saved", "ran saved"]);
});

test("no other file names one of LangGraph's private keys", () => {
  const files = globSync("src/**/*.{ts,tsx}").filter((path) => readFileSync(path, "utf8").includes("__pregel"));
  expect(files).toEqual(["src/runtime/graph/internals.ts"]);
});
