import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { refineRequest } from "../../src/api/refine.ts";
import { canHidePaths } from "../../src/sandbox/program.ts";
import { eventually, project } from "../support/cli.ts";
import { evaluation } from "../support/evaluation.ts";
import { writeFiles } from "../support/folders.ts";
import { needs } from "../support/needs.ts";
import { fixtureTasks, HELD_OUT_TASKS, lettersGame, PLANTED, SEARCH_TASKS, workbench } from "../support/refinement.ts";
import { bash, times } from "../support/traces.ts";

const namesIn = async (client, branch) => (await client.branchSummaries(branch.runId)).map(({ name }) => name);

function withBrokenTask(ids) {
  const tasks = fixtureTasks("search", [...ids, "leap-year"]);
  writeFiles(tasks, { "leap-year/hidden/test.js": 'require("a-package-that-is-not-there");\n' });
  return tasks;
}

describe("with the scripted model", () => {
  test("refine, stopped at the gate and resumed, names a planted fault and promotes its fix on held-out tasks", async () => {
    const { cli, json, folder } = project();
    const { client, benchmark } = await evaluation(join(folder, ".meta-harness", "state.db"));
    const [tasks, holdout] = [withBrokenTask(SEARCH_TASKS), fixtureTasks("holdout", HELD_OUT_TASKS)];
    const { runId } = await benchmark({ harness: PLANTED, tasks });

    const first = cli("refine", runId, "--holdout", holdout, "--screen-trials", "1", "--run-name", "fix");
    await eventually(async () => (await client.events("fix", { types: ["gate_started"] })).length > 0);
    first.kill("SIGTERM");
    await first;
    const { stdout, exitCode } = await cli("resume", "fix");

    expect(exitCode).toBe(0);
    expect(stdout).toContain(
      "blind_retry in 2 of 3 failed trials and 0 of 1 passed. Blame: harness (formatToolResult).",
    );
    expect(stdout).toMatch(/broken_task .* Blame: environment \(task\)\. In leap-year/);
    expect(stdout).toContain("Promoted: show-errors passed the gate");
    expect(stdout).toContain("Fixture");
    const { result } = await client.status("fix");
    expect(result).toMatchObject({
      outcome: "promoted",
      promoted: "show-errors",
      screens: [{ forks: { passed: 2, scored: 2 }, control: { passed: 0, scored: 2 }, kept: true }],
      looks: [{ verdict: { verdict: "promote", tasks: 5, difference: 1, look: 1, noise_floor: 0 } }],
    });
    expect(result.screens[0].reuse.shared_tokens).toBeGreaterThan(0);
    expect(result.looks[0].verdict.reuse.shared_tokens).toBeGreaterThan(0);
    expect(await client.events("fix", { types: ["candidate_proposed", "gate_started"] })).toHaveLength(2);

    await json("export", "fix", "--format", "harness", "-o", "winner");
    expect(readFileSync(join(folder, "winner", "harness.ts"), "utf8")).not.toContain('? "error"');
  });

  test("a harmless rewrite does no better than the control, and never reaches the held-out tasks", async () => {
    const { client, benchmark, refine } = await workbench();
    const source = await benchmark({ harness: PLANTED, tasks: fixtureTasks("search", ["chunk"]) });
    const holdout = fixtureTasks("holdout", HELD_OUT_TASKS);

    const screened = await refine(source.runId, { holdout, hint: "reworded", screenTrials: 1 });
    expect(screened.result).toMatchObject({
      outcome: "rejected",
      promoted: null,
      screens: [{ candidate: "reworded", kept: false, forks: { passed: 0, scored: 1 } }],
    });
    expect(await namesIn(client, screened)).not.toContain("gate:reworded");

    const unscreened = await refine(source.runId, { holdout, hint: "reworded", screenTrials: 0, skipSmoke: true });
    expect(unscreened.result).toMatchObject({ outcome: "rejected", promoted: null, looks: [] });
    expect(unscreened.result.account).toContain("Whole trials: it scored 0.0% (0 of 1 trial), against 0.0%");
  });

  test("a broken task is blamed on the environment, and no proposer is paid for it", async () => {
    const { benchmark, refine } = await workbench();
    const source = await benchmark({ harness: PLANTED, tasks: withBrokenTask([]) });
    const { result } = await refine(source.runId);
    expect(result).toMatchObject({ outcome: "unchanged", sessions: [] });
    expect(result.diagnosis.findings).toMatchObject([
      { pattern: "broken_task", attribution: { blame: "environment", component: "task", step: { task: "leap-year" } } },
    ]);
  });

  test("a hook that throws is named, and without held-out tasks its fix is not promoted", async () => {
    const { benchmark, refine } = await workbench();
    const harness = PLANTED.replace('? "error"', "? result.no.such");
    const source = await benchmark({ harness, tasks: fixtureTasks("search", ["chunk"]) });
    const { result } = await refine(source.runId, { hint: "show-errors", screenTrials: 1 });
    expect(result.diagnosis.findings[0]).toMatchObject({
      pattern: "harness_error",
      attribution: { blame: "harness", component: "formatToolResult" },
    });
    expect(result).toMatchObject({ outcome: "untested", promoted: null, screens: [{ kept: true }] });
  });
});

describe("with an outside evaluator", () => {
  test("whole trials stand in for the screen, and the search's held-out tasks and proposer serve again", async () => {
    const { search, refine } = await workbench();
    const { evaluating, proposer, holdout } = lettersGame();
    const source = await search({ ...evaluating, proposer, holdout, budget: 0 });
    const { result } = await refine(source.runId);
    expect(result).toMatchObject({ outcome: "promoted", screens: [], looks: [{ verdict: { tasks: 6 } }] });
    expect(result.account).toContain("Screen skipped: these trials of the command evaluator cannot be forked.");
  });

  test("a change that only fits the search tasks is not promoted", async () => {
    const { search, refine } = await workbench();
    const { evaluating, proposer, holdout } = lettersGame({ start: "h", letters: "s" });
    const source = await search({ ...evaluating, proposer, budget: 0 });
    const { result } = await refine(source.runId, { holdout });
    expect(result).toMatchObject({ outcome: "rejected", promoted: null, looks: [{ verdict: { verdict: "reject" } }] });
  });

  test("a share that is held out of an earlier run's tasks is hidden from the proposer", async (context) => {
    needs(context, canHidePaths(), "bubblewrap");
    const { search, refine } = await workbench();
    const { evaluating, proposer, holdout: tasks, at } = lettersGame();
    const source = await search({ ...evaluating, tasks, proposer, budget: 0 });
    const looks = `command:cat ${tasks} ${evaluating.tasks} > ${at("found")}`;
    const { result } = await refine(source.runId, { holdout: "0.5", alpha: 0.2, proposer: looks });
    expect(readFileSync(at("found"), "utf8")).toBe(readFileSync(evaluating.tasks, "utf8"));
    expect(result.holdout_isolated).toBe(true);
  });

  test("an import's traces guide the proposer, but not those of held-out tasks", async () => {
    const { client, refine } = await workbench();
    const { evaluating, proposer, holdout, at } = lettersGame();
    const imported = (task) => ({
      name: task,
      result: { task, trial: 1, status: "failed", reward: 0, stop: null, error: null, agent: "theirs", tokens: 0 },
      events: times(3, () => bash(`make marker-of-${task.slice(-2)}`, 2)).flat(),
    });
    await client.importRun({ runName: "theirs", result: {}, branches: ["s1", "org/h1"].map(imported) });
    await expect(refineRequest(client, "theirs", {})).rejects.toThrow("--harness");

    const { result } = await refine("theirs", { ...evaluating, proposer, holdout });
    expect(result.outcome).toBe("promoted");
    expect(result.account).toContain("Screen skipped: imported trials cannot be forked.");
    const seen = readdirSync(at("seen"), { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const told = [at("prompt"), ...seen.map(({ parentPath, name }) => join(parentPath, name))]
      .map((path) => readFileSync(path))
      .join();
    expect(existsSync(at("seen/evidence/imported"))).toBe(true);
    expect(told).toContain("marker-of-s1");
    expect(told).not.toContain("marker-of-h1");
  });

  test("the project's settings do not replace what the run ran; typed flags that would are refused", async () => {
    const { client, search } = await workbench();
    const { evaluating, proposer } = lettersGame();
    const { runId } = await search({ ...evaluating, proposer, budget: 0 });
    const options = { harness: "elsewhere", model: "openai/other" };
    await expect(refineRequest(client, runId, options)).rejects.toThrow("--harness is for imports");
    const { input } = await refineRequest(client, runId, options, { configured: Object.keys(options) });
    expect(input.pending).toMatchObject([{ score: { failed: 2 } }]);
    await expect(refineRequest(client, runId, { holdout: "0.5" })).rejects.toThrow("could never promote");
  });
});
