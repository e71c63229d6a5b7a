import { appendFileSync, cpSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { exportTraces } from "../../src/api/export-traces.ts";
import { planLoop } from "../../src/api/loop.ts";
import { fixtureTasksPath } from "../../src/evaluators/builtin/index.ts";
import { canHidePaths } from "../../src/sandbox/program.ts";
import { listMemories } from "../../src/search/memory.ts";
import { settingsOf } from "../../src/search/read.ts";
import { needs } from "../support/needs.ts";
import { ANY_SANDBOX, copyFixtureTasks, filesIn, handsIn, proposerOf, workbench } from "./support.ts";

const MARKER = "MARKER-7f3a9c";
// The scripted model solves these only if its harness tells it to read the tests.
const NEED_THE_TESTS = ["binary-search", "common-prefix"];
const READS_TESTS = handsIn("reads-tests", 'systemPrompt: "Read the tests before you patch."');
// Two tasks can pass the gate only at this alpha.
const SMALL_GATE = { alpha: 0.3, skipSmoke: true, budget: 1 };

async function withTasks() {
  const bench = await workbench();
  const tasks = copyFixtureTasks("search", ["clamp"], join(bench.folder, "tasks"));
  const holdout = copyFixtureTasks("holdout", NEED_THE_TESTS, join(bench.folder, "holdout"));
  for (const id of NEED_THE_TESTS) {
    for (const file of ["workspace/test.js", "hidden/test.js"])
      appendFileSync(join(holdout, id, file), `// ${MARKER}\n`);
  }
  return { ...bench, options: { ...SMALL_GATE, tasks, holdout } };
}

test("search, gate, search again: nothing of the held-out tasks is in any proposer's file, prompt or memory", async () => {
  const { search, resume, client, folder, options } = await withTasks();
  mkdirSync(join(folder, "seen"));
  const keep = `to=$(mktemp -d ${folder}/seen/XXXXXX); cat > $to/prompt; env > $to/env; cp -R . $to\n`;
  const proposer = proposerOf(keep + READS_TESTS, keep + handsIn("later", "maxActTurns: 30"));

  const first = await search({ ...options, proposer, maxTokens: 10_000_000 });
  await resume({ mods: { budget: 2 } });
  await search({ ...options, proposer: proposerOf(keep), runName: "again" });

  expect(first.promoted).toBe("reads-tests");
  expect(first.looks[0].verdict).toMatchObject({ verdict: "promote", difference: 1, tasks: 2, fixture: true });
  expect(JSON.stringify(await client.events("search"))).toContain(MARKER);
  const seen = filesIn(join(folder, "seen"));
  expect(Object.keys(seen).filter((path) => path.endsWith("/prompt"))).toHaveLength(3);
  const everything = JSON.stringify([seen, await listMemories(client)]);
  expect(everything).toContain("search/reads-tests: It helps.");
  expect(everything).toContain("clamp-trial-1.failed.jsonl");
  for (const secret of [MARKER, ...NEED_THE_TESTS, "p_value", "promoted"]) expect(everything).not.toContain(secret);

  const gate = (await client.branches("search")).find(({ workflow }) => workflow === "gate");
  const [ofRun] = await exportTraces(client, "search", join(folder, "of-run"));
  await exportTraces(client, gate.branchId, join(folder, "of-gate"));
  expect([basename(ofRun).slice(0, 5), statSync(ofRun).mode & 0o777]).toEqual(["clamp", 0o600]);
  expect(JSON.stringify(filesIn(join(folder, "of-run")))).not.toMatch(NEED_THE_TESTS[0]);
  expect(JSON.stringify(filesIn(join(folder, "of-gate")))).toMatch(NEED_THE_TESTS[0]);
});

test("under bubblewrap a proposer can read neither the held-out folder nor the database", async (context) => {
  needs(context, canHidePaths(), "bubblewrap");
  const { search, db, read, options } = await withTasks();
  const look = `cat ${options.holdout}/*/hidden/test.js ${options.tasks}/*/task.json; cat ${db} ${db}-wal | wc -c\n`;

  const isolated = await search({ ...options, proposer: proposerOf(look) });
  await search({ ...options, holdout: undefined, proposer: proposerOf(look), runName: "control" });

  expect(isolated.holdout_isolated).toBe(true);
  expect(read("runs/search/iterations/1/transcript.log")).toMatch(/clamp.*^ *0$/ms);
  expect(read("runs/search/iterations/1/transcript.log")).not.toContain(MARKER);
  expect(read("runs/control/iterations/1/transcript.log")).toContain(MARKER);
});

test("a winner on the search tasks that the held-out tasks do not bear out is not promoted", async () => {
  const { search, folder, options } = await withTasks();
  const holdout = copyFixtureTasks("holdout", ["balanced", "compare-versions"], join(folder, "solved-anyway"));

  const ended = await search({ ...options, holdout, proposer: proposerOf(READS_TESTS) });

  expect(ended).toMatchObject({ frontier: { best: "reads-tests" }, promoted: null });
  expect(ended.looks[0].verdict.verdict).toBe("inconclusive");
});

test("the gate's cost is set aside before a proposer is paid", async () => {
  const { search, resume, options } = await withTasks();

  // Enough for the search many times over, but not for 400 trials of the gate.
  const paused = await search({ ...options, gateTrials: 100, maxTokens: 200_000, proposer: proposerOf(READS_TESTS) });

  expect(paused.branch.waiting.reason).toBe("spend_cap");
  // Past the projection of its cost, it waits at the cap itself.
  expect(await resume()).toMatchObject({
    branch: { waiting: { requests: [{ value: expect.stringContaining("could pass the run's spend cap") }] } },
    ...{ sessions: [], candidates: [{ name: "baseline" }] },
  });
});

test("overlap is refused, also under another id, and so is a gate that could never pass", async () => {
  const { request, options } = await withTasks();
  await expect(request({ ...options, alpha: undefined })).rejects.toThrow(/2 held-out tasks could never promote/);
  await expect(request({ ...options, holdout: options.tasks })).rejects.toThrow(/"clamp" is also a search task/);

  const twin = join(options.holdout, "twin");
  cpSync(join(options.tasks, "clamp"), twin, { recursive: true });
  writeFileSync(join(twin, "task.json"), readFileSync(join(twin, "task.json"), "utf8").replace('"clamp"', '"twin"'));
  await expect(request(options)).rejects.toThrow(/"twin" is also a search task \(as "clamp"\)/);
});

test("a share holds out the same tasks for the same seed", async () => {
  const { request } = await workbench();
  async function split(holdout, holdoutSeed) {
    const { draft, input } = await request({ tasks: fixtureTasksPath("holdout"), holdout, holdoutSeed });
    const settings = await settingsOf(draft.blobs, input);
    return [settings.tasks, settings.holdout.tasks].map((tasks) => tasks.map(({ id }) => id));
  }

  const [searched, heldOut] = await split("0.3");

  expect([searched.length, heldOut.length, new Set([...searched, ...heldOut]).size]).toEqual([14, 6, 20]);
  expect(await split("30%")).toEqual([searched, heldOut]);
  expect(await split("0.3", 1)).not.toEqual([searched, heldOut]);
  await expect(split("30")).rejects.toThrow(/no share between 0 and 1/);
  await expect(split("0.99")).rejects.toThrow(/leaves none to search on/);
});

test("--plan counts trials and cost with no key, and starts no run", async () => {
  const { client } = await workbench();
  const options = { model: "openai/any", price: "1,1", budget: 2, trials: 3, fullEval: true };

  const plan = await planLoop(client, { ...ANY_SANDBOX, ...options, holdout: fixtureTasksPath("holdout") });

  expect(plan.trials).toEqual({ search: 72, smoke: 2, full_eval: 40, gate: 120, total: 234 });
  expect(plan).toMatchObject({ basis: "assumed", cost_usd: 11.7, fixture: false });
  expect(plan.detectable_gain).toBeGreaterThan(0.1);
  expect(await client.runs()).toEqual([]);
});
