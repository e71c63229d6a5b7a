import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { InputError } from "../../src/base/errors.ts";
import { addTasks } from "../../src/benchmark/add-tasks.ts";
import { loadTasks, resolveSettings } from "../../src/benchmark/prepare.ts";
import { readTask } from "../../src/tasks/task.ts";
import { narrowed } from "../../src/tasks/touched-tests.ts";
import { readTreeFiles } from "../../src/workspace/tree.ts";
import { answerTask, evaluation } from "../support/evaluation.ts";
import { tempFolder, writeFiles } from "../support/folders.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { hasProgram, needs } from "../support/needs.ts";

async function load(path, limit = undefined) {
  const blobs = memoryBlobs();
  const tasks = await loadTasks({ path, limit }, await resolveSettings({}, { blobs }), { blobs });
  const filesOf = async (part) => {
    const files = await readTreeFiles(blobs, (await readTask(blobs, tasks[0]))[part]);
    return Object.fromEntries([...files].map(([name, bytes]) => [name, String(bytes)]));
  };
  return { tasks, filesOf };
}

async function refusal(path) {
  const error = await load(path).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  return error.message;
}

describe("task.json", () => {
  test("a folder gives its tasks in natural order, and one task can be named by its folder or file", async () => {
    const folder = tempFolder({ ...answerTask("t10"), ...answerTask("t2"), "README.md": "notes" });
    const { tasks } = await load(folder);
    expect(tasks.map(({ id }) => id)).toEqual(["t2", "t10"]);
    expect((await load(folder, 1)).tasks).toEqual([tasks[0]]);
    expect((await load(join(folder, "t10"))).tasks).toEqual([tasks[1]]);
    expect((await load(join(folder, "t10/task.json"))).tasks).toEqual([tasks[1]]);
  });

  test("the hash follows the content, and not a BOM, CRLF, notes or the umask", async () => {
    const clean = answerTask("a");
    const noted = JSON.stringify({ tier: 1, ...JSON.parse(clean["a/task.json"]) }, null, 2);
    const saved = tempFolder({ ...clean, "a/task.json": `\ufeff${noted.replaceAll("\n", "\r\n")}\r\n\r\n` });
    chmodSync(join(saved, "a/workspace/answer.txt"), 0o600);
    const hashIn = async (folder) => (await load(folder)).tasks[0].hash;
    const hash = await hashIn(tempFolder(clean));
    expect(await hashIn(saved)).toBe(hash);
    expect(await hashIn(tempFolder({ ...clean, "a/hidden/check.sh": "true" }))).not.toBe(hash);
  });

  test("two tasks with one id are refused by name, even past --limit", async () => {
    const folder = tempFolder({ ...answerTask("a"), ...answerTask("b", { id: "a" }) });
    await expect(load(folder, 1)).rejects.toThrow(/Two tasks have the id "a": .*a\/task.json and .*b\/task.json/);
  });

  test.for([
    [answerTask("a", { test_command: undefined }), /a\/task.json: test_command: is missing/],
    [answerTask("a", { limits: { memory: 5 } }), /limits: Unrecognized key: "memory"/],
    [answerTask("a", { test_timeout_sec: 600 }), /no effect. Write "limits": \{"test_timeout_sec"/],
    [answerTask("a", { agentTestCommand: null }), /no effect. Write "agent_test_command"/],
    [answerTask("a", { limits: { memory_mb: 1 } }), /at least 16/],
    [answerTask("a", { repo: "." }), /repo and commit go together/],
    [answerTask("a", {}, { "task.json": "{,}" }), /not valid JSON/],
    [answerTask("a", {}, { "task.json": Buffer.from("\ufeff{}", "utf16le") }), /Save it as UTF-8/],
    [{ ...answerTask("a"), ...answerTask("b", {}, { "task.json": null }) }, /b: it has workspace but no task.json/],
    [answerTask("a", {}, { "workspace/answer.txt": null, "workspace/check.sh": null }), /needs a workspace folder/],
    [answerTask("a", { setup: "echo no such package >&2; exit 7" }), /Task a: its setup exited 7. no such package/],
    [{ "notes/todo.txt": "x" }, /There are no tasks at/],
  ])("a broken task is refused with its cause (%#)", async ([files, message]) => {
    expect(await refusal(tempFolder(files))).toMatch(message);
  });

  test("a setup changes the stored workspace and not the task's hash or folder", async () => {
    const folder = tempFolder(answerTask("a", { setup: "echo $$ > answer.txt" }));
    const [first, second] = [await load(folder), await load(folder)];
    expect((await first.filesOf("workspace"))["answer.txt"]).toMatch(/^[1-9]\d*\n$/);
    expect(first.tasks[0].hash).toBe(second.tasks[0].hash);
    expect(readFileSync(join(folder, "a/workspace/answer.txt"), "utf8")).toBe("0\n");
  });
});

describe("HumanEval-shaped lines", () => {
  const line = (id) =>
    JSON.stringify({
      task_id: id,
      prompt: "def f():\n",
      entry_point: "f",
      test: "def check(f): assert f() == 'secret'",
    });

  test("a BOM, CRLF, blank lines and gzip give the same tasks, whose tests are hidden", async (context) => {
    needs(context, hasProgram("python3"), "Python");
    const messy = `\ufeff${line("x/0")}\r\n\r\n  \r\n${line("x/1")}`;
    const folder = tempFolder({ "a.jsonl": `${line("x/0")}\n${line("x/1")}\n`, "b.jsonl.gz": gzipSync(messy) });
    const { tasks, filesOf } = await load(join(folder, "a.jsonl"));
    expect(tasks.map(({ id }) => id)).toEqual(["x/0", "x/1"]);
    expect((await load(join(folder, "b.jsonl.gz"))).tasks).toEqual(tasks);
    expect(await filesOf("workspace")).toEqual({ "solution.py": "def f():\n" });
  });

  test.for([
    ["a.jsonl", `${line("x")}\n\n${line("x")}`, /the id "x": .*line 1 and .*line 3/],
    ["a.jsonl", `${line("x")}\n{"task_id": "y"}`, /line 2: prompt: is missing/],
    ["a.jsonl.gz", gzipSync(line("x")).subarray(0, 20), /not a whole gzip file/],
  ])("a broken file is refused with its line (%#)", async ([name, content, message]) => {
    expect(await refusal(join(tempFolder({ [name]: content }), name))).toMatch(message);
  });
});

describe("tasks from repositories", () => {
  function repository(context) {
    needs(context, hasProgram("git"), "git");
    const repo = tempFolder({ "sum.sh": "echo 41\n", "tests/old.sh": "true\n", "gone.txt": "x" });
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    const git = (...args) => execFileSync("git", [...identity, ...args], { cwd: repo, encoding: "utf8" }).trim();
    git("init", "-q", "-b", "main");
    git("add", "-A");
    git("commit", "-qm", "Start");
    writeFiles(repo, { "sum.sh": "echo 42\n", "tests/new.sh": "sh sum.sh | grep 42\n" });
    rmSync(join(repo, "gone.txt"));
    git("add", "-A");
    git("commit", "-qm", "Make the sum right");
    return { repo, git };
  }
  const addTask = async ({ fix, ...request }) => (await addTasks({ ...request, fix: [fix] })).added[0];
  const BEFORE = { "gone.txt": "x", "sum.sh": "echo 41\n", "tests/old.sh": "true\n" };

  test("tasks add hides the fix's tests, and the workspace holds nothing of the later commit", async (context) => {
    const { repo, git } = repository(context);
    writeFiles(repo, { "sum.sh": "uncommitted" });
    const added = await addTask({ repo, fix: "HEAD", test: "sh tests/new.sh", output: tempFolder() });
    const { filesOf } = await load(added.path);
    expect(await filesOf("workspace")).toEqual(BEFORE);
    expect(await filesOf("hidden")).toEqual({ "tests/new.sh": "sh sum.sh | grep 42\n" });
    expect(await filesOf("solution")).toEqual({ "sum.sh": "echo 42\n" });
    expect(git("status", "--porcelain")).toBe("M sum.sh");
  });

  test("a fix that only deletes a file and its obsolete test gives a task that its solution passes", async (context) => {
    const { repo, git } = repository(context);
    git("rm", "-q", "sum.sh", "tests/new.sh");
    git("commit", "-qm", "Drop the sum");
    const command = "test ! -e sum.sh && for each in tests/*; do sh $each || exit; done";
    const { path: tasks, removed } = await addTask({ repo, fix: "HEAD", test: command, output: tempFolder() });
    const { benchmark } = await evaluation();
    expect(removed).toEqual(["sum.sh", "tests/new.sh"]);
    expect((await benchmark({ tasks, agent: "oracle" })).result).toMatchObject({ passed: 1 });
    expect((await benchmark({ tasks, agent: "noop" })).result).toMatchObject({ failed: 1 });
    const outside = tempFolder(answerTask("a", { removed_files: ["../x"] }));
    expect(await refusal(outside)).toMatch(/removed_files.0: must be a path inside the workspace/);
  });

  test("a repository given by URL, or copied in as the workspace, brings no history either", async (context) => {
    const { repo, git } = repository(context);
    const fields = { id: "a", instruction: "Fix it.", test_command: "true" };
    const byUrl = tempFolder({ "task.json": JSON.stringify({ ...fields, repo: `file://${repo}`, commit: "HEAD^" }) });
    expect(await (await load(byUrl)).filesOf("workspace")).toEqual(BEFORE);

    const copied = tempFolder({ "task.json": JSON.stringify(fields) });
    git("clone", "-q", ".", join(copied, "workspace"));
    git("-C", join(copied, "workspace"), "checkout", "-q", "HEAD^");
    expect(await (await load(copied)).filesOf("workspace")).toEqual(BEFORE);
  });

  test("a range gives a task for each commit whose own tests fail before it, and runs a shared setup once", async (context) => {
    const { repo, git } = repository(context);
    const commit = (message, files) => {
      writeFiles(repo, files);
      git("add", "-A");
      git("commit", "-qm", message);
    };
    const checks = (name, value) =>
      `require("node:test")("${name} is right", () => require("node:assert").equal(require("../${name}.js"), ${value}));`;
    const start = { "package.json": '{"scripts": {"test": "node --test tests"}}', "a.js": "", "b.js": "" };
    commit("Start", { ...start, "tests/never.test.js": "throw 1", "tests/a.test.js": "" });
    commit("Export one", { "a.js": "module.exports = 1", "tests/a.test.js": checks("a", 1) });
    commit("Tidy", { "a.js": "module.exports = 1;", "tests/a.test.js": `${checks("a", 1)}\n` });
    commit("Describe", { "README.md": "Words." });
    commit("Export two", { "b.js": "module.exports = 2", "tests/b.test.js": checks("b", 2) });

    const [output, notes] = [tempFolder(), []];
    const request = { repo, fix: ["HEAD~4..HEAD"], test: "npm test", setup: "cp package.json installed", output };
    const { added, skipped } = await addTasks(request, (note) => notes.push(note));
    expect(skipped.map(({ reason }) => reason)).toEqual(["its tests pass before it too.", "it changes no test file."]);
    expect(notes.filter((note) => note.startsWith("Setting up"))).toHaveLength(1);
    const [first, second] = added.map(({ path }) => JSON.parse(readFileSync(join(path, "task.json"), "utf8")));
    expect(first.test_command).toMatch(/node --test tests\/a.test.js$/);
    expect(first.instruction).toContain("tests/a.test.js > a is right");
    expect(first.instruction).not.toContain("Export one");
    expect([first.agent_test_command, second.agent_test_command]).toEqual([undefined, null]);
    expect((await (await evaluation()).benchmark({ tasks: output, agent: "oracle" })).result).toMatchObject({
      passed: 2,
    });
  });

  test("a setup that builds from the source runs again where the source differs", async () => {
    const built = { setup: "cp source built", test_command: "cmp source built" };
    const task = (id, source) => answerTask(id, built, { "workspace/source": source });
    const tasks = tempFolder({ ...task("a", "one"), ...task("b", "two") });
    expect((await (await evaluation()).benchmark({ tasks, agent: "noop" })).result).toMatchObject({ passed: 2 });
  });

  test.for([
    ["npm test", "npm test -- src/a.test.ts"],
    ["npm run build && npx jest --config j.js src", "npm run build && npx jest --config j.js src/a.test.ts"],
    ["uv run pytest -q -k fast tests/", "uv run pytest -q -k fast tests/test_b.py"],
    ["python3 -m unittest discover", "python3 -m unittest tests/test_b.py"],
    ["go test -race ./...", "go test -race ./pkg"],
    ["cargo test", "cargo test --test=api"],
    ["rspec {tests}", "rspec src/a.test.ts tests/test_b.py pkg/c_test.go"],
    ["cd app && pytest", undefined],
    ["make check", undefined],
  ])("%j is narrowed to %j", ([command, expected]) => {
    const touched = ["src/a.test.ts", "tests/test_b.py", "tests/conftest.py", "pkg/c_test.go", "tests/api.rs"];
    expect(narrowed(command, touched, { test: "vitest run" })).toBe(expected);
  });

  test("an unknown commit, a first commit and an id in use are refused", async (context) => {
    const options = { repo: repository(context).repo, fix: "HEAD", test: "sh tests/new.sh", output: tempFolder() };
    await expect(addTask({ ...options, fix: "--all" })).rejects.toThrow("it has no commit --all");
    await expect(addTask({ ...options, fix: "HEAD^" })).rejects.toThrow("it is the first commit");
    await expect(addTask({ ...options, test: "true" })).rejects.toThrow("its tests pass before it too");
    await addTask(options);
    await expect(addTask(options)).rejects.toThrow("exists already");
  });
});
