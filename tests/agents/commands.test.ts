import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { detect } from "../../src/api/detect.ts";
import { refineRequest } from "../../src/api/refine.ts";
import { assetPath } from "../../src/base/assets.ts";
import { readBenchmark } from "../../src/benchmark/read.ts";
import { DEFAULT_IMAGE } from "../../src/sandbox/sandbox.ts";
import { manifest, writes } from "../search/support.ts";
import { project } from "../support/cli.ts";
import { writeFiles } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { sandboxSpec } from "../support/sandboxes.ts";
import { agentFiles, agentProject, bash, turnOf } from "./support.ts";

test("detect finds a blind retry, and refine screens a fix to the prompt from that step against a control", async () => {
  const own = await agentProject((request) => {
    const turn = turnOf(request);
    if (turn <= 2) return bash(`echo ${turn} >> log`);
    if (turn === 4 && request.system.includes("Never repeat")) return bash("echo 42 > answer.txt");
    const isStuck = turn === 3 || (turn <= 5 && !request.system.includes("Never repeat"));
    return isStuck ? bash("cat missing.txt 2>&1 | cat") : { text: "Done." };
  });
  const { client, requests } = own;
  const { branch, trials } = await own.benchmark({ skipCheck: true });
  const finding = (await detect(client, [branch.runId])).findings.find(({ pattern }) => pattern === "blind_retry");
  const { checkpoint_id } = finding.occurrences[0];
  expect(await client.checkpoint(checkpoint_id)).toMatchObject({ branchId: trials[0].branch_id, label: "call 2" });

  const fix = `cp -r candidates/*/source proposals/fix; ${writes("proposals/fix/prompt.txt", "Never repeat a command.")}`;
  const proposer = `command:mkdir -p proposals; ${fix}${manifest({ name: "fix" })}`;
  const spec = { proposer, sandbox: "subprocess", screenTrials: 1, detach: true };
  const started = await client.start(await refineRequest(client, branch.runId, spec));
  const { result } = await client.drive(started.branchId, { concurrency: 1 });
  expect(result.screens).toMatchObject([
    { forks: { passed: 1, scored: 1 }, control: { passed: 0, scored: 1 }, kept: true, reuse: { shared_steps: 3 } },
  ]);
  const screened = requests.slice(6, 11).map(({ request }) => `${turnOf(request)} ${request.system.slice(0, 4)}`);
  expect(screened.sort()).toEqual(["4 Neve", "4 Work", "5 Neve", "5 Work", "6 Work"]);
});

test("solve gives the patch of the user's own agent, runs its tests, and leaves the folder alone", async () => {
  const { baseUrl } = await modelServer((request) =>
    turnOf(request) === 1 ? bash('echo "$META_HARNESS_TESTS" > seen; echo 42 > answer.txt') : { text: "Done." },
  );
  const { cli, folder } = project({ files: { ...agentFiles("app"), "work/answer.txt": "0\n" } });
  const { stdout, exitCode } = await cli(
    ...["solve", "Write the answer.", "--workspace", "work", "--test", "grep -x 42 answer.txt > out"],
    ...["--program", "command:node $META_HARNESS_CANDIDATE/agent.cjs", "--harness", "app", "--sandbox", "subprocess"],
    ...["--model", "openai/stand-in", "--base-url", baseUrl],
  );
  expect(stdout).toMatch(/-0\n\+42\n.*\+grep -x 42 answer.txt > out\n.*Finished. The tests pass. 2 turns/s);
  expect(stdout).not.toContain("b/out");
  expect([exitCode, readFileSync(join(folder, "work/answer.txt"), "utf8")]).toEqual([0, "0\n"]);
});

test("in a Harbor task's container with no network, an agent resumes and shares its parent's calls", async (context) => {
  const { image } = sandboxSpec(context, "docker");
  const agent = `import json, os, subprocess, sys, urllib.request
for text in [sys.stdin.read(), open(os.environ["META_HARNESS_CANDIDATE"] + "/late.txt").read()]:
    body = json.dumps({"max_tokens": 50, "messages": [{"role": "user", "content": text}]}).encode()
    reply = json.load(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body))
    subprocess.run(reply["choices"][0]["message"]["content"], shell=True, check=True)`;
  const own = await agentProject(
    ({ messages }) => ({
      text: messages[0].content.startsWith("Count the words") ? "wc -w < notes.txt > /tmp/word-count.txt" : "true",
      usage: { input: 4_999, output: 1 },
    }),
    { "app/agent.py": agent, "late/agent.py": agent, "late/late.txt": "Check." },
    { tasks: "harbor", program: "command:python3 $META_HARNESS_CANDIDATE/agent.py", skipCheck: true },
  );
  const { client, requests } = own;
  const task = join(own.folder, "harbor/count-words");
  cpSync(assetPath("fixtures", "harbor-tasks", "count-words"), task, { recursive: true });
  const settings = readFileSync(join(task, "task.toml"), "utf8").replace(DEFAULT_IMAGE, image);
  writeFiles(task, { "task.toml": `${settings}allow_internet = false\n` });

  const parent = (await own.benchmark({ maxTokens: 5_500 })).branch.branchId;
  expect(requests).toHaveLength(1);
  await client.resume(parent, { maxTokens: 20_000 });
  await client.drive(parent);
  const { trials } = await readBenchmark(client, parent);
  expect(trials).toMatchObject([{ status: "passed", sandbox: "docker", tokens: 10_000, replay: { replayed: 1 } }]);
  expect((await own.trace(trials[0])).filter(({ type }) => type === "model_call")).toHaveLength(2);
  await expect(client.fork(`${trials[0].branch_id}@1`)).rejects.toMatchObject({ code: "not_forkable" });

  const late = await own.benchmark({ harness: "late", parent });
  expect([late.passed, late.reuse.shared_steps, requests.length]).toEqual([1, 1, 3]);
});
