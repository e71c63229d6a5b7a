import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { harnessProblem, loadTasks, resolveSettings } from "../../src/benchmark/prepare.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { eventually, project } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folders.ts";
import { copyHarborTask, HARBOR, harborPython, harborResult, realHarbor } from "../support/harbor.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { modelServer } from "../support/model-server.ts";

const inRepository = (path) => resolve(import.meta.dirname, "../..", path);

describe("the real Harbor", () => {
  test("a search evolves a two-file agent; killed in a trial, it stops that job and repeats no finished one", async (context) => {
    const { env, table } = realHarbor(context);
    // Or any other worker on this machine could clear up after the one that is killed.
    const { folder, cli, json } = project({ env: { ...env, TMPDIR: tempFolder() } });
    cpSync(inRepository("examples/harbor"), folder, { recursive: true });
    copyHarborTask(inRepository("examples/harbor/tasks/newest-log"), join(folder, "tasks/newest-log"));
    const logging = `${table.replace(HARBOR, "./harbor.sh")}python = "${harborPython(context)}"\n`;
    writeFiles(folder, {
      "meta-harness.toml": readFileSync(join(folder, "meta-harness.toml"), "utf8") + logging,
      "harbor.sh": `#!/bin/sh\nexec ${HARBOR} "$@" >>${folder}/harbor.log 2>&1\n`,
      "propose.sh": `set -e
        grep -q kestrel candidates/baseline/traces/*.failed.jsonl
        cp -R candidates/baseline/source proposals/more-turns
        sed -i 's/MAX_TURNS = 1/MAX_TURNS = 2/' proposals/more-turns/prompts.py
        echo '{"candidates": [{"name": "more-turns", "hypothesis": "It stops after looking."}]}' > pending_eval.json`,
    });
    chmodSync(join(folder, "harbor.sh"), 0o755);
    let hangUp = () => {};
    const { baseUrl, requests } = await modelServer(async ({ messages }, number) => {
      if (number === 2) return new Promise((answer) => (hangUp = () => answer({ drop: true })));
      const newest = /newest log is (\S+\.log)/.exec(messages.at(-1).content);
      return { text: `\`\`\`bash\n${newest ? `echo ${newest[1]} > answer.txt` : "cat *.txt"}\n\`\`\`` };
    });
    const containers = async () =>
      (await execa("docker", ["ps", "-aq", "--filter", "name=newest-log__"], { env })).stdout;
    const jobs = async () =>
      (await execa("pgrep", ["-f", `[-]-extra-docker-compose ${env.HOME}`], { reject: false })).stdout;

    const flags = ["--model", "local/any-name", "--base-url", baseUrl, "--proposer", `command:sh ${folder}/propose.sh`];
    const running = cli("loop", ...flags, "--budget", "1", "--skip-smoke", "--run-name", "r");
    await Promise.race([
      eventually(() => requests.length === 2, 180_000),
      running.then(({ stderr }) => expect.fail(stderr)),
    ]);
    expect(await containers()).not.toBe("");
    expect(await jobs()).not.toBe("");
    running.kill("SIGKILL");
    await eventually(async () => (await containers()) === "");
    // Python waits for the thread of the open request, so Harbor would stay until the next worker killed it.
    hangUp();
    await eventually(async () => (await jobs()) === "");
    const { result } = await json("resume", "r");

    expect(result.candidates.map(({ name, score }) => [name, score.passed, score.failed])).toEqual([
      ["baseline", 0, 1],
      ["more-turns", 1, 0],
    ]);
    // One for the baseline, one cut off, and the two turns of the trial that ran again.
    expect(requests.map(({ request }) => request.messages.length)).toEqual([1, 1, 1, 3]);
    const paid = requests.slice(2).reduce((sum, { usage }) => sum + usage.input + usage.output, 0);
    expect(result.candidates[1].score).toMatchObject({ tokens: paid, cost_usd: null, sandbox: "harbor/docker" });
    const printed = readFileSync(join(folder, "harbor.log"), "utf8");
    expect(printed).toContain("result.json");
    expect(printed).not.toMatch(/deprecat/i);
  }, 400_000);

  test("a job imports with the mean that Harbor reports, fractions and time-outs included", async (context) => {
    const { env, table, overlay } = realHarbor(context);
    const { folder, cli, json } = project({ env, files: { "meta-harness.toml": `[harbor]\n${table}` } });
    for (const name of ["whole", "late"]) {
      copyHarborTask(inRepository("fixtures/harbor-tasks/count-words"), join(folder, "tasks", name));
    }
    const settings = readFileSync(join(folder, "tasks/late/task.toml"), "utf8");
    writeFiles(join(folder, "tasks/late"), {
      "task.toml": settings
        .replace(/(\[agent\]\s+timeout_sec =).*/, "$1 1")
        .replace(/^name = .*/m, 'name = "own/late"'),
      "solution/solve.sh": "#!/bin/bash\nsleep 100\n",
      "tests/test.sh": "#!/bin/bash\necho 0.25 > /logs/verifier/reward.txt\n",
    });

    const job = ["run", "-p", "tasks", "-a", "oracle", "--job-name", "job", "--extra-docker-compose", overlay];
    const [noop] = await Promise.all([
      json("benchmark", "--evaluator", "harbor", "--tasks", "tasks/whole", "--agent", "noop"),
      execa(HARBOR, job, { cwd: folder, env }),
    ]);

    expect(noop).toMatchObject({ passed: 0, failed: 1, unscored: 0 });
    const [reported] = Object.values(
      JSON.parse(readFileSync(join(folder, "jobs/job/result.json"), "utf8")).stats.evals,
    );
    expect(reported).toMatchObject({
      metrics: [{ mean: 0.625 }],
      exception_stats: { AgentTimeoutError: [expect.any(String)] },
    });
    const imported = await json("import", "jobs", "--run-name", "job");
    expect(imported).toMatchObject({ score: 0.625, mean_reward: 0.625, passed: 1, skipped: [], warnings: [] });
    // The oracle leaves no trajectory, which is no sign that all is well.
    expect(await cli("detect", "job")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("No tool call") });
  });

  test("a registry's dataset is downloaded and filtered", async (context) => {
    harborPython(context);
    const source = tempFolder();
    const names = ["keep-1", "keep-2", "other"];
    for (const name of names)
      cpSync(inRepository("fixtures/harbor-tasks/count-words"), join(source, name), { recursive: true });
    execFileSync("sh", ["-c", "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm t"], {
      cwd: source,
    });
    const tasks = names.map((name) => ({ name, path: name, git_url: `file://${source}` }));
    const registry = tempFolder({
      "registry.json": JSON.stringify([{ name: "set", version: "1", description: "", tasks }]),
    });
    const harbor = {
      program: HARBOR,
      dataset: "set@1",
      registry_path: join(registry, "registry.json"),
      include: "keep-*",
      exclude: ["*-2"],
    };
    const preparation = { blobs: memoryBlobs(), config: { harbor } };

    const settings = await resolveSettings({ evaluator: "harbor" }, preparation);

    expect((await loadTasks({}, settings, preparation)).map(({ id }) => id)).toEqual(["keep-1"]);
  });

  test.for([
    ["agent:Agent", "import helper", /No module named 'helper'.*agent\.py", line 1/],
    [
      "agent:Agent",
      "from harbor.agents.base import BaseAgent\nclass Agent(BaseAgent): pass",
      /does not define name, run/,
    ],
    ["harbor.agents.nop:NopAgent", "", /not a module of the candidate/],
  ])("%s in %j is refused with its reason", async ([agent, source, reason], context) => {
    harborPython(context);
    const blobs = memoryBlobs();
    const config = { harbor: { program: HARBOR, agent } };
    const settings = await resolveSettings({ evaluator: "harbor" }, { blobs, config });

    expect(await harnessProblem(blobs, settings, await buildTree(blobs, { "agent.py": source }))).toMatch(reason);
  });
});

describe("a stand-in for Harbor that always exits 0", () => {
  /** It copies `results/<task>` to the job's folder, if there is one. */
  function standIn(results) {
    const made = project({
      files: {
        "meta-harness.toml": `evaluator = "harbor"\ntasks = "tasks"\nharness = "agent.py"\n[harbor]\nprogram = "./bin/harbor"`,
        "agent.py": "",
        "bin/python": "#!/bin/sh\necho imported",
        "bin/harbor": `#!/bin/sh\necho "$HARBOR_TELEMETRY" >> calls\ncp -R "results/$(basename "$3")" "$7/$9"\nexit 0`,
        ...Object.fromEntries(
          Object.entries(results).flatMap(([task, trials]) => [
            [`tasks/${task}/task.toml`, ""],
            ...trials.map((text, at) => [`results/${task}/${task}__${at}/result.json`, text]),
          ]),
        ),
      },
    });
    for (const name of ["python", "harbor"]) chmodSync(join(made.folder, "bin", name), 0o755);
    return made;
  }
  const passed = harborResult({ reward: 1 });

  test("missing, corrupt, errored and surplus trials are unscored and counted, and no score is shown", async () => {
    const { folder, cli, json } = standIn({
      fine: [passed],
      missing: [],
      corrupt: [passed.slice(0, 80)],
      errored: [harborResult({ exception: "SandboxBuildFailedError", reached: "environment_setup" })],
      outage: [harborResult({ reward: 0, exception: "ApiRateLimitError" })],
      surplus: [passed, passed],
    });

    const waiting = await cli("benchmark", "--json");
    const lenient = await json("benchmark", "--max-unscored", "0.9");

    expect(waiting.exitCode).toBe(3);
    expect(JSON.parse(waiting.stdout)).toMatchObject({ status: "waiting", result: null });
    expect(lenient).toMatchObject({ passed: 1, failed: 0, unscored: 5 });
    expect(readFileSync(join(folder, "calls"), "utf8")).toMatch(/^(off\n)+$/);
  });

  test("a refused key pauses the run instead of scoring, and resume goes on", async () => {
    const { folder, cli, json } = standIn({
      a: [harborResult({ exception: "AuthenticationError", reached: "agent_execution" })],
    });

    const refused = await cli("benchmark", "--run-name", "b");
    expect(refused.exitCode).toBe(3);
    expect(refused.stdout + refused.stderr).toContain("AuthenticationError");

    rmSync(join(folder, "results"), { recursive: true });
    writeFiles(folder, { "results/a/a__0/result.json": passed });
    expect((await json("resume", "b")).result).toMatchObject({ passed: 1, unscored: 0, cost_usd: 0.5 });
  });
});
