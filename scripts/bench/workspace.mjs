// What a large workspace costs a trial, beside `cp -a` of it, and whether eight such trials at once disturb each other.
// Usage: npm run build && node scripts/bench/workspace.mjs [FILES] [ROUNDS]
import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

const CLI = resolve(import.meta.dirname, "../../dist/cli.js");
const FILES = Number(process.argv[2] ?? 20_000);
const FILE_BYTES = 4_000;
const ROUNDS = Number(process.argv[3] ?? 5);
const AT_ONCE = 8;
/** One for the agent, and a fresh one for the tests. */
const SANDBOXES_A_TRIAL = 2;

const home = mkdtempSync(join(tmpdir(), "mh-bench-"));
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function write(path, content) {
  mkdirSync(dirname(join(home, path)), { recursive: true });
  writeFileSync(join(home, path), content);
}

function cli(...args) {
  const options = { cwd: home, env: { PATH: process.env.PATH }, encoding: "utf8" };
  const { stdout, stderr, status } = spawnSync(process.execPath, [CLI, ...args, "--json"], options);
  if (status !== 0) throw new Error(stderr);
  return stdout === "" ? undefined : JSON.parse(stdout);
}

function timed(work) {
  execFileSync("sync");
  const start = performance.now();
  work();
  return performance.now() - start;
}

function writeTask(id, testCommand) {
  const task = {
    id,
    instruction: "Write 42 to answer.txt.",
    test_command: testCommand,
    expected_files_changed: ["answer.txt"],
    limits: { test_timeout_sec: 3 },
  };
  write(`${id}/task.json`, JSON.stringify(task));
  write(`${id}/solution/answer.txt`, "42\n");
  write(`${id}/workspace/answer.txt`, "\n");
  // Hexadecimal text, which compresses about as source code does.
  for (let n = 0; n < FILES; n++) {
    write(
      `${id}/workspace/package-${n % 10}/part-${n % 1000}/file-${n}.txt`,
      randomBytes(FILE_BYTES / 2).toString("hex"),
    );
  }
}

/** Of two trials, one after the other in a new worker: the time from each one's claim to its result. */
function trialTimes(runName) {
  cli(
    "benchmark",
    "--tasks",
    "nothing",
    "--agent",
    "noop",
    "--trials",
    "2",
    "--concurrency",
    "1",
    "--run-name",
    runName,
    "--detach",
  );
  execFileSync("sync");
  cli("worker", "--exit-when-idle");
  const events = cli("events", runName);
  const isTrial = (event) => event.branch_id !== events[0].branch_id;
  const claims = events.filter((event) => isTrial(event) && event.type === "claimed");
  return claims.map((claim) => events.findLast((event) => event.branch_id === claim.branch_id).at - claim.at);
}

try {
  writeTask("nothing", "false");
  const [copies, first, later] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    copies.push(timed(() => execFileSync("cp", ["-a", "nothing/workspace", "copy"], { cwd: home })));
    rmSync(join(home, "copy"), { recursive: true });
    const times = trialTimes(`round-${round}`);
    first.push(times[0]);
    later.push(times[1]);
  }
  const row = (times) => ({
    ms: Math.round(median(times)),
    "cp -a, ms": Math.round(median(copies)),
    "ratio for each sandbox": Number((median(times) / median(copies) / SANDBOXES_A_TRIAL).toFixed(2)),
  });
  console.table({ "a worker's first trial": row(first), "a later trial": row(later) });

  writeTask("answer", "grep -q 42 answer.txt && sleep 0.3");
  const { trials } = cli(
    "benchmark",
    "--tasks",
    "answer",
    "--agent",
    "oracle",
    "--trials",
    `${AT_ONCE}`,
    "--concurrency",
    `${AT_ONCE}`,
  );
  const passed = trials.filter(({ status }) => status === "passed").length;
  console.log(`The oracle passed ${passed} of ${AT_ONCE} trials at once, with a test of 0.3 s under a limit of 3 s.`);
} finally {
  rmSync(home, { recursive: true, force: true });
}
