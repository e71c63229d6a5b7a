// The runtime saves time by overlapping a commit with LangGraph's work, and by remembering a thread's last state.
// Neither may show in what a graph does.
import { AIMessage } from "@langchain/core/messages";
import { Annotation, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { InMemoryCache } from "@langchain/langgraph-checkpoint";
import { describe, expect, test } from "vitest";
import { WarmThreads } from "../../src/runtime/warm-threads.ts";
import { STORES } from "../support/databases.ts";
import { clientFor, gate, intercept, runtime } from "../support/runtime.ts";

/** Counts the blobs that a client reads and writes from now on. */
function blobTraffic(client) {
  const traffic = { read: 0, written: 0 };
  function* counted(operation) {
    for (let step = operation.next(); ; ) {
      if (step.done) return step.value;
      const rows = yield step.value;
      if (step.value.text.includes("FROM blobs")) traffic.read += rows.length;
      if (step.value.text.includes("INTO blobs")) traffic.written++;
      step = operation.next(rows);
    }
  }
  intercept(client, (call, attempt) => attempt({ ...call, start: () => counted(call.start()) }));
  return traffic;
}

describe.each(STORES)("on %s", (store) => {
  test.for(["commits", "is refused"])(
    "LangGraph prepares a node during the commit before it, and the node runs only if that %s",
    async (verdict, context) => {
      const [seen, prepared] = [[], gate()];
      // LangGraph asks for a node's cache key as it prepares the node.
      const cachePolicy = { keyFunc: () => prepared.open() ?? "key" };
      const graph = new StateGraph(Annotation.Root({ n: Annotation() }))
        .addNode("first", () => ({ n: 1 }))
        .addNode("second", () => void seen.push("second"), {
          cachePolicy,
          errorHandler: () => void seen.push("handler"),
        })
        .addEdge(START, "first")
        .addEdge("first", "second")
        .compile({ cache: new InMemoryCache() });
      const { client, run } = await runtime(context, store, { graph });
      intercept(client, async (call, attempt) => {
        if (call.name !== "commit" || !call.args[1].entries?.some(({ label }) => label === "first"))
          return attempt(call);
        await prepared;
        for (let turn = 0; turn < 20; turn++) await new Promise(setImmediate);
        if (verdict !== "commits") throw new Error("refused");
        return attempt(call).finally(() => seen.push("committed"));
      });
      const { error } = await run("graph", {});
      expect([error, seen]).toEqual(verdict === "commits" ? [null, ["committed", "second"]] : ["refused", []]);
    },
  );

  const long = (text) => text.padEnd(600, ".");
  const chat = new StateGraph(MessagesAnnotation)
    .addNode("reply", ({ messages }) => {
      messages[0].additional_kwargs.turns = (messages[0].additional_kwargs.turns ?? 0) + 1;
      return { messages: [new AIMessage(long(`${messages.length} so far`))] };
    })
    .addEdge(START, "reply");
  const opening = { messages: Array.from({ length: 100 }, (_, n) => long(`old ${n}`)) };
  const turn = async (client, { branchId }, text) =>
    client.drive((await client.nextTurn(branchId, { input: { messages: [text] }, config: {} })).branchId);

  test("a turn reads no old message again in the process that ran the last one, and writes none again in any", async (context) => {
    const { db, client, run } = await runtime(context, store, { chat });
    const first = await run("chat", opening);
    const warm = blobTraffic(client);
    const second = await turn(client, first, "more");
    expect(warm.read).toBe(0);
    expect(warm.written).toBeLessThan(10);

    const other = await clientFor(db, { chat });
    expect(await other.status(second.branchId)).toStrictEqual(second);
    const cold = blobTraffic(other);
    await turn(other, second, "more");
    expect(cold.read).toBeGreaterThan(100);
    expect(cold.written).toBeLessThan(10);
  });

  test("a remembered state gives way to another worker's turn, and is not the caller's to change", async (context) => {
    const { db, client, run, stateAt } = await runtime(context, store, { chat });
    const other = await clientFor(db, { chat });
    let last = await run("chat", opening);
    for (const [index, worker] of [client, other, client, client, other].entries()) {
      last.result.messages[1].content = "changed by the caller";
      last = await turn(worker, last, `turn ${index}`);
    }
    const { messages } = last.result;
    expect([messages.length, messages[0].additional_kwargs.turns, messages[1].content]).toEqual([
      111,
      6,
      long("old 1"),
    ]);
    expect(await stateAt(last.headCheckpointId)).toStrictEqual(last.result);
  });
});

test("a process remembers a bounded number of threads, and of bytes", () => {
  const warm = new WarmThreads();
  const keep = (line, tree) => warm.keepState(line, { checkpointId: "head", tree, blobs: { held: new Set() } });
  const has = (line) => warm.takeState(line, "head") !== undefined;
  for (let line = 0; line <= 256; line++) keep(`${line}`, {});
  expect(["0", "1", "256"].map(has)).toEqual([false, true, true]);
  const text = "x".repeat(30 * 2 ** 20);
  for (const line of ["a", "b", "c"]) keep(line, [text]);
  keep("too large", [text, text, text]);
  expect(["a", "b", "c", "too large"].map(has)).toEqual([false, true, true, false]);
});
