// These use an evaluator that is only an object and one call that registers it.
import { expect, test } from "vitest";
import { benchmarkRequest } from "../../src/api/benchmark.ts";
import { causesOf } from "../../src/benchmark/causes.ts";
import { readBenchmark } from "../../src/benchmark/read.ts";
import { onEqualTerms, scoreOf } from "../../src/benchmark/score.ts";
import { addEvaluator } from "../../src/evaluators/index.ts";
import { planGate } from "../../src/gate/plan.ts";
import { paged, unpaged } from "../../src/store/paged.ts";
import { tracesOf } from "../../src/traces/read-traces.ts";
import { crashed, graded } from "../../src/traces/result.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { freshDatabase, STORES } from "../support/databases.ts";
import { evaluation } from "../support/evaluation.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";

const rows = (count, padding = "") =>
  Array.from({ length: count }, (_, n) => ({
    id: `r${n}`,
    hash: `h${n}`,
    row: { input: { n, padding }, expected: {} },
  }));

/** `judge` gets a row's number and the harness, and gives a judgement. `processes` lists the rows that each runner ran. */
function rowEvaluator(kind, judge, tasks = []) {
  const processes = [];
  const setup = { evaluator: { kind }, model: { id: "none" }, sandbox: { mode: "subprocess" } };
  addEvaluator({
    kind,
    resolve: async () => setup,
    loadTasks: async () => tasks,
    layout: () => ({ defaultPath: import.meta.filename }),
    harnessProblem: async () => null,
    conditions: () => ({ sandbox: null, fixture: true, isolated: false }),
    runner: {
      batched: true,
      metered: true,
      async open({ harness }) {
        const ran = [];
        processes.push(ran);
        return {
          async run({ id, row }) {
            ran.push(id);
            const events = [{ type: "verify", data: { command: id, passed: true, exit_code: 0, output: "" } }];
            return { events, warnings: [], result: judge(row.input.n, harness) };
          },
        };
      },
    },
  });
  return { processes, settings: { ...setup, trials: 1, maxUnscored: 0, prefixReuse: true } };
}

test.for(STORES)(
  "rows too many for one value run in batches, and each keeps its own trace, on %s",
  async (store, context) => {
    const { client, drive } = await evaluation(await freshDatabase(context, store));
    const grade = (n) => graded({ score: n, feedback: "x".repeat(4_000), metrics: { odd: n % 2 } });
    const { processes } = rowEvaluator(`large-${store}`, grade, rows(150, "y".repeat(10_000)));

    const request = await benchmarkRequest(client, { evaluator: `large-${store}`, trials: 2, concurrency: 3 });
    const branch = await drive(await client.start(request));
    const result = await readBenchmark(client, branch.branchId);

    expect([request.input.tasks.pages, branch.result.trials.pages].map(({ length }) => length)).toEqual([2, 2]);
    expect(result).toMatchObject({ score: 74.5, metrics: { odd: 0.5 }, passed: 298, failed: 2 });
    expect(processes.map((ran) => [ran.length, new Set(ran).size]).sort()).toEqual([
      [100, 100],
      [100, 100],
      [50, 50],
      [50, 50],
    ]);
    let traces = 0;
    for await (const [trial, events] of tracesOf(client, result.trials)) {
      expect(events.map(({ data }) => data.command ?? data.task)).toEqual([trial.task, trial.task]);
      traces++;
    }
    expect(traces).toBe(300);
  },
);

test("a batch that breaks keeps its finished rows, and only the rest run again", async () => {
  const { client, drive } = await evaluation();
  let broke = false;
  const judge = (n) => {
    if (n !== 3 || broke) return graded({ score: 1 });
    broke = true;
    throw new Error("The sandbox died.");
  };
  const { processes } = rowEvaluator("breaking", judge, rows(6));

  const { result } = await drive(
    await client.start(await benchmarkRequest(client, { evaluator: "breaking", concurrency: 1 })),
  );

  expect(result).toMatchObject({ passed: 6, unscored: 0 });
  expect(processes).toEqual([
    ["r0", "r1", "r2", "r3"],
    ["r3", "r4", "r5"],
  ]);
});

test.for([
  ["a clear gain", (n) => n % 3, { verdict: "promote", stage: 1, tasks: 20 }, 20 * 3],
  ["no gain", () => 0, { verdict: "inconclusive", stage: 1, tasks: 20 }, 20 * 3],
  ["a small gain", (n) => (n % 5 === 0 ? 1 : 0), { verdict: "promote", stage: 3, tasks: 40 }, 40 * 2 + 20],
])("the gate stops as soon as it can tell %s", async ([name, gain, expected, trials]) => {
  const { client, drive } = await evaluation();
  const draft = client.draft();
  const [incumbent, candidate] = [await buildTree(draft.blobs, { a: "a" }), await buildTree(draft.blobs, { b: "b" })];
  const { settings, processes } = rowEvaluator(name, (n, harness) =>
    graded({ score: harness === candidate ? gain(n) : 0 }),
  );
  const input = {
    plan: planGate({ tasks: 40, trials: 1 }),
    tasks: rows(40),
    settings,
    incumbent: { name: "old", harness: incumbent },
    candidate: { name: "new", harness: candidate },
  };

  const { result } = await drive(await client.start({ draft, workflow: "gate", input }));

  expect(result.verdict).toMatchObject({ ...expected, alpha: 0.05, stages: 3 });
  expect(processes.flat()).toHaveLength(trials);
});

test("a part of a paged list is read alone, with integers past 2^53 exact", async () => {
  const blobs = memoryBlobs();
  const items = Array.from({ length: 50 }, (_, at) => ({ big: 2n ** 60n + BigInt(at), text: "x".repeat(100_000) }));
  const list = await paged(blobs, items);
  expect(await unpaged(blobs, list, 9, 24)).toEqual(items.slice(9, 24));
  expect(await unpaged(blobs, list)).toEqual(items);
});

const trialOf = (task, judgement) => ({ task, tokens: 0, cost_usd: 0, turns: null, stop: null, ...judgement });

test("in a ranking, a crash or an unscored trial counts as the lowest score of any harness", () => {
  const honest = scoreOf("", [trialOf("a", graded({ score: -4 })), trialOf("b", graded({ score: -10 }))]);
  const crashing = scoreOf("", [trialOf("a", graded({ score: -5 })), trialOf("b", crashed("boom"))]);
  const evading = scoreOf("", [
    trialOf("a", graded({ score: -5 })),
    trialOf("b", { status: "unscored", reward: null }),
  ]);
  expect(onEqualTerms([honest, crashing, evading]).map((byTask) => [...byTask.values()])).toEqual([
    [-4, -10],
    [-5, -10],
    [-5, -10],
  ]);
});

test("errors that differ only in numbers and quoted text are one cause", () => {
  const errors = ["Traceback\n  line 3\nKeyError: 'a'", "Traceback\n  line 9\nKeyError: 'b'", "ValueError: no"];
  const causes = causesOf([...errors.map((error) => trialOf("t", crashed(error))), trialOf("t", graded({ score: 1 }))]);
  expect(causes.map(({ cause, count }) => [cause, count])).toEqual([
    ["crashed: KeyError: 'a'", 2],
    ["crashed: ValueError: no", 1],
  ]);
});
