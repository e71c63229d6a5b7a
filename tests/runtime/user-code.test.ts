// What holds only for a workflow that comes from a file.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { moveAll, resumeOn } from "../../src/api/move.ts";
import { startWorkflow } from "../../src/api/start-workflow.ts";
import { project } from "../support/cli.ts";
import { STORES } from "../support/databases.ts";
import { tempFolder } from "../support/folders.ts";
import { runtime } from "../support/runtime.ts";

const HEAD = `import { Annotation, END, interrupt, START, StateGraph } from "@langchain/langgraph";
  const log = () => Annotation({ reducer: (all, more) => all.concat(more), default: () => [] });
  const State = Annotation.Root({ log: log(), amount: Annotation() });
  const chain = (nodes) => new StateGraph(State).addSequence(Object.entries(nodes)).addEdge(START, Object.keys(nodes)[0]);`;
const graphFile = (graph) => `${HEAD} export default ${graph};`;

async function withFile(context, store, source, more = {}) {
  const made = await runtime(context, store);
  const file = join(tempFolder({ "flow.ts": source, ...more }), "flow.ts");
  const run = (input = {}, options = {}) => made.drive(startWorkflow(made.client, file, input, options));
  return { ...made, file, run };
}

test("a caught error keeps its class through a replay, also a package's, so the same arm is taken", async (context) => {
  const flow = `import { defineWorkflow } from "meta-harness"; import { RateLimit, ApiError } from "sdk";
    class OutOfStock extends Error { sku = 7; get label() { return "sku " + this.sku; } }
    export default defineWorkflow(async (_, ctx) => {
      const [own, theirs] = await Promise.all([OutOfStock, RateLimit].map((Type) => ctx.step("call", () => { throw new Type("no"); }).catch((e) => e)));
      await ctx.step(own instanceof OutOfStock ? "backorder" : "refund", () => 1);
      await ctx.ask("close");
      return [own.label, theirs instanceof ApiError, theirs instanceof OutOfStock];
    });`;
  const sdk =
    "class ApiError extends Error {}; var RateLimit = class extends ApiError {}; module.exports = { ApiError, RateLimit };";
  const { run, drive, client, stateAt } = await withFile(context, "sqlite", flow, { "node_modules/sdk/index.js": sdk });
  const done = await drive(client.answer((await run()).branchId, true));
  expect(done.error ?? done.result).toEqual(["sku 7", true, false]);
  expect(Object.keys((await stateAt(done.headCheckpointId)).steps)).toEqual(["backorder", "close"]);
});

test("so do the errors inside it, one with a socket, and those of a subclass wherever that is declared", async (context) => {
  const flow = `import { defineWorkflow } from "meta-harness"; import { Gone } from "sdk"; import { Problem } from "./problem.ts";
    class OutOfStock extends Problem {}
    const prompt = "Say which class in extends Base, and which class 2b extends it.";
    const socket = { close() {} };
    export default defineWorkflow(async (_, ctx) => {
      class Local extends OutOfStock {}
      const caught = (error) => ctx.step("call", () => Promise.reject(error)).catch((thrown) => thrown);
      const wrapping = (cause, fields) => Object.assign(new Error("wrapped", { cause }), fields);
      const seen = {
        subclass: await caught(new OutOfStock()),
        local: await caught(new Local()),
        cause: (await caught(wrapping(wrapping(new OutOfStock())))).cause.cause,
        member: (await caught(new AggregateError([new Error(), new OutOfStock()]))).errors[1],
        field: (await caught(wrapping(undefined, { lastError: new OutOfStock() }))).lastError,
        socket: (await caught(new AggregateError([Object.assign(new OutOfStock(), { socket })]))).errors?.[0],
        other: (await caught(wrapping(new Problem()))).cause,
      };
      const theirs = await caught(new Gone());
      await ctx.ask("close");
      return [theirs instanceof Gone, ...Object.keys(seen).filter((where) => seen[where] instanceof OutOfStock)];
    });`;
  const { run, drive, client } = await withFile(context, "sqlite", flow, {
    "problem.ts": "export class Problem extends Error {}",
    "node_modules/sdk/index.js": "class Fault extends Error {}; class Gone extends Fault {}; exports.Gone = Gone;",
  });
  const done = await drive(client.answer((await run()).branchId, true));
  expect(done.error ?? done.result).toEqual([true, "subclass", "local", "cause", "member", "field", "socket"]);
});

describe.each(STORES)("an answer with an update, on %s", (store) => {
  const ASK = "chain({ pay: ({ amount, log }) => ({ log: [[interrupt(1), interrupt(2), amount, log.length]] }) })";

  test.for([ASK, `chain({ outer: async () => ({ log: (await ${ASK}.compile().invoke({ amount: 9 })).log }) })`])(
    "applies both at once, and only once (%#)",
    async (graph, context) => {
      const { run, drive, client } = await withFile(context, store, graphFile(graph));
      const { branchId } = await run({ amount: 9 });
      await expect(client.answer(branchId, { resume: false })).rejects.toThrow("is unclear");
      await expect(client.answer(branchId, true, { update: { amont: 1 } })).rejects.toThrow("The keys are: ");
      await drive(client.answer(branchId, { resume: false, update: { amount: 5 } }));
      const done = await drive(client.answer(branchId, "two", { update: { amount: 4 } }));
      expect(done.error ?? done.result.log).toEqual([[false, "two", 4, 0]]);
    },
  );

  test("goes through the reducers at a breakpoint, also if the node then fails and is resumed", async (context) => {
    const pay =
      "({ log }) => (globalThis.hasFailed ? { amount: log.length } : Promise.reject((globalThis.hasFailed = 'no')))";
    globalThis.hasFailed = false;
    const graph = `chain({ pay: ${pay.replace("'no')", "new Error())")} }).compile({ interruptBefore: ["pay"] })`;
    const { run, drive, client } = await withFile(context, store, graphFile(graph));
    const failed = await drive(client.answer((await run({ log: ["a"] })).branchId, true, { update: { log: ["b"] } }));
    expect((await drive(client.resume(failed.branchId))).result).toEqual({ log: ["a", "b"], amount: 2 });
  });
});

describe.each(STORES)("moving to new code, on %s", (store) => {
  const version = (name, ask = "ask") => graphFile(`chain({ ${ask}: () => ({ log: ["${name} " + interrupt("?")] }) })`);

  test("a waiting thread and the turn behind it go on waiting, on the new code", async (context) => {
    const { run, drive, client, file } = await withFile(context, store, version("old"));
    const first = await run({}, { thread: "ada" });
    const second = await run({}, { thread: "ada" });
    writeFileSync(file, version("new", "renamed"));
    await expect(resumeOn(client, "ada", file)).rejects.toThrow('next node "ask" is not in this code');
    writeFileSync(file, version("new"));
    await resumeOn(client, "ada", file);
    expect(await client.status(first.branchId)).toMatchObject({ waiting: first.waiting, leaseGeneration: 1 });
    await drive(client.answer("ada", "one"));
    expect((await drive(client.answer(second.branchId, "two"))).result.log).toEqual(["new one", "new two"]);
  });

  test("a graph that a node calls by hand fails without its waiting node, and goes on once that is back", async (context) => {
    const calling = (ask) =>
      graphFile(`chain({ outer: async () => {
        const { log } = await chain({ ${ask}: () => ({ log: [interrupt("?")] }) }).compile().invoke({});
        return { log: [...log, "after"] };
      } })`);
    const { run, drive, client, file } = await withFile(context, store, calling("ask"));
    await run({}, { thread: "ada" });
    writeFileSync(file, calling("renamed"));
    await resumeOn(client, "ada", file);
    expect((await drive(client.answer("ada", "yes"))).error).toContain('next node "ask" is not in this code');
    writeFileSync(file, calling("ask"));
    expect((await drive(resumeOn(client, "ada", file))).result.log).toEqual(["yes", "after"]);
  });

  test("a failed step workflow gets a successor on the new code, with its committed steps", async (context) => {
    const flow = (body) => `import { defineWorkflow } from "meta-harness";
      export default defineWorkflow(async (_, ctx) => [await ctx.step("a", Math.random), await ctx.step("b", ${body})]);`;
    const { run, drive, client, file, stateAt } = await withFile(context, store, flow("() => missing"));
    const failed = await run();
    writeFileSync(file, flow('() => "mended"'));
    const { a } = (await stateAt(failed.headCheckpointId)).steps;
    expect((await drive(resumeOn(client, failed.branchId, file))).result).toEqual([a, "mended"]);
    await expect(resumeOn(client, failed.branchId, file)).rejects.toThrow("has completed");
  });

  test("all of a graph's waiting branches move at once, apart from those that the code does not fit", async (context) => {
    const routed = (name, nodes) =>
      graphFile(`new StateGraph(State).addNode(Object.fromEntries(${nodes}.map((node) => [node, () => ({ log: ["${name} " + interrupt("?")] })])))
        .addConditionalEdges(START, ({ amount }) => amount)`);
    const { run, drive, client, file } = await withFile(context, store, routed("old", '["kept", "gone"]'));
    for (const [thread, amount] of Object.entries({ ada: "kept", bo: "gone", cy: "kept" }))
      await run({ amount }, { thread });
    writeFileSync(file, routed("new", '["kept"]'));
    expect(await moveAll(client, file)).toMatchObject({
      moved: [{ name: "ada" }, { name: "cy" }],
      refused: [{ name: "bo" }],
    });
    const logs = [];
    for (const thread of ["ada", "bo"]) logs.push(...(await drive(client.answer(thread, 1))).result.log);
    expect(logs).toEqual(["new 1", "old 1"]);
  });
});

test("resume --all --workflow and answer --update work from the command line", async () => {
  const version = (name) => graphFile(`chain({ ask: ({ amount }) => ({ log: ["${name}", interrupt("?"), amount] }) })`);
  const { folder, json } = project({ files: { "flow.ts": version("old") } });
  await json("run", "flow.ts", "--thread", "ada");
  writeFileSync(join(folder, "flow.ts"), version("new"));
  expect((await json("resume", "--all", "--workflow", "flow.ts")).moved).toMatchObject([{ name: "ada" }]);
  expect((await json("answer", "ada", "false", "--update", '{"amount": 3}')).result.log).toEqual(["new", false, 3]);
});

test("a graph that loops for ever stops at 10,000 steps, and resume goes on", async (context) => {
  // Without checkpoints, so that the steps are quick.
  const spin = `chain({ spin: () => (globalThis.spins++, {}) }).addConditionalEdges("spin", () => (globalThis.spins > 10_005 ? END : "spin"))`;
  globalThis.spins = 0;
  const { run, drive, client } = await withFile(
    context,
    "sqlite",
    graphFile(`chain({ outer: ${spin}.compile({ checkpointer: false }) })`),
  );
  const failed = await run();
  expect([failed.error, globalThis.spins]).toEqual([expect.stringContaining("10000 steps without ending"), 10_000]);
  expect((await drive(client.resume(failed.branchId))).status).toBe("completed");
});
