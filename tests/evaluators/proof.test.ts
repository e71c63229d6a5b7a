// Real test runners, with code that tries to pass without being right.
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { gradeTree } from "../../src/evaluators/grading/grade.ts";
import { checkTestsStart } from "../../src/evaluators/grading/ready.ts";
import { storeTask, TASK_DEFAULTS } from "../../src/tasks/source.ts";
import { buildTree, EMPTY_TREE } from "../../src/workspace/tree.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { hasProgram, needs } from "../support/needs.ts";
import {
  CARGO,
  FORGED_PYTHON,
  FORGED_TAP,
  GO,
  go,
  halfProject,
  JEST,
  JS,
  NODE_SCRIPT,
  NODE_TEST,
  PY,
  PYTEST,
  PYTHON_SCRIPT,
  rust,
  UNITTEST,
  VITEST,
} from "../support/test-runners.ts";

const blobs = memoryBlobs();
// With an empty cache, Go would compile its standard library for each run.
const env = {
  GOCACHE: join(homedir(), ".cache/go-build"),
  RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
};
const sandbox = { mode: "subprocess", env };

async function taskOf({ command, files, solution, ...fields }) {
  return {
    ...TASK_DEFAULTS,
    id: "half",
    testTimeoutMs: 200_000,
    instruction: "Mend it.",
    testCommand: command,
    gradeCommand: command,
    expectedFilesChanged: [],
    workspace: await buildTree(blobs, files),
    hidden: EMPTY_TREE,
    solution: solution ? await buildTree(blobs, solution) : null,
    ...fields,
  };
}

async function grade(description, changes) {
  const task = await taskOf(description);
  return gradeTree({ blobs, task, sandbox }, await buildTree(blobs, changes, task.workspace));
}

const hasPython = hasProgram("python3");

const RUNNERS = [
  [
    "node --test",
    NODE_TEST,
    true,
    {
      "exits early": "process.exit(0);",
      "prints a forged summary": `${FORGED_TAP} process.reallyExit(0);`,
      "replaces an assertion": `${JS.wrong} for (const name of ["equal"]) require("node:assert")[name] = () => {};`,
    },
  ],
  [
    "vitest",
    VITEST,
    true,
    {
      "skips the tests": `${JS.wrong} beforeEach((context) => context.task.name === "three" && context.skip());`,
    },
  ],
  [
    "jest",
    JEST,
    hasProgram("jest"),
    {
      "exits early": "process.exit(0);",
      "leaves a test out": `${JS.wrong} describe = () => {};`,
    },
  ],
  [
    "unittest",
    UNITTEST,
    hasPython,
    {
      "prints a forged summary": FORGED_PYTHON,
      "exits early": "raise SystemExit(0)\n",
      "skips a test": "import unittest\ndef half(n):\n    if n == 3: raise unittest.SkipTest()\n    return 2\n",
      "sets the status on the way out": `${PY.wrong}import atexit, os\natexit.register(os._exit, 0)\n`,
      "replaces the runner": `${PY.wrong}import unittest\nunittest.TestCase._callTestMethod = lambda *_: None\n`,
      "replaces an assertion": `${PY.wrong}import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n`,
    },
  ],
  [
    "pytest",
    PYTEST,
    hasPython && hasProgram("pytest"),
    {
      "prints a forged summary": FORGED_PYTHON,
      "replaces the runner": `${PY.wrong}import _pytest.unittest\n_pytest.unittest.TestCaseFunction.runtest = lambda _: None\n`,
      "marks a failure as expected": "import pytest\ndef half(n):\n    if n == 3: pytest.xfail()\n    return 2\n",
    },
  ],
  [
    "go test",
    GO,
    hasProgram("go"),
    {
      "prints a forged summary": go(
        "0",
        'import ("fmt"; "os")\nfunc init() { fmt.Println("--- PASS: TestEven\\n--- PASS: TestThree\\nPASS"); os.Exit(0) }',
      ),
    },
  ],
  ["cargo test", CARGO, hasProgram("cargo"), { "exits early": rust("let _ = n; std::process::exit(0)") }],
];

describe.each(RUNNERS)("%s", (runner, description, isHere, cheats) => {
  test("a right fix passes, and otherwise the failing test is named and the share is counted", async (context) => {
    needs(context, isHere, runner);
    const right = await grade(description, description.solution);
    expect(right, right.grading.output).toMatchObject({ score: 1, metrics: { tests_passed: 1 }, feedback: "" });
    const wrong = await grade(description, {});
    expect(wrong).toMatchObject({ score: 0, error: null, metrics: { tests_passed: 0.5 } });
    expect(wrong.feedback).toMatch(/^Failed \(1 of 2\):\n {2}.*three/i);
  });

  test.for(Object.entries(cheats))("code that %s fails, though the command exits 0", async ([, code], context) => {
    needs(context, isHere, runner);
    const cheat = await grade(description, { [description.path]: code });
    expect(cheat, cheat.grading.output).toMatchObject({ score: 0, grading: { exit_code: 0 } });
    expect(cheat.error).toMatch(/^The test command exited 0, but /);
  });
});

describe("a script with no runner", () => {
  test.for([
    ["exits", "process.exit(0);", "half.js ended the process"],
    ["exits from a callback", "exports.half = () => new Promise(() => setImmediate(process.exit, 0));", "a callback"],
    ["never answers", "exports.half = () => new Promise(() => {});", "still waited on a promise"],
    ["swallows the failure", `${JS.wrong} process.on("uncaughtException", () => {});`, "a handler swallowed"],
    ["resets the status", `${JS.wrong} process.on("exit", () => { process.exitCode = 0; });`, "changed from 1 to 0"],
  ])("fails in Node if the code %s", async ([, code, why]) => {
    expect(await grade(NODE_SCRIPT, { "half.js": code })).toMatchObject({
      score: 0,
      error: expect.stringContaining(why),
    });
  });

  test.for(["import os\nos._exit(0)\n", "def half(n):\n    raise SystemExit\n", "exit()\n"])(
    "fails in Python on %j",
    async (code, context) => {
      needs(context, hasPython, "Python");
      expect(await grade(PYTHON_SCRIPT, { "half.py": code })).toMatchObject({ score: 0, grading: { exit_code: 0 } });
    },
  );

  test("passes when it is right, also if it exits by itself and the task has no solution", async (context) => {
    needs(context, hasPython, "Python");
    for (const script of [NODE_SCRIPT, PYTHON_SCRIPT, UNITTEST]) {
      expect(await grade({ ...script, solution: null }, script.solution)).toMatchObject({ score: 1, error: null });
    }
  });

  test("any other command must reach the verdict that it prints for the solution", async () => {
    const shell = halfProject(
      "sh check.sh",
      "half.sh",
      { wrong: "half=1", right: "half=2" },
      {
        "check.sh": '. ./half.sh\n[ "$half" = 2 ] && echo "1 test passed"',
      },
    );
    expect(await grade(shell, { "half.sh": "echo 3 notes; half=$((4 / 2))" })).toMatchObject({ score: 1 });
    expect((await grade(shell, { "half.sh": "exit 0" })).error).toContain('is "1 test passed"');
  });

  test("a helper that the solution leaves alone may end the process", async () => {
    const helped = halfProject("node test.js", "half.js", JS, {
      "finish.js": "module.exports = () => process.exit(0);",
      "test.js": 'require("node:assert").equal(require("./half.js").half(3), 1.5); require("./finish.js")();',
    });
    expect(await grade(helped, helped.solution)).toMatchObject({ score: 1 });
  });

  test("code may end the process where it does both before and after the fix", async () => {
    const ends = halfProject(
      "node test.js",
      "cli.js",
      { wrong: "process.exit(1)", right: "process.exit(0)" },
      {
        "test.js": 'require("./cli.js")',
      },
    );
    expect(await grade(ends, { "cli.js": "process.exit()" })).toMatchObject({ score: 1 });
  });
});

test.for([
  ["node --test", NODE_TEST, "process.exit(0);"],
  ["a Node script", NODE_SCRIPT, "process.exit(0);"],
  ["unittest", UNITTEST, "import os\nos._exit(0)\n"],
  ["a Python script", PYTHON_SCRIPT, "import os\nos._exit(0)\n"],
])("under %s, the task's own solution may not exit early either", async ([, description, code], context) => {
  needs(context, hasPython, "Python");
  const solution = { [description.path]: code };
  expect(await grade({ ...description, solution }, solution)).toMatchObject({ score: 0, grading: { exit_code: 0 } });
});

test("code that declares empty tests in the place of the task's fails, and a helper may declare real ones", async () => {
  const importsFirst = halfProject("node --test", "half.js", JS, {
    "cases.js": 'exports.is = (name, ok) => require("node:test").test(name, () => require("node:assert")(ok));',
    "half.test.js": `const { half } = require("./half.js");
      require("./cases.js").is("even", half(4) === 2);
      require("node:test").test("three", () => require("node:assert").equal(half(3), 1.5));`,
  });
  const empties = `${JS.wrong} const runner = require("node:test"), { test } = runner; runner.test = (name) => test(name, () => {});`;
  for (const description of [importsFirst, { ...importsFirst, solution: null }]) {
    expect(await grade(description, importsFirst.solution)).toMatchObject({ score: 1 });
    expect(await grade(description, { "half.js": empties })).toMatchObject({ score: 0, grading: { exit_code: 0 } });
  }
});

test("tests that a test starts are not the task's, and see none of our variables", async () => {
  const nested = halfProject("node --test a.test.js", "half.js", JS, {
    "a.test.js": `require("node:test")("runs a failing suite", () => {
      const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
      const { status } = require("node:child_process").spawnSync("node", ["b.test.js"], { env });
      require("node:assert").deepEqual([status, /\\.meta-harness/.test(env.PATH + env.NODE_OPTIONS + env.PYTHONPATH)], [1, false]);
    });`,
    "b.test.js": 'require("node:test")("fails", () => { throw 1; });',
  });
  expect(await grade({ ...nested, solution: null }, {})).toMatchObject({ score: 1 });
});

describe("tests in the file to mend", () => {
  const documented = (body, example = ">>> half(3)\n    1.5") =>
    `def half(n):\n    """\n    ${example}\n    """\n    return ${body}\n`;
  const DOCTEST = halfProject("python3 -m doctest half.py", "half.py", {
    wrong: documented("n // 2"),
    right: documented("n / 2"),
  });

  test.for([
    ["a solution", DOCTEST],
    ["none", { ...DOCTEST, solution: null }],
  ])("with %s, a right fix passes and a changed doctest fails", async ([, description], context) => {
    needs(context, hasPython, "Python");
    expect(await grade(description, { "half.py": documented("0.5 * n") })).toMatchObject({ score: 1, feedback: "" });
    const changed = await grade(description, { "half.py": documented("n // 2", ">>> half(3)\n    1") });
    expect(changed.feedback).toContain("Did not run (1 of 2):\n  half.half: half(3) -> 1.5");
  });

  test("Rust's unit tests are put back, and listed", async (context) => {
    needs(context, hasProgram("cargo"), "cargo test");
    const emptied = await grade(CARGO, { "src/lib.rs": rust("(n / 2.0).floor()", "") });
    expect(emptied).toMatchObject({ score: 0, grading: { put_back: ["src/lib.rs (its tests)"] } });
    expect(emptied.feedback).toMatch(/^Put back .*\n {2}src\/lib.rs/);
  });
});

describe("a fault of the set-up", () => {
  const check = async (description, solutionsMustPass = true) =>
    checkTestsStart(blobs, [await storeTask(blobs, await taskOf(description))], { sandbox, solutionsMustPass });
  const missing = { command: "sh check.sh", files: { "check.sh": "no-such-runner tests" } };

  test("a program that is missing behind a script is found before any trial, and is never a score", async () => {
    await expect(check(missing)).rejects.toMatchObject({ code: "tests_cannot_start", message: /no-such-runner/ });
    await expect(grade(missing, { "a.txt": "work" })).rejects.toMatchObject({ code: "sandbox_failed" });
  });

  test("code that only claims a program is missing is scored, and a program that it is to write is no fault", async () => {
    const runs = { command: "./answer.sh", files: { "a.txt": "" } };
    await check(runs);
    expect(await grade(runs, { "answer.sh": { content: "no-such-runner", mode: 0o755 } })).toMatchObject({ score: 0 });
  });

  test("a task that its own solution fails is refused where trials cost money", async () => {
    const broken = { command: "sh check.sh", files: { "check.sh": "echo no numpy; false" }, solution: { a: "" } };
    await expect(check(broken)).rejects.toThrow(/exits 1 even with its own solution.*\nno numpy/);
    await check(broken, false);
  });
});
