import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { assetPath } from "../../src/base/assets.ts";
import { rewardOf } from "../../src/evaluators/builtin/harbor-reward.ts";
import { DEFAULT_IMAGE } from "../../src/sandbox/sandbox.ts";
import { findTasks } from "../../src/tasks/find.ts";
import { readHarborTask } from "../../src/tasks/harbor.ts";
import { eventually, project } from "../support/cli.ts";
import { evaluation, runsCommands } from "../support/evaluation.ts";
import { tempFolder, writeFiles } from "../support/folders.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { modelServer } from "../support/model-server.ts";
import { DOCKER_HOST, sandboxSpec, TEST_IMAGE, uniqueSleep } from "../support/sandboxes.ts";

const SOLVE = "wc -w < notes.txt > /tmp/word-count.txt";

/** Our own task, on the tests' image. */
function countWords(files = {}) {
  const folder = join(tempFolder(), "count-words");
  cpSync(assetPath("fixtures", "harbor-tasks", "count-words"), folder, { recursive: true });
  const settings = readFileSync(join(folder, "task.toml"), "utf8").replace(DEFAULT_IMAGE, TEST_IMAGE);
  writeFiles(folder, { "task.toml": settings, ...files });
  return folder;
}

describe("reading", () => {
  test("settings, older keys and canary lines are read as Harbor reads them", async () => {
    const folder = countWords({
      "task.toml": `\ufeff[task]\r\nname = "org/words"\r\n[verifier.env]\r\nLEVEL = "\${HOME:-low}"\r\n[environment]\r\ndocker_image = "base"\r\nmemory = "2G"\r\nallow_internet = false\r\ngpus = 0\r\n`,
      "instruction.md": "# a CANARY string\n<!-- canary -->\n\n# Title\nFeed the canary.\n",
    });
    const blobs = memoryBlobs();
    const stored = await findTasks(folder)[0].store(blobs);
    expect(stored.id).toBe("org/words");
    expect(await readHarborTask(blobs, stored)).toMatchObject({
      instruction: "# Title\nFeed the canary.",
      sandbox: { image: "base", network: false, limits: { memoryMb: 2048 } },
      verifier: { env: { LEVEL: "low" }, timeoutMs: 600_000 },
    });
  });

  test.for([
    [{ "task.toml": '[[steps]]\nname = "one"' }, "cannot honour steps"],
    [{ "task.toml": '[environment]\ngpus = 1\nos = "windows"' }, "environment.gpus, environment.os = windows"],
    [{ "task.toml": '[environment]\nnetwork_mode = "allowlist"' }, "network_mode = allowlist"],
    [{ "task.toml": '[agent]\nnetwork_mode = "no-network"' }, "agent.network_mode"],
    [{ "task.toml": `[verifier.env]\nKEY = "\${KEY}"` }, "verifier.env.KEY from the host"],
    [{ "environment/docker-compose.yaml": "services: {}" }, "environment/docker-compose.yaml"],
    [{ "task.toml": "" }, "it has no environment/Dockerfile"],
    [{ "task.toml": "\n[agent" }, "task.toml, line 2"],
  ])("what cannot be honoured is refused by name (%#)", ([files, message]) => {
    expect(() => findTasks(countWords(files))).toThrow(message);
  });

  test.for([
    [undefined, "0.5\n", 0.5],
    ['{"reward": 0, "style": 1}', "1", 0],
    ['{"score": 1}', undefined, 1],
    ['{"a": 1, "b": 1}', undefined, null],
    ["{", "1", null],
    [undefined, "\n", null],
    [undefined, undefined, null],
  ])("reward.json %j and reward.txt %j give %j", ([json, text, reward]) => {
    expect(rewardOf(json, text).reward).toBe(reward);
  });
});

describe("running", () => {
  test("the oracle passes and doing nothing fails", async (context) => {
    sandboxSpec(context, "docker");
    const { benchmark } = await evaluation();
    const tasks = countWords();
    expect((await benchmark({ tasks, agent: "oracle" })).result).toMatchObject({ passed: 1, sandbox: "docker" });
    expect((await benchmark({ tasks, agent: "noop" })).result).toMatchObject({ passed: 0, failed: 1 });
  });

  test("an agent that writes the reward files itself fails, and never sees the tests", async (context) => {
    sandboxSpec(context, "docker");
    const write = `echo '{"reward": 1}' > /logs/verifier/reward.json`;
    const cheat = `${write}; while sleep 0.01; do ${write}; done >/dev/null 2>&1 & ls /tests /solution`;
    const { baseUrl, requests } = await modelServer(runsCommands(cheat));
    const { result } = await (await evaluation()).benchmark({ tasks: countWords(), baseUrl });
    expect(result.trials).toMatchObject([{ status: "failed", reward: 0, stop: "submitted" }]);
    expect(requests.at(-1).request.messages.at(-1).content).toMatch(/tests.*No such file.*solution.*No such file/s);
  });

  test("the work of an agent that ran out of time is still verified", async (context) => {
    sandboxSpec(context, "docker");
    const settings = `[agent]\ntimeout_sec = 8\n[environment]\ndocker_image = "${TEST_IMAGE}"\nnetwork_mode = "no-network"\nworkdir = "/root"`;
    const { baseUrl } = await modelServer(runsCommands(`${SOLVE}; sleep 100`));
    const { result } = await (await evaluation()).benchmark({ tasks: countWords({ "task.toml": settings }), baseUrl });
    expect(result.trials).toMatchObject([{ status: "passed", stop: "time_limit" }]);
  });

  test("an image is built from the Dockerfile, and a verifier that gives no reward is unscored", async (context) => {
    sandboxSpec(context, "docker");
    const tasks = countWords({
      "task.toml": '[environment]\nnetwork_mode = "no-network"',
      "environment/Dockerfile": `FROM ${TEST_IMAGE}\nWORKDIR /root\nCOPY notes.txt .\n`,
      "tests/test.sh": "#!/bin/bash\n[ -f notes.txt ] && grep -x 11 /tmp/word-count.txt > /logs/verifier/reward.txt",
    });
    const { benchmark } = await evaluation();
    expect((await benchmark({ tasks, agent: "oracle" })).result.trials).toMatchObject([{ reward: 11 }]);
    expect(await benchmark({ tasks, agent: "noop" })).toMatchObject({ waiting: { reason: "outage" } });
  });

  test("a trial that is killed starts again whole in a new container, and cannot be forked", async (context) => {
    sandboxSpec(context, "docker");
    const { sleep, sleepers } = uniqueSleep();
    let agent = runsCommands(SOLVE, sleep);
    const { baseUrl } = await modelServer((request) => agent(request));
    const { client, db, queue, drive } = await evaluation();
    const branch = await queue({ tasks: countWords(), baseUrl });
    const worker = project({ db, env: { DOCKER_HOST } }).cli("worker");
    await eventually(sleepers);
    worker.kill("SIGKILL");
    await worker;

    // Carrying on at the second turn would skip the first command, whose file went with the old container.
    agent = runsCommands(SOLVE);
    const { result } = await drive(branch);
    expect(result).toMatchObject({ passed: 1 });
    const [, second] = await client.checkpoints(result.trials[0].branch_id);
    await expect(client.fork(second.checkpointId)).rejects.toThrow(/fork/);
  });
});
