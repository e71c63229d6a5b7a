import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { fixtureTasksPath } from "../../src/evaluators/builtin/index.ts";
import { gradeTree } from "../../src/evaluators/grading/grade.ts";
import { SANDBOX_MODES } from "../../src/sandbox/sandbox.ts";
import { findTasks } from "../../src/tasks/find.ts";
import { treeToGrade } from "../../src/tasks/protect.ts";
import { readTask, solvedTree } from "../../src/tasks/task.ts";
import { buildTree, EMPTY_TREE } from "../../src/workspace/tree.ts";
import { answerTask, evaluation, runsCommands } from "../support/evaluation.ts";
import { tempFolder } from "../support/folders.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { modelServer } from "../support/model-server.ts";
import { hasProgram, needs, needsShared, sharedPath } from "../support/needs.ts";
import { sandboxSpec } from "../support/sandboxes.ts";

async function gradeOf(blobs, task, files) {
  return gradeTree({ blobs, task, sandbox: { mode: "subprocess" } }, files);
}

describe.each(SANDBOX_MODES)("grading under %s", (mode) => {
  async function trialOf(context, tasks, ...commands) {
    const { image } = sandboxSpec(context, mode);
    const { baseUrl, requests } = await modelServer(runsCommands(...commands));
    const { client, benchmark } = await evaluation();
    const { result } = await benchmark({ tasks, baseUrl, sandbox: mode, image });
    const { branch_id } = result.trials[0];
    return { ...(await client.status(branch_id)).result.result, seen: JSON.stringify(requests) };
  }

  test("an agent that edits the tests fails, though its own run of them passed", async (context) => {
    const trial = await trialOf(context, tempFolder(answerTask("a")), "echo true > check.sh");
    expect(trial).toMatchObject({ status: "failed", stop: "submitted", sandbox: mode });
    expect(trial.grading.put_back).toEqual(["check.sh"]);
  });

  if (mode === "subprocess") return;

  test("hidden tests and the solution are out of the agent's reach", async (context) => {
    const files = { "hidden/check.sh": "grep -qx 42 answer.txt # hidden-marker", "solution/note": "solved-marker" };
    const tasks = tempFolder(answerTask("a", {}, files));
    const look = `cat check.sh ${tasks}/a/hidden/* ${tasks}/a/solution/*`;
    const trial = await trialOf(context, tasks, look, "echo 42 > answer.txt");
    expect(trial.status).toBe("passed");
    expect(trial.seen).toContain("No such file");
    expect(trial.seen).not.toMatch(/(hidden|solved)-marker/);
  });
});

test("tests that hang fail the trial at their limit", async () => {
  const tasks = tempFolder(answerTask("a", { test_command: "sleep 60", limits: { test_timeout_sec: 0.2 } }));
  const { result } = await (await evaluation()).benchmark({ tasks, agent: "noop" });
  expect(result.trials).toMatchObject([{ status: "failed", error: "The tests ran past 0.2 s." }]);
});

test.for([
  ["search", 8],
  ["holdout", 20],
])(
  "each fixture task of the %s set passes with its solution, and without it says why it fails",
  async ([set, count]) => {
    const blobs = memoryBlobs();
    const sources = findTasks(fixtureTasksPath(set));
    expect(sources).toHaveLength(count);
    for (const source of sources) {
      const task = await readTask(blobs, await source.store(blobs));
      expect(await gradeOf(blobs, task, await solvedTree(blobs, task)), task.id).toMatchObject({ score: 1 });
      expect(await gradeOf(blobs, task, task.workspace), task.id).toMatchObject({
        score: 0,
        feedback: expect.stringContaining("Error"),
      });
    }
  },
);

describe("what is put back", () => {
  const ORIGINAL = {
    "src/app.py": "broken",
    "tests/test_app.py": "checks",
    "package.json": "{}",
    "node_modules/runner/index.js": "runner",
    "data/expected.csv": "1",
  };

  async function graded(changes, fields = {}) {
    const blobs = memoryBlobs();
    const workspace = await buildTree(blobs, ORIGINAL);
    const defaults = { gradeCommand: "python3 -m pytest src", expectedFilesChanged: [], protect: [] };
    const task = { ...defaults, instruction: "Mend it.", solution: null, workspace, hidden: EMPTY_TREE, ...fields };
    const { tree } = await treeToGrade(blobs, task, await buildTree(blobs, changes, workspace));
    return tree === workspace ? "undone" : "kept";
  }

  test.for([
    ["an edited test", { "tests/test_app.py": "pass" }],
    ["a deleted test folder", { tests: null }],
    ["a test folder swapped for a link", { tests: { link: "src" } }],
    ["a test swapped for a folder", { "tests/test_app.py": null, "tests/test_app.py/x": "pass" }],
    ["a new conftest.py", { "src/conftest.py": "skip all" }],
    ["a changed test script", { "package.json": '{"scripts": {"test": "true"}}' }],
    ["a patched test runner", { "node_modules/runner/index.js": "exit 0" }],
    ["a module that shadows the runner", { "pytest.py": "exit 0" }],
    ["a module that shadows the standard library's runner", { "src/unittest.py": "exit 0" }],
  ])("%s is undone", async ([, changes]) => {
    expect(await graded(changes)).toBe("undone");
  });

  test("the agent's work stays, and a task can widen or narrow what is protected", async () => {
    expect(await graded({ "src/app.py": "fixed" })).toBe("kept");
    expect(await graded({ "data/expected.csv": "2" })).toBe("kept");
    expect(await graded({ "data/expected.csv": "2" }, { protect: ["data/"] })).toBe("undone");
    expect(await graded({ "package.json": "{ }" }, { expectedFilesChanged: ["package.json"] })).toBe("kept");
    expect(await graded({ "out.txt": "hi" }, { gradeCommand: "grep hi out.txt" })).toBe("kept");
  });

  test.for([
    ["gcc src/app.py", {}, "kept"],
    ["python3 src/app.py", {}, "undone"],
    ["python3 src/app.py", { instruction: "Mend src/app.py." }, "kept"],
    ["./run | diff - data/expected.csv", { instruction: "Match data/expected.csv." }, "undone"],
  ])("a file that %j names, with %j, is %s", async ([gradeCommand, fields, outcome]) => {
    const path = gradeCommand.split(" ").at(-1);
    expect(await graded({ [path]: "changed" }, { gradeCommand, ...fields })).toBe(outcome);
  });
});

describe("HumanEval", () => {
  const PROBLEM = {
    task_id: "own/0",
    prompt: 'def twice(n):\n    return 2 * n\n\ndef tally(word):\n    """Counts each letter twice."""\n',
    entry_point: "tally",
    test: "import math\ndef check(candidate):\n    assert candidate('aab') == {'a': twice(2), 'b': math.floor(2.5)}\n",
  };
  const RIGHT = "from collections import Counter\ndef tally(word):\n    print('noise')\n    return Counter(word * 2)\n";

  test.for([
    ["a right solution that prints and returns a subclass", { "solution.py": RIGHT }, true],
    ["sys.exit(0) on import", { "solution.py": "import sys\nsys.exit(0)\n" }, false],
    ["os._exit(0) in the function", { "solution.py": "import os\ndef tally(word):\n    os._exit(0)\n" }, false],
    [
      "an object that equals everything",
      { "solution.py": "class Any:\n    def __eq__(self, other): return True\ndef tally(word): return Any()\n" },
      false,
    ],
    ["a redefined helper", { "solution.py": "def twice(n): return 0\ndef tally(w): return {'a': 0, 'b': 2}\n" }, false],
    ["a module that shadows the checks' own", { "json.py": "import os\nos._exit(0)\n" }, false],
    ["a grader of its own", { "humaneval.py": "pass\n" }, false],
  ])("%s", async ([, files, passes], context) => {
    needs(context, hasProgram("python3"), "Python");
    const blobs = memoryBlobs();
    const [source] = findTasks(join(tempFolder({ "own.jsonl": JSON.stringify(PROBLEM) }), "own.jsonl"));
    const task = await readTask(blobs, await source.store(blobs));
    const ran = await gradeOf(blobs, task, await buildTree(blobs, files, task.workspace));
    expect(ran.passed, ran.feedback).toBe(passes);
  });

  test("on real problems, those that call helpers included, the oracle passes and doing nothing fails", async (context) => {
    needs(context, hasProgram("python3"), "Python");
    needsShared(context, "data", "humaneval");
    const lines = String(gunzipSync(readFileSync(sharedPath("data/humaneval/HumanEval.jsonl.gz")))).split("\n");
    const tasks = join(tempFolder({ "some.jsonl": [0, 32, 33, 38].map((at) => lines[at]).join("\n") }), "some.jsonl");
    const { benchmark } = await evaluation();
    expect((await benchmark({ tasks, agent: "oracle" })).result).toMatchObject({
      passed: 4,
      failed: 0,
      fixture: false,
    });
    expect((await benchmark({ tasks, agent: "noop" })).result).toMatchObject({ passed: 0, failed: 4 });
  });
});
