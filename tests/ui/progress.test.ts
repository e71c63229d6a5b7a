import { expect, test } from "vitest";
import { blankResult } from "../../src/evaluators/evaluator.ts";
import { spendText } from "../../src/ui/figures.ts";
import { durationText, forecastOf, Progress } from "../../src/ui/progress.ts";
import { workbench } from "../search/support.ts";

/** A benchmark of 1,000 trials whose results and clock the test supplies. With a `search`, it is a candidate's. */
function benchmarkUnderWay(search) {
  const run = { runId: "r", lastSeq: 1, spentCostUsd: 1.2, spentTokens: 9, maxCostUsd: 5, maxTokens: null };
  const branch = (branchId, workflow, parentBranchId, kind = "child") => {
    return { runId: "r", branchId, name: branchId, workflow, parentBranchId, kind, status: "running", endedAt: null };
  };
  const benchmark = { ...branch("main", "benchmark", search && "search"), name: "1:a-rather-long-name" };
  const line = search ? branch("search", "search", null, "root") : benchmark;
  const settings = JSON.stringify({ tasks: Array(500).fill({}), evaluation: {}, proposer: {}, editable: null });
  const events = [{ seq: 1, type: "branch_created", branchId: "main" }];
  const reader = {
    run: async () => ({ ...run, lastSeq: events.length }),
    status: async () => line,
    input: async () => search ?? { tasks: { length: 500 }, settings: { trials: 2 } },
    blobsOf: () => ({ get: async () => [settings] }),
    branchSummaries: async () => [
      line,
      benchmark,
      branch("rows", "trials", "main"),
      branch("mine", "trials", "rows", "fork"),
    ],
    events: async (_run, { after = 0, types, limit }) =>
      events.filter(({ seq, type }) => seq > after && (types?.includes(type) ?? true)).slice(0, limit),
  };
  const blank = blankResult({ task: {}, model: {} }, { fixture: false });
  function add(times, reward, branchId = "rows") {
    const status = reward === null ? "unscored" : reward >= 1 ? "passed" : "failed";
    for (let one = 0; one < times; one++)
      events.push({ seq: events.length + 1, type: "trial_result", branchId, data: { ...blank, reward, status } });
  }
  const clock = { ms: 0 };
  return { add, clock, progress: new Progress(reader, line, () => clock.ms) };
}

test("a resumed benchmark counts its earlier trials, and times only those that it sees end", async () => {
  const { add, clock, progress } = benchmarkUnderWay();
  add(300, 1);
  await progress.refresh();
  expect(progress.text()).toBe("300 of 1,000 trials · 100.0% so far · $1.20 of $5.00");

  add(100, 0);
  add(7, null);
  add(5, 1, "mine");
  clock.ms = 60_000;
  await progress.refresh();
  expect(progress.text()).toBe("400 of 1,000 trials · 75.0% so far · $1.20 of $5.00 · 6m left");

  add(100, 2.5);
  await progress.refresh();
  expect(progress.text()).toContain(" 1.1 so far");
});

test("a numeric search's first full marks do not read as 100%, and a narrow line gives up the name first", async () => {
  const score = { score: 0.25, passed: 0, failed: 1000, unscored: 0, tasks: [{ score: 0.25, passed: 0, failed: 2 }] };
  const { add, progress } = benchmarkUnderWay({
    ...{
      candidates: [{ iteration: 0, score }],
      sessions: [],
      pending: [],
      underway: [],
      closing: {},
      settings: "fake",
    },
    ...{ trials: 2, trials_used: 1000, budget: 1, max_trials: null, parallel_proposals: 1 },
  });
  add(5, 1);
  await progress.refresh();

  expect(progress.text()).toBe("1,005 of ~2,000 trials · a-rather-long-name 1 so far · $1.20 of $5.00");
  expect(progress.text(60)).toBe("1,005 of ~2,000 trials · 1 so far · $1.20 of $5.00");
});

test("a search expects of later iterations what the earlier ones took, up to --max-trials", () => {
  const scored = (iteration, trials) => ({ iteration, score: { passed: trials, failed: 0, unscored: 0 } });
  const search = {
    candidates: [scored(0, 100), scored(1, 20), scored(2, 40)],
    sessions: [4_000, 8_000].map((duration_ms) => ({ duration_ms, problem: null })),
    ...{ trials: 1, trials_used: 160, budget: 10, max_trials: null, parallel_proposals: 2, closing: {} },
  };
  const settings = { tasks: { length: 100 }, holdout: null };

  expect(forecastOf(search, settings)).toEqual({ trials: 400, gateTrials: 0, proposingMs: 24_000 });
  expect(forecastOf({ ...search, max_trials: 250 }, settings)).toMatchObject({ trials: 250, proposingMs: 9_000 });
  const fresh = { ...search, candidates: [], sessions: [], trials_used: 0 };
  expect(forecastOf(fresh, settings)).toMatchObject({ trials: 1_100, proposingMs: null });
});

test("a real search's count ends at the trials that it used, and a watcher that comes late agrees", async () => {
  const { client, request, finish } = await workbench();
  const branch = await client.start(await request({ limit: 1, budget: 1 }));
  const [early, late] = [new Progress(client, branch), new Progress(client, branch)];
  await early.refresh();
  expect(early.text()).toBe("0 of ~2 trials");

  const { trials_used } = await finish(branch);
  for (const progress of [early, late]) {
    await progress.refresh();
    expect(progress.text()).toMatch(new RegExp(`^${trials_used} of ~${trials_used} trials · [\\d,]+ tokens$`));
  }
});

test("spend is shown against each cap, and time in the unit that suits it", () => {
  const run = { spentCostUsd: 0, spentTokens: 1200, maxCostUsd: null, maxTokens: null };
  expect([spendText(run), spendText({ ...run, maxTokens: 5000 }), spendText({ ...run, spentCostUsd: 0.031 })]).toEqual([
    "1,200 tokens",
    "1,200 of 5,000 tokens",
    "$0.0310",
  ]);
  expect([200, 45_000, 600_000, 7_190_000].map(durationText)).toEqual(["1s", "45s", "10m", "2h 0m"]);
});
