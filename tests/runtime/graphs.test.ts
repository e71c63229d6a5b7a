import { randomBytes } from "node:crypto";
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import {
  Annotation,
  Command,
  DeltaChannel,
  END,
  entrypoint,
  getPreviousState,
  interrupt,
  MessagesAnnotation,
  messagesDeltaReducer,
  NodeInterrupt,
  START,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { InMemoryCache } from "@langchain/langgraph-checkpoint";
import { describe, expect, test } from "vitest";
import { currentBranch } from "../../src/runtime/branch-context.ts";
import { EMPTY_TREE } from "../../src/workspace/tree.ts";
import { STORES } from "../support/databases.ts";
import { forever, gate, runtime } from "../support/runtime.ts";

const list = () => Annotation({ reducer: (all, more) => all.concat(more), default: () => [] });
const State = Annotation.Root({ log: list(), n: Annotation(), limit: Annotation(), data: Annotation() });
const single = (node, options?) => new StateGraph(State).addNode("only", node, options).addEdge(START, "only");
const counter = (node = ({ n }) => ({ n: n + 1, log: [n] })) =>
  new StateGraph(State)
    .addNode("count", node)
    .addEdge(START, "count")
    .addConditionalEdges("count", ({ n, limit }) => (n < limit ? "count" : END));
const Delta = Annotation.Root({ messages: () => new DeltaChannel(messagesDeltaReducer) });
const echo = ({ messages }) => ({ messages: [new AIMessage(`re: ${messages.at(-1).content}`)] });
const texts = ({ messages }) => messages.map(({ content }) => content);

describe.each(STORES)("LangGraph graphs on %s", (store) => {
  test("500 steps with a fixed 1 MB field and a growing list store the field once", async (context) => {
    const { run, client, stateAt } = await runtime(context, store, { graph: counter() });
    const data = randomBytes(750_000).toString("base64");
    const done = await run("graph", { n: 0, limit: 500, data });
    const [{ bytes }] = await client.store.read(function* () {
      const text =
        "SELECT (SELECT sum(length(bytes)) FROM blobs) + (SELECT sum(length(state)) FROM checkpoints) AS bytes";
      return yield { text, values: [], reads: true };
    });
    expect(bytes).toBeLessThan(1.25 * data.length);
    expect(await stateAt(`${done.branchId}@321`)).toEqual({
      n: 321,
      limit: 500,
      data,
      log: done.result.log.slice(0, 321),
    });
  });

  test("a change made in place is in the new checkpoint, and not in older ones", async (context) => {
    const graph = counter(({ n, log, data }) => {
      log[0].seen = n;
      data.inner.seen = n;
      return { n: n + 1 };
    });
    const { run, stateAt } = await runtime(context, store, { graph });
    const { branchId } = await run("graph", { n: 0, limit: 2, log: [{ pad: "x".repeat(900) }], data: { inner: {} } });
    const states = await Promise.all([0, 1, 2].map((step) => stateAt(`${branchId}@${step}`)));
    expect(states.map(({ log, data }) => [log[0].seen, data.inner.seen])).toEqual([
      [undefined, undefined],
      [0, 0],
      [1, 1],
    ]);
  });

  test("a function in the state fails the step, naming its path", async (context) => {
    const { run, client } = await runtime(context, store, { graph: single(() => ({ data: { onDone() {} } })) });
    const failed = await run("graph", {});
    expect(failed.error).toContain("data.onDone");
    expect(await client.checkpoints(failed.branchId)).toHaveLength(1);
  });

  test("two parallel nodes each ask two questions, answered singly and out of order", async (context) => {
    const asker = (name) => () => ({ log: [[name, interrupt(`${name}1`), interrupt(`${name}2`)]] });
    const graph = new StateGraph(State)
      .addNode("a", asker("a"))
      .addNode("b", asker("b"))
      .addEdge(START, "a")
      .addEdge(START, "b");
    const { run, drive, client } = await runtime(context, store, { graph });
    let branch = await run("graph", {});
    const open = () => branch.waiting.requests.map(({ value }) => value).sort();
    await expect(client.answer(branch.branchId, 1)).rejects.toThrow("--id");
    for (const [expected, question, value] of [
      [["a1", "b1"], "b1", false],
      [["a1", "b2"], "a1", [1, 2]],
      [["a2", "b2"], "a2", null],
      [["b2"], "b2", "last"],
    ]) {
      expect(open()).toEqual(expected);
      const { id } = branch.waiting.requests.find((request) => request.value === question);
      branch = await drive(client.answer(branch.branchId, value, { id }));
    }
    expect(branch.result.log).toEqual([
      ["a", [1, 2], null],
      ["b", false, "last"],
    ]);
  });

  test("a fork at an interrupt inside a subgraph asks for itself, with its mod", async (context) => {
    const inner = new StateGraph(State)
      .addNode("prepare", () => ({ n: 1 }))
      .addNode("ask", ({ n }) => ({ data: [n, interrupt(n)] }))
      .addEdge(START, "prepare")
      .addEdge("prepare", "ask");
    const { run, drive, client } = await runtime(context, store, { graph: single(inner.compile()) });
    const original = await run("graph", {});
    expect((await client.checkpoint(original.headCheckpointId)).next).toEqual(["only/ask"]);
    const modded = await drive(client.fork(original.headCheckpointId, { mods: { n: 5 } }));
    const updated = await drive(client.fork(original.headCheckpointId, { update: { n: 7 } }));
    const results = [];
    for (const [index, { branchId }] of [original, modded, updated].entries())
      results.push((await drive(client.answer(branchId, index))).result.data);
    expect(results).toEqual([
      [1, 0],
      [5, 1],
      [7, 2],
    ]);
  });

  test("--mod bypasses reducers, --update goes through them, and a finished graph runs on", async (context) => {
    const { run, drive, client } = await runtime(context, store, { graph: counter() });
    const { branchId, headCheckpointId } = await run("graph", { n: 0, limit: 2 });
    expect((await drive(client.fork(`${branchId}@1`, { mods: { log: ["x"] } }))).result.log).toEqual(["x", 1]);
    expect((await drive(client.fork(`${branchId}@1`, { update: { log: ["x"] } }))).result.log).toEqual([0, "x", 1]);
    expect((await drive(client.fork(headCheckpointId, { mods: { limit: 4 } }))).result.log).toEqual([0, 1, 2, 3]);
    await expect(client.fork(headCheckpointId, { mods: { limt: 4 } })).rejects.toThrow(
      "Its keys are: log, n, limit, data",
    );
  });

  test("--update keeps the way that a Command chose", async (context) => {
    const graph = single(() => new Command({ goto: "after" }), { ends: ["after"] }).addNode("after", ({ n }) => ({
      data: n,
    }));
    const { run, drive, client } = await runtime(context, store, { graph });
    const { branchId } = await run("graph", { n: 1 });
    expect((await drive(client.fork(`${branchId}@1`, { update: { n: 2 } }))).result.data).toBe(2);
  });

  test("a fork of a delta channel's first checkpoint and its parent do not see each other's messages", async (context) => {
    const graph = new StateGraph(Delta).addNode("echo", echo).addEdge(START, "echo");
    const { run, drive, client, stateAt } = await runtime(context, store, { graph });
    const parent = await run("graph", { messages: [new HumanMessage("one")] });
    const fork = await drive(
      client.fork(`${parent.branchId}@0`, { update: { messages: [{ role: "user", content: "two" }] } }),
    );
    const turn = await drive(client.nextTurn(parent.branchId, { input: { messages: [new HumanMessage("three")] } }));
    expect(texts(fork.result)).toEqual(["one", "two", "re: two"]);
    expect(texts(turn.result)).toEqual(["one", "re: one", "three", "re: three"]);
    expect(texts(await stateAt(parent.headCheckpointId))).toEqual(["one", "re: one"]);
  });

  test("a delta channel survives a resume in a subgraph that a node calls by hand", async (context) => {
    const inner = new StateGraph(Delta)
      .addNode("echo", echo)
      .addNode("ask", () => ({ messages: [new HumanMessage(interrupt("more?"))] }))
      .addEdge(START, "echo")
      .addEdge("echo", "ask")
      .compile();
    const graph = single(async () => ({ data: texts(await inner.invoke({ messages: [new HumanMessage("one")] })) }));
    const { run, drive, client } = await runtime(context, store, { graph });
    expect((await drive(client.answer((await run("graph", {})).branchId, "two"))).result.data).toEqual([
      "one",
      "re: one",
      "two",
    ]);
  });

  test("a breakpoint waits for an answer, also in a fork from that checkpoint", async (context) => {
    const graph = single(() => ({ data: "sent" })).compile({ interruptBefore: ["only"] });
    const { run, drive, client } = await runtime(context, store, { graph });
    const waiting = await run("graph", {});
    expect((await drive(client.fork(`${waiting.branchId}@0`))).waiting.requests[0].value).toEqual({
      before: ["only"],
      after: [],
    });
    expect((await drive(client.answer(waiting.branchId, true))).result.data).toBe("sent");
  });

  test("after a failure, a resume runs the node that failed and not its finished sibling", async (context) => {
    const ran = [];
    const siblingSaved = gate();
    const graph = new StateGraph(State)
      .addNode("sound", () => siblingSaved.open(ran.push("sound")) ?? { log: ["sound"] })
      .addNode("flaky", () => siblingSaved.then(() => new Promise(setImmediate)).then(() => ({ log: ["flaky"] })))
      .addNode("after", () => ({ log: ["after"] }))
      .addEdge(START, "sound")
      .addEdge(START, "flaky")
      // The edge throws after the node's own writes, which must not pass for a finished node.
      .addConditionalEdges("flaky", () => (ran.push("edge") < 3 ? Promise.reject(new Error("no luck")) : "after"));
    const { run, drive, client } = await runtime(context, store, { graph });
    const failed = await run("graph", {});
    expect(failed.error).toBe("no luck");
    expect((await drive(client.resume(failed.branchId))).result.log).toEqual(["flaky", "sound", "after"]);
    expect(ran).toEqual(["sound", "edge", "edge"]);
  });

  test("the functional API saves each task before the next starts, and remembers the last turn", async (context) => {
    const ran = [];
    const reached = gate();
    const work = task("work", (n) => (ran.push(n) === 2 ? (reached.open() ?? forever()) : n));
    const graph = entrypoint("main", async (n) => (getPreviousState() ?? 0) + (await work(n)) + (await work(n + 1)));
    const { start, drive, driveUntil, client } = await runtime(context, store, { graph });
    const queued = await start("graph", 1);
    await driveUntil(queued, reached);
    expect([(await drive(queued)).result, ran]).toEqual([3, [1, 2, 2]]);
    expect((await drive(client.nextTurn(queued.branchId, { input: 10 }))).result).toBe(24);
  });

  test("subgraphs side by side in a workspace commit together, and keep their idempotency keys", async (context) => {
    const keys = [];
    const reached = gate();
    const node = () => (keys.push(currentBranch().idempotencyKey) === 4 ? (reached.open() ?? forever()) : {});
    const inner = single(node).addNode("second", node).addEdge("only", "second").compile();
    const graph = single(inner).addNode("twin", inner).addEdge(START, "twin");
    const { start, drive, driveUntil, client } = await runtime(context, store, { graph });
    const queued = await start("graph", {}, { workspace: EMPTY_TREE });
    await driveUntil(queued, reached);
    expect((await drive(queued)).status).toBe("completed");
    expect([keys.length, new Set(keys).size]).toEqual([8, 4]);
    expect((await client.checkpoints(queued.branchId)).map(({ label }) => label)).toEqual(["start", "only, twin"]);
  });

  test("config.store outlives runs, and configurable values reach the nodes", async (context) => {
    const graph = single(async (_, { store: items, configurable: { user } }) => {
      const earlier = await items.search(["notes"], { filter: { user } });
      await items.put(["notes", "all"], `note-${user}-${earlier.length}`, { user });
      return { data: [earlier.map(({ key }) => key)] };
    });
    const { run } = await runtime(context, store, { graph });
    for (const user of ["a", "b"]) await run("graph", {}, { config: { user } });
    expect((await run("graph", {}, { config: { user: "a" } })).result.data).toEqual([["note-a-0"]]);
  });

  test("a node joins children without a slot, and its events are logged once", async (context) => {
    const child = new StateGraph(MessagesAnnotation).addNode("echo", echo).addEdge(START, "echo");
    const graph = single(async () => {
      const { emit, spawn, join } = currentBranch();
      emit("asking");
      return { data: texts(await join(await spawn("helper", "child", { messages: [new HumanMessage("hi")] }))) };
    });
    const { start, drive, eventsOf } = await runtime(context, store, { graph, child });
    const done = await drive(start("graph", {}), { concurrency: 1 });
    expect(done.result.data).toEqual(["hi", "re: hi"]);
    expect(await eventsOf(done, "asking")).toHaveLength(1);
  });

  test("a retry policy's second attempt says so in the stream, and chunks stay out of the log", async (context) => {
    let attempts = 0;
    const node = (_, { writer }) =>
      writer(`token ${++attempts}`) ?? (attempts < 2 ? Promise.reject(new Error("again")) : {});
    const graph = single(node, { retryPolicy: { initialInterval: 1, jitter: false, logWarning: false } });
    const { start, drive, client } = await runtime(context, store, { graph });
    const chunks = [];
    const done = await drive(start("graph", {}, { streamModes: ["custom"] }), {
      onChunk: (...chunk) => chunks.push(chunk),
    });
    expect(chunks).toEqual([
      ["custom", "token 1"],
      ["retry", { step: "only", attempt: 2 }],
      ["custom", "token 2"],
    ]);
    expect(JSON.stringify(await client.events(done.runId))).not.toContain("token");
  });
});

test("a NodeInterrupt waits for an answer each time it is thrown", async (context) => {
  let tries = 0;
  const graph = single(() => (++tries < 3 ? Promise.reject(new NodeInterrupt(`stop ${tries}`)) : { data: "done" }));
  const { run, drive, client } = await runtime(context, "sqlite", { graph });
  const { branchId } = await run("graph", {});
  expect((await drive(client.answer(branchId, true))).waiting.requests[0].value).toBe("stop 2");
  expect((await drive(client.answer(branchId, true))).result.data).toBe("done");
});

test("a breakpoint in a graph that a node calls by hand waits for an answer", async (context) => {
  const inner = single(() => ({ data: "sent" })).compile({ interruptBefore: ["only"] });
  const { run, drive, client } = await runtime(context, "sqlite", { graph: single(() => inner.invoke({})) });
  const waiting = await run("graph", {});
  expect(waiting.waiting.requests[0].value.before).toEqual(["only/only"]);
  await expect(client.fork(waiting.headCheckpointId, { update: { log: [1] } })).rejects.toThrow("Use --mod");
  expect((await drive(client.answer(waiting.branchId, true))).result.data).toBe("sent");
});

test("a model in a subgraph streams its tokens once, and only the outer graph's updates come", async (context) => {
  const model = new FakeListChatModel({ responses: ["abc"] });
  const around = (name, node) => new StateGraph(MessagesAnnotation).addNode(name, node).addEdge(START, name).compile();
  const graph = around(
    "outer",
    around("inner", async ({ messages }) => ({ messages: await model.invoke(messages) })),
  );
  const { start, drive } = await runtime(context, "sqlite", { graph });
  const seen = [];
  const send = (mode, chunk) => seen.push(mode === "messages" ? chunk[0].text : Object.keys(chunk));
  await drive(start("graph", { messages: ["hi"] }, { streamModes: ["messages", "updates"] }), { onChunk: send });
  expect(seen).toEqual(["a", "b", "c", ["outer"]]);
});

test("a cached node runs once, and leaves no unhandled rejection", async (context) => {
  let runs = 0;
  const graph = single(() => ({ log: [++runs] }), { cachePolicy: { keyFunc: () => "same" } })
    .addConditionalEdges("only", () => END)
    .compile({ cache: new InMemoryCache() });
  const { run } = await runtime(context, "sqlite", { graph });
  expect([(await run("graph", {})).result.log, (await run("graph", {})).result.log]).toEqual([[1], [1]]);
});

test("an update that a cancelled fork never applied stays out of its next turn", async (context) => {
  const graph = single(() => ({ log: [interrupt("?")] }));
  const { run, drive, client } = await runtime(context, "sqlite", { graph });
  const [{ branchId }] = await client.fork((await run("graph", {})).headCheckpointId, { update: { log: ["stale"] } });
  await client.cancel(branchId);
  const turn = await drive(client.nextTurn(branchId, { input: { n: 1 } }));
  expect((await drive(client.answer(turn.branchId, "yes"))).result.log).toEqual(["yes"]);
});

test("the step time-out starts anew with each task of the functional API, and names it", async (context) => {
  const stuck = task("stuck", forever);
  const { run } = await runtime(context, "sqlite", { graph: entrypoint("main", () => stuck()) });
  expect((await run("graph", {}, { stepTimeoutMs: 1500 })).error).toContain('Step "stuck" did not finish');
});

test("I3: a subgraph with a memory of its own does its next visit's work, from whichever checkpoint", async (context) => {
  const inner = single(() => ({ log: ["visit"] })).compile({ checkpointer: true });
  const graph = counter(async ({ n }) => ({ n: n + 1, log: [(await inner.invoke({})).log.length] }));
  const { run, drive, client } = await runtime(context, "sqlite", { graph });
  const { branchId } = await run("graph", { n: 0, limit: 2 });
  for (const { checkpointId } of await client.checkpoints(branchId)) {
    expect((await drive(client.fork(checkpointId))).result.log).toEqual([1, 2]);
  }
});

test("a deferred node is next only when its time has come", async (context) => {
  const graph = single(() => ({}))
    .addNode("last", () => ({}), { defer: true })
    .addEdge("only", "last");
  const { run, client } = await runtime(context, "sqlite", { graph });
  const checkpoints = await client.checkpoints((await run("graph", {})).branchId);
  expect(checkpoints.map(({ next }) => next)).toEqual([["only"], ["last"], []]);
});

test("--update keeps a Command's choice beside the node's edge", async (context) => {
  const graph = single(() => new Command({ goto: "chosen" }), { ends: ["chosen"] })
    .addNode("chosen", () => ({ log: ["chosen"] }))
    .addNode("fixed", () => ({ log: ["fixed"] }))
    .addEdge("only", "fixed");
  const { run, drive, client } = await runtime(context, "sqlite", { graph });
  const forked = client.fork(`${(await run("graph", {})).branchId}@1`, { update: { n: 1 } });
  expect((await drive(forked)).result.log).toEqual(["chosen", "fixed"]);
});
