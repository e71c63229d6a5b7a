import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { assetPath } from "../../src/base/assets.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { project } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { hasProgram, needs } from "../support/needs.ts";
import { call, harnessText, inTurn } from "./run-agent.ts";

const TASK = assetPath("fixtures/tasks/search/chunk");
const { instruction } = JSON.parse(readFileSync(join(TASK, "task.json"), "utf8"));

async function startSolve(answer, { properties = "", testCommand = null, ...request } = {}) {
  const { baseUrl, requests } = await modelServer(answer);
  const client = await openClient({ db: join(tempFolder(), "state.db") });
  onTestFinished(() => client.close());
  const draft = client.draft();
  const harness = await buildTree(draft.blobs, { "harness.ts": harnessText(properties) });
  const input = { harness, model: { id: "openai/m", baseUrl }, assignment: { instruction: "Do it.", testCommand } };
  const workspace = await buildTree(draft.blobs, { log: "" });
  const { branchId } = await client.start({ draft, workflow: "solve", input, workspace, ...request });
  return { client, requests, branch: await client.drive(branchId) };
}

test("solve leaves the folder alone, gives a patch that applies, and stores no key", async (context) => {
  needs(context, hasProgram("git"), "git");
  const key = "made-up-key-for-this-test";
  const { baseUrl } = await modelServer();
  const { folder, cli } = project({ env: { ANTHROPIC_API_KEY: key, META_HARNESS_SANDBOX: "subprocess" } });
  const work = join(folder, "work");
  cpSync(join(TASK, "workspace"), work, { recursive: true });
  const flags = [
    "--workspace",
    "work",
    "--test",
    "node test.js",
    "--model",
    "anthropic/claude-haiku-4-5",
    "--price",
    "1,5",
  ];
  const { stdout, exitCode } = await cli("solve", instruction, ...flags, "--base-url", baseUrl, "--run-name", "fix");
  expect([exitCode, stdout]).toEqual([0, expect.stringMatching(/The tests pass\. 5 turns, \d+ tokens, \$0\.00/)]);
  expect((await execa(process.execPath, ["test.js"], { cwd: work, reject: false })).exitCode).toBe(1);
  await execa("git", ["apply", "../runs/fix/solve.patch"], { cwd: work });
  expect(readFileSync(join(work, "chunk.js"), "utf8")).toBe(readFileSync(join(TASK, "solution/chunk.js"), "utf8"));
  expect((await execa("grep", ["-r", key, folder], { reject: false })).exitCode).toBe(1);

  // These tests fail only in a workspace that holds the project's own runs and not the earlier patch.
  writeFiles(folder, { "runs/own/notes.txt": "" });
  const check = "test -e runs/fix || test ! -e runs/own";
  const unsolved = await cli("solve", "Something new.", "--test", check, "--model", "scripted");
  expect([unsolved.exitCode, unsolved.stdout]).toEqual([1, expect.stringMatching(/The tests fail.*fixture/)]);
});

test("a billing error pauses the run, and resume repeats no command, even when a hook made the call", async () => {
  const main = inTurn(call("run_bash", { command: "echo once >> log" }));
  const faults = [{ status: 402 }];
  const properties = `formatToolResult: async (name, _, { model }) => (await model({ messages: [{ role: "user", content: "Sum up." }] })).text`;
  const { client, branch } = await startSolve(
    (request) => (request.messages[0].content === "Sum up." && faults.shift()) || main(request),
    { properties },
  );
  expect(branch.waiting?.reason).toBe("credentials");
  const { result } = await client.drive((await client.resume(branch.branchId)).branchId);
  expect(result.patch.match(/once/g)).toHaveLength(1);
});

test("at the cap the agent waits before it calls, and goes on under a higher one", async () => {
  const usage = { input: 3000, output: 1000 };
  const { client, branch, requests } = await startSolve(() => ({ ...call("teleport"), usage }), {
    properties: "maxActTurns: 4",
    maxTokens: 14_000,
  });
  expect(branch.waiting?.reason).toBe("spend_cap");
  expect([requests.length, (await client.run(branch.runId)).spentTokens]).toEqual([2, 8000]);
  const { result } = await client.drive((await client.resume(branch.branchId, { maxTokens: 50_000 })).branchId);
  expect([requests.length, result.outcome.tokens, result.outcome.stop]).toEqual([5, 20_000, "turn_limit"]);
});

test("a fork under another harness takes over even at the checkpoint before submit", async () => {
  const answer = inTurn(call("task_complete"), call("write_file", { path: "done", content: "" }));
  const { client, branch } = await startSolve(answer, {
    properties: "maxVerifyRetries: 1",
    testCommand: "test -e done",
  });
  expect(branch.result.outcome.verified).toBe(false);
  const checkpoints = await client.checkpoints(branch.branchId);
  const { checkpointId } = checkpoints.find(({ next }) => next.includes("submit"));
  const harness = await buildTree(client.blobsFor(branch.runId), { "harness.ts": harnessText("") });
  const [fork] = await client.fork(checkpointId, { mods: { harness } });
  expect((await client.drive(fork.branchId)).result.outcome).toMatchObject({ verified: true, turns: 3 });
  expect((await client.history(fork.branchId, ["verify"])).map(({ data }) => data.passed)).toEqual([false, true]);
});

test("harness edit, show, history and rollback work on the project's folder", async () => {
  const { cli, json } = project({ files: { "harness/harness.ts": harnessText("maxActTurns: 5") } });
  const edit = ["harness", "edit", "--kind", "memory", "--title", "Test command", "--content", "Use npm test."];
  expect(await cli(...edit)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--evidence") });
  const { id } = await json(...edit, "--evidence", "Guessed wrong twice");
  expect(await json("harness", "show")).toMatchObject({ hooks: ["maxActTurns"], entries: [{ id: "test_command" }] });
  await json("harness", "rollback", id);
  expect(await json("harness", "history")).toMatchObject([
    { id, evidence: "Guessed wrong twice" },
    { rollback_of: id, edits: [{ action: "delete", id: "test_command" }] },
  ]);
});
