// A graph never succeeds falsely, passes an approval that nobody gave, or gives two effects one key.
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  END,
  entrypoint,
  InMemoryStore,
  interrupt,
  MessagesAnnotation,
  NodeInterrupt,
  START,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { currentBranch, hostBranch, isSuspension } from "../../src/runtime/branch-context.ts";
import { defineWorkflow } from "../../src/runtime/workflow.ts";
import { EMPTY_TREE } from "../../src/workspace/tree.ts";
import { STORES } from "../support/databases.ts";
import { forever, gate, runtime } from "../support/runtime.ts";

const list = () => Annotation({ reducer: (all, more) => all.concat(more), default: () => [] });
const State = Annotation.Root({ log: list(), data: Annotation(), other: Annotation() });

/** Nodes one after the other. */
function chain(nodes, state = State) {
  const graph = new StateGraph(state).addSequence(Object.entries(nodes));
  return graph.addEdge(START, Object.keys(nodes)[0]);
}
const beside = (graph, name, node) => graph.addNode(name, node).addEdge(START, name);

/** Cuts its caller off the first time, as a stopped worker would. */
function cutOnce() {
  const reached = gate();
  let calls = 0;
  return Object.assign(() => (calls++ === 0 ? (reached.open() ?? forever()) : {}), { reached });
}

class Money {}

describe.each(STORES)("on %s", (store) => {
  test.for(["alone", "beside a node", "in a graph whose caller catches"])(
    "a node whose output cannot be stored, %s, fails again on resume, and nothing is skipped once it can",
    async (where, context) => {
      let price = new Money();
      const inner = chain({ quote: () => ({ data: price, log: ["quote"] }), ship: () => ({ log: ["ship"] }) });
      const caught = chain({
        call: (state) =>
          inner
            .compile()
            .invoke(state)
            .catch(() => ({})),
      });
      const graph =
        { alone: inner, "in a graph whose caller catches": caught }[where] ?? beside(inner, "side", () => ({}));
      const { run, drive, client } = await runtime(context, store, { graph });
      const again = await drive(client.resume((await run("graph", {})).branchId));
      expect(again.error).toContain("Cannot store");
      price = 5;
      expect((await drive(client.resume(again.branchId))).result).toEqual({ data: 5, log: ["quote", "ship"] });
    },
  );

  describe.each(["interruptBefore", "interruptAfter"])("%s in a graph that a node calls by hand", (setting) => {
    async function billing(context, side) {
      const paid = [];
      const inner = chain({ prep: () => ({}), pay: () => ({ data: paid.push("paid") }) }).compile({
        [setting]: [setting === "interruptBefore" ? "pay" : "prep"],
      });
      const graph = beside(chain({ billing: async () => ({ data: (await inner.invoke({})).data }) }), "side", side);
      return { paid, ...(await runtime(context, store, { graph })) };
    }

    test("still waits after another question is answered, and in a fork", async (context) => {
      const { paid, run, drive, client } = await billing(context, () => ({ other: interrupt("colour?") }));
      const { branchId, waiting, headCheckpointId } = await run("graph", {});
      const { id } = waiting.requests.find(({ value }) => value === "colour?");
      expect((await drive(client.answer(branchId, "red", { id }))).waiting.requests).toHaveLength(1);
      expect((await drive(client.fork(headCheckpointId))).waiting.requests).toHaveLength(2);
      expect(paid).toEqual([]);
      expect((await drive(client.answer(branchId, true))).result).toMatchObject({ data: 1, other: "red" });
    });

    test("still waits after the worker has stopped", async (context) => {
      const side = cutOnce();
      const { paid, start, drive, driveUntil, client } = await billing(context, side);
      const queued = await start("graph", {});
      await driveUntil(
        queued,
        expect.poll(async () => (await client.checkpoints(queued.branchId)).at(-1)?.next).toEqual(["billing/pay"]),
      );
      expect([(await drive(queued)).status, paid]).toEqual(["waiting", []]);
    });
  });

  test("a breakpoint answered with false runs nothing, and is asked again on resume", async (context) => {
    const graph = chain({ pay: () => ({ log: ["paid"] }) }).compile({ interruptBefore: ["pay"] });
    const { run, drive, client } = await runtime(context, store, { graph });
    const { branchId } = await run("graph", {});
    for (const unclear of [null, "maybe", { approved: false }])
      await expect(client.answer(branchId, unclear)).rejects.toThrow("Answer true to go on");
    expect((await drive(client.answer(branchId, false))).error).toContain("pay did not run");
    const second = await drive(client.resume(branchId));
    expect((await drive(client.answer(second.branchId, "No"))).status).toBe("failed");
    const third = await drive(client.resume(branchId));
    expect((await drive(client.answer(third.branchId, true))).result.log).toEqual(["paid"]);
  });
});

test("a NodeInterrupt answered with false does not run its node again", async (context) => {
  let runs = 0;
  const graph = chain({ pay: () => (++runs === 1 ? Promise.reject(new NodeInterrupt("sure?")) : {}) });
  const { run, drive, client } = await runtime(context, "sqlite", { graph });
  expect([(await drive(client.answer((await run("graph", {})).branchId, false))).status, runs]).toEqual(["failed", 1]);
});

test("a node that catches a suspension and goes on leaves nothing to wait for", async (context) => {
  const child = defineWorkflow((_, ctx) => ctx.ask("never answered"));
  const first = async () => {
    const id = await hostBranch().spawn("child", "child", null);
    return { data: await hostBranch().join(id).catch(isSuspension) };
  };
  const graph = chain({ first, second: async () => ({ other: await hostBranch().ask("own", "?") }) });
  const { run, drive, client } = await runtime(context, "sqlite", { graph, child });
  const { branchId, runId } = await run("graph", {});
  expect((await drive(client.answer(branchId, 7, { id: "own" }))).result).toMatchObject({ data: true, other: 7 });
  expect(await client.branches(runId)).toHaveLength(2);
});

describe("idempotency keys", () => {
  const call = (id, to) => ({ id, name: "pay", args: { to } });
  const payWith = (work) => tool(work, { name: "pay", schema: z.object({ to: z.string() }) });

  test("each call in one ToolNode has its own, equal calls too, and keeps it when the node runs again", async (context) => {
    const [keys, cut] = [[], cutOnce()];
    const pay = payWith(async () => (keys.push(currentBranch().idempotencyKey) === 3 && (await cut())) ?? "ok");
    const tool_calls = [call("a", "ann"), call("b", "bo"), call("c", "bo")];
    const model = () => ({ messages: [new AIMessage({ content: "", tool_calls })] });
    const graph = chain({ model, tools: new ToolNode([pay]) }, MessagesAnnotation);
    const { start, drive, driveUntil } = await runtime(context, "sqlite", { graph });
    const queued = await start("graph", {});
    await driveUntil(queued, cut.reached);
    await drive(queued);
    expect([new Set(keys).size, keys.slice(3)]).toEqual([3, keys.slice(0, 3)]);
  });

  test("a call keeps its key when a retry of the node gets new call ids from the model", async (context) => {
    const keys = [];
    const pay = payWith(() => keys.push(currentBranch().idempotencyKey));
    const node = async () => {
      await pay.invoke({ type: "tool_call", ...call(`call-${keys.length}`, "ann") });
      return keys.length < 2 ? Promise.reject(new Error("again")) : {};
    };
    const retryPolicy = { initialInterval: 1, jitter: false, logWarning: false };
    const graph = new StateGraph(State).addNode("only", node, { retryPolicy }).addEdge(START, "only");
    await (await runtime(context, "sqlite", { graph })).run("graph", {});
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  const one = (name, node, options?) => chain({ [name]: node }).compile(options);
  test.for(
    Object.entries({
      "three subgraphs deep": (pay) => one("a", one("b", chain({ first: pay, second: pay }).compile())),
      "called by hand, twice": (pay) =>
        one("a", async () =>
          one("pay", pay)
            .invoke({})
            .then(() => one("pay", pay).invoke({})),
        ),
      "without a checkpointer": (pay) => one("a", chain({ first: pay, second: pay }).compile({ checkpointer: false })),
      "in an entrypoint": (pay) =>
        one("a", () => entrypoint("main", () => task("pay", pay)().then(task("pay", pay))).invoke({})),
    }),
  )("nodes %s keep their keys beside other work in a workspace", async ([, build], context) => {
    const [keys, paid] = [[], gate()];
    const pay = () => (keys.push(currentBranch().idempotencyKey) === 2 ? (paid.open() ?? {}) : {});
    const graph = beside(chain({ outer: build(pay) }), "side", cutOnce());
    const { start, drive, driveUntil } = await runtime(context, "sqlite", { graph });
    const queued = await start("graph", {}, { workspace: EMPTY_TREE });
    await driveUntil(queued, paid);
    expect((await drive(queued)).error).toBeNull();
    expect([new Set(keys).size, keys.slice(2)]).toEqual([2, keys.slice(0, 2)]);
  });
});

test("a task inside a node is committed before the next one starts", async (context) => {
  const [ran, cut] = [[], cutOnce()];
  const work = task("work", (n) => ran.push(n) && (n === 2 ? cut() : n));
  const graph = chain({ only: async () => ({ data: [await work(1), await work(2)] }) });
  const { start, drive, driveUntil } = await runtime(context, "sqlite", { graph });
  const queued = await start("graph", {});
  await driveUntil(queued, cut.reached);
  expect([(await drive(queued)).status, ran]).toEqual(["completed", [1, 2, 2]]);
});

describe.each(STORES)("a filled InMemoryStore on %s", (store) => {
  async function seeded() {
    const items = new InMemoryStore();
    for (const user of ["mallory", "trudy"]) await items.put(["blocked"], user, { why: "fraud" });
    return items;
  }

  test("keeps its items, under what runs write and delete, through config.store and its own variable", async (context) => {
    const items = await seeded();
    const only = async ({ data }, config) => {
      if (data === "change") {
        await config.store.delete(["blocked"], "trudy");
        await items.put(["blocked"], "eve", { why: "spam" });
      }
      const keysIn = async (source, prefix) => (await source.search(prefix)).map(({ key }) => key).sort();
      const trudy = await config.store.get(["blocked"], "trudy");
      return { other: [await keysIn(config.store, ["blocked"]), await keysIn(items, []), trudy?.value ?? null] };
    };
    const { run, client } = await runtime(context, store, { graph: chain({ only }).compile({ store: items }) });
    const [before, after] = [
      ["mallory", "trudy"],
      ["eve", "mallory"],
    ];
    expect((await run("graph", {})).result.other).toEqual([before, before, { why: "fraud" }]);
    await run("graph", { data: "change" });
    expect((await run("graph", {})).result.other).toEqual([after, after, null]);
    expect((await client.item(["blocked"], "eve")).value).toEqual({ why: "spam" });
  });

  test("serves the subgraph that was compiled with it", async (context) => {
    const check = async (_, config) => ({ data: (await config.store.get(["blocked"], "mallory"))?.value });
    const graph = chain({ outer: chain({ check }).compile({ store: await seeded() }) });
    expect((await (await runtime(context, store, { graph })).run("graph", {})).result.data).toEqual({ why: "fraud" });
  });
});

test("a graph that loops without I/O, even with no checkpoints, lets the worker run others and stop", async (context) => {
  const started = gate();
  const spin = chain({ spin: () => started.open() ?? {} }).addConditionalEdges("spin", () => "spin", ["spin", END]);
  const workflows = {
    spin,
    hidden: chain({ outer: spin.compile({ checkpointer: false }) }),
    other: chain({ only: () => ({}) }),
  };
  const { start, run, driveUntil } = await runtime(context, "sqlite", workflows);
  for (const name of ["hidden", "spin"]) {
    const stopped = await driveUntil(
      start(name, {}),
      started.then(() => run("other", {})),
    );
    expect(stopped.status).toBe("created");
  }
});
