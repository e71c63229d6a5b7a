import { Annotation, Command, END, Send, START, StateGraph } from "@langchain/langgraph";
import fc from "fast-check";
import { expect, test } from "vitest";
import { check } from "../../src/runtime/client/check.ts";
import { STORES } from "../support/databases.ts";
import { forever, runtime } from "../support/runtime.ts";

const State = Annotation.Root({
  log: Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }),
  last: Annotation({ reducer: (_, value) => value }),
  turns: Annotation({ reducer: (sum, more) => sum + more, default: () => 0 }),
});

const value = fc.oneof(
  fc.anything({ maxDepth: 2, withDate: true, withMap: true, withSet: true, withBigInt: true, stringUnit: "binary" }),
  fc.string({ minLength: 600, maxLength: 700 }),
);
const stop = fc.constantFrom(null, null, "interruptBefore", "interruptAfter");
const { stages } = fc.letrec((tie) => ({
  stage: fc.oneof(
    { maxDepth: 2 },
    fc.record({
      kind: fc.constantFrom("node", "parallel", "send", "command", "loop"),
      value,
      stop,
      width: fc.integer({ min: 2, max: 3 }),
    }),
    fc.record({ kind: fc.constantFrom("subgraph", "called"), stop, inner: tie("stages") }),
  ),
  stages: fc.array(tie("stage"), { minLength: 1, maxLength: 3 }),
}));

/**
 * Each stage is entered by the node `in<i>` and leads to the next one's. `visit` runs in every node, and may throw,
 * never return, or give a value for the state. Without `breakpoints` the graph is one that LangGraph runs straight through.
 */
function build(plan, visit, breakpoints, path = "") {
  const graph = new StateGraph(State);
  const stops = { interruptBefore: [], interruptAfter: [] };
  plan.forEach((stage, index) => {
    const [entry, exit] = [`in${index}`, index + 1 < plan.length ? `in${index + 1}` : END];
    if (breakpoints && stage.stop) stops[stage.stop].push(entry);
    const work = (name) => async (state) => {
      const last =
        (await visit(name === entry && stage.stop === "interruptBefore" ? path + name : undefined)) ?? stage.value;
      return { log: [[path + name, state.log.length, last]], last: { by: name, value: last }, turns: 1 };
    };
    const workers = Array.from({ length: stage.width ?? 0 }, (_, n) => `${entry}w${n}`);
    if (stage.inner) {
      const inner = build(stage.inner, visit, breakpoints, `${path}${entry}/`);
      graph.addNode(entry, stage.kind === "called" ? (state) => inner.invoke(state) : inner).addEdge(entry, exit);
    } else if (stage.kind === "command")
      graph.addNode(entry, async (state) => new Command({ update: await work(entry)(state), goto: exit }), {
        ends: [exit],
      });
    else graph.addNode(entry, work(entry));
    if (stage.kind === "node") graph.addEdge(entry, exit);
    if (stage.kind === "loop")
      graph.addConditionalEdges(entry, ({ turns }) => (turns % stage.width ? entry : exit), [entry, exit]);
    if (stage.kind === "parallel") {
      for (const name of workers) graph.addNode(name, work(name)).addEdge(entry, name);
      graph
        .addNode(`${entry}join`, work(`${entry}join`))
        .addEdge(workers, `${entry}join`)
        .addEdge(`${entry}join`, exit);
    }
    if (stage.kind === "send") {
      const sends = () => workers.map((_, n) => new Send(workers[0], { log: Array(n).fill(0) }));
      graph
        .addNode(workers[0], work(workers[0]))
        .addConditionalEdges(entry, sends, [workers[0]])
        .addEdge(workers[0], exit);
    }
  });
  return graph.addEdge(START, "in0").compile(stops);
}

class Unstorable {}

test.for(STORES)(
  "I3: on %s, generated graphs that are interrupted at every checkpoint end as plain LangGraph ends them",
  async (store, context) => {
    let current = {};
    const { start, drive, client } = await runtime(context, store, { graph: () => current });
    const faults = fc.array(fc.constantFrom("stop", "stop", "throw", "unstorable"), { minLength: 1, maxLength: 5 });
    const met = new Set();
    await fc.assert(
      fc.asyncProperty(stages, faults, fc.nat(), async (plan, kinds, forkAt) => {
        const expected = await build(plan, () => {}, false).invoke({ log: [] }, { recursionLimit: 1000 });

        // A claim gets one node's work done and then meets a fault, so every checkpoint is resumed from.
        let [visits, claims, stopper] = [0, 0, new AbortController()];
        const [approved, unapproved] = [new Set(), []];
        async function visit(guarded) {
          if (guarded && !approved.has(guarded)) unapproved.push(guarded);
          if (visits++ <= 0) return undefined;
          const kind = kinds[claims % kinds.length];
          met.add(kind);
          if (kind === "unstorable") return new Unstorable();
          // Time for a node beside this one to be saved, or no claim would get anywhere.
          for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
          if (kind === "throw") throw new Error("planted");
          // A worker that is stopped commits nothing more, which is all that a crash leaves behind.
          return stopper.abort() ?? forever();
        }
        current = build(plan, visit, true);

        async function finish(queued) {
          let [branch, stalled] = [queued, 0];
          while (branch.status !== "completed") {
            // Nodes side by side may be lost together, time after time.
            [visits, stopper] = [-stalled, new AbortController()];
            claims++;
            const { step } = branch;
            branch = await drive(branch, { signal: stopper.signal });
            stalled = branch.step === step ? stalled + 1 : 0;
            if (branch.status === "failed") {
              expect(branch.error).toMatch(/planted|Cannot store/);
              branch = await client.resume(branch.branchId);
            } else if (branch.status === "waiting") {
              met.add("breakpoint");
              const { next } = await client.checkpoint(branch.headCheckpointId);
              for (const node of next) approved.add(node);
              for (const { id } of branch.waiting.requests) await client.answer(branch.branchId, true, { id });
            }
          }
          return branch;
        }
        const done = await finish(await start("graph", { log: [] }));
        expect([done.result, unapproved]).toStrictEqual([expected, []]);
        const [fork] = await client.fork(`${done.branchId}@${forkAt % (done.step + 1)}`);
        expect((await finish(fork)).result).toStrictEqual(expected);
      }),
      { seed: 3, numRuns: store === "sqlite" ? 16 : 6, endOnFailure: true },
    );
    expect([...met].sort()).toEqual(["breakpoint", "stop", "throw", "unstorable"]);
  },
);

test.for(STORES)("on %s, check reports a branch that completed with a node still due", async (store, context) => {
  const graph = build([{ kind: "node", stop: "interruptBefore" }], () => {}, true);
  const { run, client } = await runtime(context, store, { graph }, { audited: false });
  const { branchId } = await run("graph", {});
  await client.store.write(function* () {
    yield { text: "UPDATE branches SET status = 'completed'", values: [], reads: false };
  });
  expect((await check(client)).violations).toContainEqual(
    expect.objectContaining({ invariant: "I3", branchId, message: "it completed with in0 still due" }),
  );
});
