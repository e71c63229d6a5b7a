import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { trialsOf } from "../../src/benchmark/read.ts";
import { SandboxError } from "../../src/sandbox/sandbox.ts";
import { eventually, project } from "../support/cli.ts";
import { freshDatabase, STORES } from "../support/databases.ts";
import { answerTask, evaluation, runsCommands } from "../support/evaluation.ts";
import { tempFolder } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";

/** While this is above 0, a sandbox whose folder holds a file named `unlucky` does not start. */
const faults = vi.hoisted(() => ({ left: 0 }));
vi.mock("../../src/sandbox/open.ts", async (original) => {
  const real = await original();
  const openSandbox = async (spec, folder) => {
    if (existsSync(join(folder, "unlucky")) && faults.left-- > 0) throw new SandboxError("The sandbox did not start.");
    return real.openSandbox(spec, folder);
  };
  return { ...real, openSandbox };
});

function failSandboxes(times) {
  faults.left = times;
  onTestFinished(() => {
    faults.left = 0;
  });
}

const manyTasks = (count, filesOf = (_at) => ({})) =>
  Object.assign({}, ...Array.from({ length: count }, (_, at) => answerTask(`t${at}`, {}, filesOf(at))));

const SOLVE = "echo 42 > answer.txt";

test("each result records its harness, task, model, sandbox, tokens and cost", async () => {
  const { baseUrl, requests } = await modelServer(runsCommands(SOLVE));
  const { client, benchmark } = await evaluation();
  const branch = await benchmark({ tasks: tempFolder(manyTasks(2)), trials: 2, baseUrl, price: "1,1" });
  const { harness, tasks } = await client.input(branch.branchId);
  const tokens = requests.reduce((sum, { usage }) => sum + usage.input + usage.output, 0);
  expect(branch.result).toMatchObject({ passed: 4, accuracy: 1, tokens, cost_usd: expect.closeTo(tokens / 1e6, 9) });
  expect(branch.result.trials[3]).toMatchObject({
    task: "t1",
    trial: 2,
    task_hash: tasks[1].hash,
    harness,
    model: "openai/stand-in",
    sandbox: "subprocess",
    fixture: false,
  });
  expect((await client.run(branch.runId)).spentTokens).toBe(tokens);
});

test("a hook that throws fails the trial, though the files are right; an unpriced model is not free", async () => {
  const { baseUrl } = await modelServer(runsCommands(SOLVE));
  const harness = 'export default { formatToolResult() { throw new Error("oops"); } };';
  const { result } = await (await evaluation()).benchmark({ tasks: tempFolder(manyTasks(1)), baseUrl, harness });
  expect(result).toMatchObject({ failed: 1, unscored: 0, cost_usd: null });
  expect(result.trials[0]).toMatchObject({ stop: "harness_error", error: expect.stringContaining("oops") });
});

test("an agent that fills its workspace past the limit fails, and is not excused as unscored", async () => {
  const { baseUrl } = await modelServer(runsCommands("truncate -s 17G sparse"));
  const { result } = await (await evaluation()).benchmark({ tasks: tempFolder(manyTasks(1)), baseUrl });
  expect(result.trials).toMatchObject([{ status: "failed", error: expect.stringContaining("more than 16 GiB") }]);
});

describe("unscored trials", () => {
  const tenTasks = () => tempFolder(manyTasks(10, (at) => (at === 3 || at === 7 ? { "workspace/unlucky": "x" } : {})));

  test.for(STORES)(
    "two of ten sandboxes fail: the benchmark waits, and resume runs only those (%s)",
    async (store, context) => {
      failSandboxes(Number.POSITIVE_INFINITY);
      const { client, benchmark, drive } = await evaluation(await freshDatabase(context, store));
      const waiting = await benchmark({ tasks: tenTasks(), agent: "oracle" });
      expect(waiting).toMatchObject({ status: "waiting", waiting: { reason: "outage" }, result: null });
      const soFar = await trialsOf(client, waiting.branchId);
      expect(soFar.filter(({ status }) => status === "passed")).toHaveLength(8);
      expect(soFar.filter(({ status }) => status === "unscored").map(({ task }) => task)).toEqual(["t3", "t7"]);

      const before = (await client.branchSummaries(waiting.runId)).length;
      faults.left = 0;
      const { result } = await drive(await client.resume(waiting.branchId));
      expect(result).toMatchObject({ passed: 10, failed: 0, unscored: 0 });
      const added = (await client.branchSummaries(waiting.runId)).slice(before);
      expect(added.map(({ name }) => name)).toEqual(["t3#1 retry 2", "t7#1 retry 2"]);
    },
  );

  test("within the allowed share they are counted, and are no zeros", async () => {
    failSandboxes(Number.POSITIVE_INFINITY);
    const { result } = await (await evaluation()).benchmark({ tasks: tenTasks(), agent: "oracle", maxUnscored: 0.2 });
    expect(result).toMatchObject({ passed: 8, failed: 0, unscored: 2, accuracy: 1 });
    expect(result.trials[3]).toMatchObject({ reward: null, error: expect.stringContaining("did not start") });
  });

  test("a retry carries on from what the first attempt committed, and repeats no model call", async () => {
    failSandboxes(1);
    const { baseUrl, requests } = await modelServer(runsCommands(SOLVE));
    const tasks = tempFolder(manyTasks(1, () => ({ "hidden/unlucky": "x" })));
    const { client, benchmark } = await evaluation();
    const { result } = await benchmark({ tasks, baseUrl });
    expect(result).toMatchObject({ passed: 1, unscored: 0 });
    expect((await client.status(result.trials[0].branch_id)).name).toBe("t0#1 retry 1");
    expect(requests).toHaveLength(3);
    expect(await client.history(result.trials[0].branch_id, ["model_call"])).toHaveLength(3);
  });
});

test.for([
  ["--max-tokens", "sqlite"],
  ["--max-cost", "postgres"],
])("eight trials at once on two workers never pass %s (%s)", async ([flag, store], context) => {
  // At this price a token costs a millionth of a dollar, so both caps are the same.
  const CAP = 100_000;
  const [cap, raised] =
    flag === "--max-cost" ? [{ maxCost: 0.1 }, { maxCostUsd: 0.2 }] : [{ maxTokens: CAP }, { maxTokens: 2 * CAP }];
  const usage = { input: 1_000, output: 4_000 };
  const agent = runsCommands(SOLVE);
  const { baseUrl, requests } = await modelServer(async (request) => {
    // Each worker takes four, so none is answered until both are at work.
    await eventually(() => requests.length >= 8);
    return { ...agent(request), usage };
  });
  const { client, db, queue } = await evaluation(await freshDatabase(context, store));
  const { branchId, runId } = await queue({
    tasks: tempFolder(manyTasks(8)),
    baseUrl,
    price: "1,1",
    concurrency: 8,
    ...cap,
  });
  const { cli } = project({ db });
  for (const id of ["one", "two"]) cli("worker", "--worker-id", id, "--concurrency", "4");

  await client.settled(branchId);
  expect((await client.blockers(branchId)).map(({ waiting }) => waiting.reason)).toContain("spend_cap");
  const served = requests.length * (usage.input + usage.output);
  expect(served).toBeLessThanOrEqual(CAP);
  expect(served).toBeGreaterThan(CAP * 0.8);
  expect(await client.run(runId)).toMatchObject({ spentTokens: served, spentCostUsd: expect.closeTo(served / 1e6, 9) });

  await client.resume(branchId, raised);
  await eventually(async () => (await client.status(branchId)).status === "completed");
  expect((await client.status(branchId)).result).toMatchObject({ passed: 8, tokens: 120_000 });
  expect(requests).toHaveLength(24);
});

describe("commands", () => {
  test("benchmark prints a Score, and marks the scripted model as a fixture", async () => {
    const { cli, json } = project();
    const score = await json("benchmark", "--limit", "2", "--run-name", "first");
    expect(score).toMatchObject({ unscored: 0, fixture: true });
    expect(score.tasks.map(({ id, passed, failed }) => [id, passed + failed])).toEqual([
      ["chunk", 1],
      ["clamp", 1],
    ]);

    const again = await cli("benchmark", "--limit", "2", "--parent", "first");
    expect(again.stdout).toMatch(/Spent: 0 steps, 0 tokens.*Fixture/s);
  });

  test("a task that the oracle cannot do is exit 2, and nothing is queued", async () => {
    const { cli, json } = project({ files: answerTask("a", {}, { "solution/answer.txt": null }) });
    const { exitCode, stderr } = await cli("benchmark", "--tasks", "a", "--agent", "oracle");
    expect([exitCode, stderr]).toEqual([2, "error: Task a has no solution, which --agent oracle needs."]);
    expect(await json("runs")).toEqual([]);
  });

  test("tasks check names each broken task and exits 1", async () => {
    const files = {
      ...answerTask("a-sound"),
      ...answerTask("b-free", { test_command: "true" }),
      ...answerTask("c-wrong", {}, { "hidden/check.sh": "echo expected 43; false" }),
      ...answerTask("d-open", {}, { "solution/answer.txt": null }),
    };
    const { exitCode, stdout } = await project({ files }).cli("tasks", "check", ".", "--json");
    expect(exitCode).toBe(1);
    expect(JSON.parse(stdout).tasks).toMatchObject([
      { status: "ok" },
      { status: "broken", problem: "it passes with no change at all" },
      { status: "broken", problem: "its own solution fails", output: "expected 43\n" },
      { status: "unproven" },
    ]);
  });
});
