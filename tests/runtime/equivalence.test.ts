import { Annotation, Command, END, Send, START, StateGraph } from "@langchain/langgraph";
import fc from "fast-check";
import { expect, test } from "vitest";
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
const { stages } = fc.letrec((tie) => ({
  stage: fc.oneof(
    { maxDepth: 2 },
    fc.record({
      kind: fc.constantFrom("node", "parallel", "send", "command", "loop"),
      value,
      width: fc.integer({ min: 2, max: 3 }),
    }),
    fc.record({ kind: fc.constant("subgraph"), inner: tie("stages") }),
  ),
  stages: fc.array(tie("stage"), { minLength: 1, maxLength: 3 }),
}));

/** Each stage is entered by the node `in<i>` and leads to the next one's. `visit` may cut a node off. */
function build(plan, visit, path = "") {
  const graph = new StateGraph(State);
  plan.forEach((stage, index) => {
    const [entry, exit] = [`in${index}`, index + 1 < plan.length ? `in${index + 1}` : END];
    const work = (name) => async (state) => {
      await visit();
      return { log: [[path + name, state.log.length, stage.value]], last: { by: name, value: stage.value }, turns: 1 };
    };
    const workers = Array.from({ length: stage.width ?? 0 }, (_, n) => `${entry}w${n}`);
    if (stage.kind === "subgraph")
      graph.addNode(entry, build(stage.inner, visit, `${path}${entry}/`).compile()).addEdge(entry, exit);
    else if (stage.kind === "command")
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
  return graph.addEdge(START, "in0");
}

test.for(STORES)(
  "I3: on %s, generated graphs with crashes and forks reach plain LangGraph's state",
  async (store, context) => {
    let current = {};
    const { start, drive, client } = await runtime(context, store, { graph: () => current });
    const crashes = fc.uniqueArray(fc.nat(12), { maxLength: 4 });
    await fc.assert(
      fc.asyncProperty(stages, crashes, fc.nat(), async (plan, crashAt, forkAt) => {
        const plain = build(plan, () => {}).compile();
        const expected = await plain.invoke({ log: [] }, { recursionLimit: 1000 });

        let visits = 0;
        let stopper = new AbortController();
        // A worker that is stopped commits nothing more, which is all that a crash leaves behind.
        current = build(
          plan,
          () => crashAt.includes(visits++) && new Promise(setImmediate).then(() => stopper.abort() ?? forever()),
        );
        async function finish(queued) {
          for (;;) {
            stopper = new AbortController();
            const branch = await drive(queued, { signal: stopper.signal });
            if (branch.endedAt !== null) return branch;
          }
        }
        const done = await finish(await start("graph", { log: [] }));
        expect(done.error ?? done.result).toStrictEqual(expected);
        visits = 0;
        const fork = await finish(await client.fork(`${done.branchId}@${forkAt % (done.step + 1)}`));
        expect(fork.error ?? fork.result).toStrictEqual(expected);
      }),
      { seed: 3, numRuns: 20, endOnFailure: true },
    );
  },
);
