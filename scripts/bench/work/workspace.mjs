// What a large workspace costs a trial, beside `cp -a` of it, and whether eight such trials at once disturb each other.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../../../dist/cli.js", import.meta.url));
const FILES = process.env.BENCH_SMALL ? 2_000 : 20_000;
const FILE_BYTES = 4_000;
const ROUNDS = process.env.BENCH_SMALL ? 1 : 5;
const AT_ONCE = 8;
/** One for the agent, and a fresh one for the tests. */
const SANDBOXES_A_TRIAL = 2;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

function cli(db, words) {
  const options = { env: { PATH: process.env.PATH }, encoding: "utf8", stdio: "pipe" };
  const stdout = execFileSync(process.execPath, [CLI, "--db", db, ...words.split(" "), "--json"], options);
  return stdout === "" ? undefined : JSON.parse(stdout);
}

function writeTask(testCommand) {
  const task = { id: "large", instruction: "Write 42.", test_command: testCommand, limits: { test_timeout_sec: 3 } };
  write("task/task.json", JSON.stringify(task));
  write("task/solution/answer.txt", "42\n");
  write("task/workspace/answer.txt", "\n");
  for (let n = 0; n < FILES; n++) {
    // Hexadecimal text, which compresses about as source code does.
    const text = randomBytes(FILE_BYTES / 2).toString("hex");
    write(`task/workspace/package-${n % 10}/part-${n % 1000}/file-${n}.txt`, text);
  }
}

function copyMs() {
  execFileSync("sync");
  const startedAt = performance.now();
  execFileSync("cp", ["-a", "task/workspace", "copy"]);
  const ms = performance.now() - startedAt;
  rmSync("copy", { recursive: true });
  return ms;
}

/** Of two trials, one after the other in a new worker: the time from each one's claim to its last event. */
function trialsMs(db, runName) {
  cli(db, `benchmark --tasks task --agent noop --trials 2 --concurrency 1 --run-name ${runName} --detach`);
  execFileSync("sync");
  cli(db, "worker --exit-when-idle");
  const events = cli(db, `events ${runName}`);
  const claims = events.filter(({ branch_id, type }) => branch_id !== events[0].branch_id && type === "claimed");
  return claims.map((claim) => events.findLast(({ branch_id }) => branch_id === claim.branch_id).at - claim.at);
}

export function idleTrial(db) {
  writeTask("false");
  const rounds = Array.from({ length: ROUNDS }, (_, round) => [copyMs(), ...trialsMs(db, `round-${round}`)]);
  const [copy, first, later] = [0, 1, 2].map((column) => median(rounds.map((times) => times[column])));
  const ratio = (ms) => ms / copy / SANDBOXES_A_TRIAL;
  return { copyMs: copy, firstMs: first, laterMs: later, firstRatio: ratio(first), laterRatio: ratio(later) };
}

export function trialsAtOnce(db) {
  writeTask("grep -q 42 answer.txt && sleep 0.3");
  const { passed } = cli(db, `benchmark --tasks task --agent oracle --trials ${AT_ONCE} --concurrency ${AT_ONCE}`);
  return { passedPercent: (100 * passed) / AT_ONCE };
}
