import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { resolveSetup } from "../../src/evaluators/index.ts";
import { commandTasks, storeTasks } from "../../src/evaluators/outside/tasks.ts";
import { eventually, project } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folders.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { hasProgram, needs } from "../support/needs.ts";
import { uniqueSleep } from "../support/sandboxes.ts";

/** A project whose tasks are shell scripts, which the evaluator runs in its own place after logging the task's id. */
function scripted(tasks, { settings = "", env = {} } = {}) {
  const made = project({
    env,
    files: {
      "meta-harness.toml": `evaluator = "command:sh evaluate.sh"\nharness = "agent.txt"\ntasks = "tasks"\n${settings}`,
      "evaluate.sh": `task=$(sed 's/.*"task_path":"\\([^"]*\\)".*/\\1/'); basename "$task" >> calls; . "$task"`,
      "agent.txt": "an agent",
      ...Object.fromEntries(Object.entries(tasks).map(([id, script]) => [`tasks/${id}`, script])),
    },
  });
  const log = join(made.folder, "calls");
  return { ...made, calls: () => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n").sort() : []) };
}

const PASS = `echo '{"passed": true}'`;

test("a search with command: improves the example's program, and export gives it with a diff that applies", async (context) => {
  needs(context, hasProgram("python3"), "Python");
  const { folder, json } = project();
  cpSync(resolve(import.meta.dirname, "../../examples/command"), folder, { recursive: true });
  const plural = (program) => String(execFileSync("python3", [join(folder, program, "plural.py"), "lady"])).trim();
  expect(plural("program")).toBe("ladys");

  const search = await json(
    "loop",
    "--proposer",
    `command:python3 ${folder}/propose.py`,
    "--budget",
    "1",
    "--run-name",
    "r",
  );
  const exported = await json("export", "r", "--format", "harness", "-o", "winner");

  expect(search.result.candidates.map(({ score }) => score.passed)).toEqual([3, 7]);
  expect(exported).toMatchObject({ candidate: "y-to-ies", promoted: false, fixture: false });
  expect(plural("winner")).toBe("ladies");
  execFileSync("git", ["apply", exported.diff], { cwd: join(folder, "program") });
  expect(plural("program")).toBe("ladies");
});

test("missing, corrupt and errored replies are unscored, no score is shown, and resume runs only those", async () => {
  const { folder, cli, json, calls } = scripted(
    {
      chatty: `echo '{"passed": true}'; printf '{\\r\\n  "passed": false\\r\\n}\\r\\n\\r\\n'`,
      corrupt: `test -e mended && ${PASS} || echo '{"passed": tr'`,
      crashed: `${PASS}; test -e mended`,
      errored: `test -e mended && ${PASS} || echo '{"passed": true, "error": "no GPU"}'`,
      hung: "sleep 60",
      missing: `test -e mended && ${PASS}; true`,
      mistyped: `test -e mended && ${PASS} || echo '{"passed": "false"}'`,
    },
    { settings: "[command]\ntimeout = 2\n" },
  );

  const first = await cli("benchmark", "--run-name", "b", "--json");

  expect(first.exitCode).toBe(3);
  expect(JSON.parse(first.stdout)).toMatchObject({ status: "waiting", result: null });
  expect(first.stdout).toContain("5 of 7 trials are unscored");

  writeFiles(folder, { mended: "" });
  rmSync(join(folder, "calls"));
  const { result } = await json("resume", "b");

  expect(result).toMatchObject({ passed: 5, failed: 2, unscored: 0, cost_usd: null });
  expect(result.trials.find(({ task }) => task === "hung").stop).toBe("time_limit");
  expect(calls()).toEqual(["corrupt", "crashed", "errored", "missing", "mistyped"]);
});

test("numeric scores, metrics and feedback reach the summary, the causes and the trace", async () => {
  const { cli, json } = scripted(
    {
      a: `echo '{"score": -2.5, "metrics": {"bins": 4}, "feedback": "two items overlap"}'`,
      b: `echo '{"reward": 7, "metrics": {"bins": 2}}'`,
      c: `echo '{"score": 0.5, "passed": true}'`,
      d: "sleep 60",
    },
    { settings: "[command]\ntimeout = 2\n" },
  );

  const { stdout } = await cli("benchmark", "--run-name", "b");

  expect(stdout).toContain("Score 0.625, the mean by task: 2 passed, 2 failed, 0 unscored.\nMetrics: bins 3.");
  expect(stdout).toMatch(/1 {2}ran out of time\n +meta-harness trace b '?d#1/);
  expect((await json("status", "b")).result.tasks.map(({ score }) => score)).toEqual([-2.5, 7, 0.5, -2.5]);
  expect((await cli("trace", "b")).stdout).toMatch(/feedback\n {4}two items overlap\na#1 failed, score -2.5, bins 4$/);
});

test("rows need no id, come from a CSV too, and a limit draws from all of a sorted file", async () => {
  const labels = Array.from({ length: 200 }, (_, at) => (at < 100 ? "first" : "second"));
  const folder = tempFolder({
    "rows.csv": `text;label\r\n${labels.map((label, at) => `question ${at};${label}`).join("\r\n")}`,
    "rows.jsonl": '{"size": 1.0}\n{"size": 2}\n',
  });
  const contents = (name, limit) => Promise.all(commandTasks(join(folder, name), limit).map(({ read }) => read()));

  const drawn = (await contents("rows.csv", 40)).map((line) => JSON.parse(line).label);
  expect(drawn).toHaveLength(40);
  expect(Math.abs(drawn.filter((label) => label === "first").length - 20)).toBeLessThan(10);
  expect(await contents("rows.jsonl")).toEqual(['{"size": 1.0}\n', '{"size": 2}\n']);
});

test("a killed benchmark's evaluator is stopped, and no finished trial runs again", async () => {
  const { sleep, sleepers } = uniqueSleep();
  const { folder, cli, json, calls } = scripted({ a: PASS, b: `test -e killed || ${sleep}; ${PASS}`, c: PASS });
  const running = cli("benchmark", "--run-name", "b", "--concurrency", "1");
  await eventually(() => sleepers() === 1);

  running.kill("SIGKILL");
  await eventually(() => sleepers() === 0);
  writeFileSync(join(folder, "killed"), "");

  expect((await json("resume", "b")).result).toMatchObject({ passed: 3, unscored: 0 });
  expect(calls()).toEqual(["a", "b", "b", "c"]);
});

test("the cap is kept between trials, and what a trial spent past it is reported", async () => {
  const costing = (dollars) => `echo '{"passed": true, "tokens": 10, "cost_usd": ${dollars}}'`;
  const { cli, json, calls } = scripted({ a: costing(1), b: costing(4), c: costing(1) });

  const capped = await cli("benchmark", "--run-name", "b", "--concurrency", "1", "--max-cost", "3");

  expect(capped.exitCode).toBe(3);
  expect(capped.stderr).toContain("$2.0000 past its cap");
  expect(calls()).toEqual(["a", "b"]);
  expect((await json("resume", "b", "--max-cost", "10")).result).toMatchObject({ passed: 3, cost_usd: 6 });
});

test("a cap that the evaluator reports nothing against makes the run wait", async () => {
  const { cli } = scripted({ a: PASS });

  const { exitCode, stdout, stderr } = await cli("benchmark", "--max-cost", "3");

  expect(exitCode).toBe(3);
  expect(stdout + stderr).toContain("did not say what this trial spent");
});

test("the evaluator gets the model's key but not the database, and the key does not reach a trace", async () => {
  const env = {
    OPENAI_API_KEY: "sk-made-up-for-this-test",
    META_HARNESS_TOKEN: "made-up-token",
    DATABASE_URL: "postgres://app:made-up-1@db/app",
  };
  const { json } = scripted(
    { a: `echo "key=$OPENAI_API_KEY token=$META_HARNESS_TOKEN. $DATABASE_URL" >&2; ${PASS}` },
    { env },
  );

  await json("benchmark", "--run-name", "b");

  const verify = (await json("events", "b")).find(({ type }) => type === "verify");
  expect(verify.data.output).toBe("key=[OPENAI_API_KEY] token=. postgres://app:[DATABASE_URL]@db/app\n");
});

test("a task file with a BOM, CRLF and blank lines gives the same tasks, and a repeated id is refused by name", async () => {
  const folder = tempFolder({
    "clean.jsonl": '{"id": "a"}\n{"task_id": 7}\n',
    "SAVED.JSONL": '\ufeff{"id": "a"}\r\n\r\n{"task_id": 7}',
    "twice.jsonl": '{"id": "a"}\n{"id": "a", "x": 1}\n',
  });
  const load = async (name) => storeTasks(memoryBlobs(), commandTasks(join(folder, name)));

  expect((await load("clean.jsonl")).map(({ id }) => id)).toEqual(["a", "7"]);
  expect(await load("SAVED.JSONL")).toEqual(await load("clean.jsonl"));
  await expect(load("twice.jsonl")).rejects.toThrow('Two tasks have the id "a"');
});

test.for([
  [{ evaluator: "comand:x" }, {}, "is not an evaluator"],
  [{ evaluator: "command: " }, {}, "with its command"],
  [{ evaluator: "command:x" }, { command: { timeuot: 1 } }, "timeuot"],
  [{ evaluator: "command:x", model: "other/model", maxCost: 1 }, {}, "no known price"],
  [{ evaluator: "harbor" }, { harbor: { program: "/no/such/harbor" } }, "was not found"],
  [{ evaluator: "harbor" }, { harbor: { program: "/bin/sh", agent: "agent.py" } }, "module:Class"],
  [{ evaluator: "harbor" }, { harbor: { program: "/bin/sh", args: ["--n-attempts=5"] } }, "cannot hold --n-attempts"],
])("%j with %j is refused before any work", async ([options, config, reason]) => {
  await expect(async () => resolveSetup(options, { config })).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringContaining(reason),
  });
});
