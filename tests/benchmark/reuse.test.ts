import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { applyVariant, startingHarnessPath, VARIANTS, variant } from "../../src/demo/variants.ts";
import { fixtureTasksPath } from "../../src/evaluators/builtin/index.ts";
import { readTreeFiles } from "../../src/workspace/tree.ts";
import { eventually, project } from "../support/cli.ts";
import { answerTask, evaluation, runsCommands } from "../support/evaluation.ts";
import { tempFolder } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { uniqueSleep } from "../support/sandboxes.ts";

const STARTING = readFileSync(join(startingHarnessPath(), "harness.ts"), "utf8");
const fixtureTask = (id) => join(fixtureTasksPath("search"), id);

/** A task on which the scripted model goes on for long enough to reach the hook. The rest act at once. */
const TASK_FOR = {
  maxActTurns: "word-count",
  summarizeForOverflow: "word-count",
  maxVerifyRetries: "clamp",
  shouldLoopBackToAct: "clamp",
  nextPhase: "clamp",
};

async function filesAt(client, checkpoint) {
  const { runId, workspace } = await client.checkpoint(checkpoint);
  const files = await readTreeFiles(client.blobsOf(runId), workspace);
  return Object.fromEntries([...files].map(([path, bytes]) => [path, String(bytes)]));
}

async function recordOf(client, { result: { trials } }) {
  const { result: state, headCheckpointId } = await client.status(trials[0].branch_id);
  const { reuse, ...result } = state.result;
  return {
    requests: state.effects.map(({ request }) => request),
    files: await filesAt(client, headCheckpointId),
    result,
  };
}

describe("prefix reuse", () => {
  const probes = VARIANTS.filter(({ kind }) => kind === "probe");

  const taskFor = ({ hook }) => TASK_FOR[hook] ?? "chunk";

  test.for([...new Set(probes.map(taskFor))])(
    "on %s, after a change to any hook, the reused trial equals the one from scratch",
    async (task) => {
      const { client, benchmark } = await evaluation();
      const tasks = fixtureTask(task);
      const parent = await benchmark({ tasks });
      const { requests } = await recordOf(client, parent);

      for (const probe of probes.filter((other) => taskFor(other) === task)) {
        const options = { tasks, harness: applyVariant(STARTING, probe), parent: parent.branchId };
        const reused = await benchmark(options);
        const scratch = await benchmark({ ...options, prefixReuse: false });

        const record = await recordOf(client, reused);
        expect(record, probe.hook).toEqual(await recordOf(client, scratch));
        expect(record.requests, probe.hook).not.toEqual(requests);
        expect(scratch.result.reuse.shared_steps, probe.hook).toBe(0);
        expect(reused.result.reuse.shared_steps, probe.hook).toBeGreaterThan(0);
        expect((await client.run(reused.runId)).spentTokens, probe.hook).toBe(reused.result.reuse.spent_tokens);
      }
    },
  );

  test("the model is asked only for what follows the shared start", async () => {
    const { baseUrl, requests } = await modelServer();
    const { benchmark } = await evaluation();
    const options = { tasks: fixtureTask("parse-query"), baseUrl };
    const parent = await benchmark(options);
    const before = requests.splice(0).map(({ body }) => body);
    const harness = applyVariant(STARTING, variant("more-verify-runs"));
    const { result } = await benchmark({ ...options, harness, parent: parent.branchId });

    expect([parent.result.passed, result.passed]).toEqual([0, 1]);
    expect(result.reuse.shared_tokens).toBe(parent.result.tokens);
    expect(requests.length).toBeGreaterThan(0);
    for (const { body } of requests) expect(before).not.toContainEqual(body);
  });

  test("nothing is shared with a trial on other files or another model", async () => {
    const { baseUrl } = await modelServer(runsCommands("cat answer.txt"));
    const { benchmark } = await evaluation();
    const options = { tasks: tempFolder(answerTask("a")), baseUrl };
    const { branchId: parent } = await benchmark(options);
    const sharedWith = async (change) => (await benchmark({ ...options, parent, ...change })).result.reuse.shared_steps;
    expect(await sharedWith({})).toBeGreaterThan(0);
    expect(await sharedWith({ model: "openai/other" })).toBe(0);
    expect(await sharedWith({ tasks: tempFolder(answerTask("a", {}, { "workspace/answer.txt": "7\n" })) })).toBe(0);
  });
});

describe("a trial's branch", () => {
  test("fork --harness --count runs on under the new harness, from the middle or the end, and is graded", async () => {
    const { client, db, benchmark } = await evaluation();
    const [failed] = (await benchmark({ tasks: fixtureTask("parse-query") })).result.trials;
    const checkpoints = await client.checkpoints(failed.branch_id);
    const { json } = project({ db, files: { "better.ts": applyVariant(STARTING, variant("more-verify-runs")) } });

    expect(failed.status).toBe("failed");
    for (const { checkpointId } of [checkpoints[6], checkpoints.at(-1)]) {
      const forks = await json("fork", checkpointId, "--harness", "better.ts", "--count", "2");
      expect(forks.map(({ result }) => result.result.status)).toEqual(["passed", "passed"]);
      expect(forks[0].result.result.harness).not.toBe(failed.harness);
    }
  });

  test("I4: ten forks each start from the checkpoint's files and never see each other's", async () => {
    const agent = runsCommands("echo first > log", "echo fork >> log; mktemp -p . own.XXXXXXXX; echo 42 > answer.txt");
    const { baseUrl } = await modelServer(agent);
    const { client, benchmark, drive } = await evaluation();
    const [trial] = (await benchmark({ tasks: tempFolder(answerTask("a")), baseUrl })).result.trials;
    const [, second] = await client.history(trial.branch_id, ["tool_call"]);

    const own = new Set();
    for (const fork of await client.fork(second.checkpointId, { count: 10 })) {
      const { headCheckpointId, result } = await drive(fork);
      const files = await filesAt(client, headCheckpointId);
      const made = Object.keys(files).filter((name) => name.startsWith("own."));
      expect([files.log, made.length, result.result.status]).toEqual(["first\nfork\n", 1, "passed"]);
      own.add(made[0]);
    }
    expect(own.size).toBe(10);
  });

  test("I8: killed in the middle of a command, it resumes with exactly its checkpoint's files", async () => {
    const { sleep, sleepers } = uniqueSleep();
    const outside = tempFolder();
    const cutOff = `echo second >> log; if mkdir ${outside}/once; then touch half-done; rm answer.txt; ${sleep}; fi`;
    const { baseUrl, requests } = await modelServer(runsCommands("echo first > log; echo 42 > answer.txt", cutOff));
    const { client, db, queue, drive } = await evaluation();
    const branch = await queue({ tasks: tempFolder(answerTask("a")), baseUrl });
    const worker = project({ db }).cli("worker");
    await eventually(sleepers);
    worker.kill("SIGKILL");
    await worker;

    const { files, result } = await recordOf(client, await drive(branch));
    expect(files).toEqual({ "answer.txt": "42\n", "check.sh": "grep -qx 42 answer.txt\n", log: "first\nsecond\n" });
    expect(result.status).toBe("passed");
    expect(requests).toHaveLength(4);
  });
});
