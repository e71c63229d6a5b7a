// Rows a second for an instant Python function: at two sizes, against the `command:` evaluator of an earlier version, and
// across a kill. Each figure is one whole `benchmark` command, from start to exit, in a fresh folder.
// Usage: npm run build && node scripts/bench/rows.mjs [--old CHECKOUT] [--rows 100000] [--old-rows 500]
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { execa } from "execa";

/** The last version that had no program evaluator. Without `--old` it is built from git. */
const OLD_COMMIT = "a370680";
const CONCURRENCY = 4;

const root = resolve(import.meta.dirname, "../..");
const { values: options } = parseArgs({
  options: {
    old: { type: "string" },
    rows: { type: "string", default: "100000" },
    "old-rows": { type: "string", default: "500" },
  },
});
const scratch = mkdtempSync(join(tmpdir(), "mh-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

// The interpreter itself: a version manager's shim would add its own start to each of the old evaluator's rows.
const python = (await execa("python3", ["-c", "import sys; print(sys.executable)"])).stdout;

const FILES = {
  "app/shout.py": "def shout(row):\n    return row['text'].upper()\n",
  "app/counted.py":
    "import os\ndef shout(row):\n    with open(os.environ['CALLS'], 'a') as calls: print(row['text'], file=calls)\n    return row['text'].upper()\n",
  "evaluate.py": `import json, sys
request = json.load(sys.stdin)
sys.path.insert(0, request["candidate_path"])
from shout import shout
row = json.load(open(request["task_path"]))
print(json.dumps({"passed": shout(row) == row["label"]}))
`,
  // The most memory that the command's own process held.
  "peak.cjs": `if (require("node:worker_threads").isMainThread)
  process.on("exit", () => require("node:fs").writeFileSync("peak", String(process.resourceUsage().maxRSS)));`,
};

function project(rows) {
  const folder = mkdtempSync(join(scratch, "project-"));
  mkdirSync(join(folder, "app"));
  for (const [path, text] of Object.entries(FILES)) writeFileSync(join(folder, path), text);
  const row = (_, id) =>
    JSON.stringify({ id, text: `where is my card number ${id}`, label: `WHERE IS MY CARD NUMBER ${id}` });
  writeFileSync(join(folder, "rows.jsonl"), Array.from({ length: rows }, row).join("\n"));
  return folder;
}

const cli = (checkout, cwd, words, env = {}) =>
  execa(process.execPath, ["--require", "./peak.cjs", join(checkout, "dist/cli.js"), ...words], {
    cwd,
    env: { NODE_EXTRA_CA_CERTS: undefined, META_HARNESS_DB: undefined, ...env },
  });

const BENCHMARK =
  `benchmark --run-name rows --harness app --tasks rows.jsonl --trials 1 --concurrency ${CONCURRENCY}`.split(" ");

async function measure(checkout, rows, flags) {
  const folder = project(rows);
  const { durationMs, stdout } = await cli(checkout, folder, [...BENCHMARK, ...flags]);
  if (!/\b100(\.0)?%/.test(stdout)) throw new Error(`Not every row passed:\n${stdout.slice(-2_000)}`);
  const megabytes = Math.round(Number(readFileSync(join(folder, "peak"), "utf8")) / 1e3);
  return {
    rows,
    seconds: Number((durationMs / 1000).toFixed(1)),
    perSecond: Math.round((rows * 1000) / durationMs),
    megabytes,
  };
}

async function buildOld() {
  const folder = mkdtempSync(join(scratch, "old-"));
  await execa("git", ["archive", OLD_COMMIT], { cwd: root }).pipe("tar", ["--extract", "--directory", folder]);
  await execa("npm", ["ci"], { cwd: folder, stdout: process.stderr });
  return folder;
}

/** Without isolation, so that the program can count its calls in a file. */
async function repeatedAfterKill(rows) {
  const folder = project(rows);
  const env = { CALLS: join(folder, "calls") };
  writeFileSync(env.CALLS, "");
  const calls = () => readFileSync(env.CALLS, "utf8").split("\n").length - 1;
  const flags = "--program counted.py:shout --expected label --sandbox subprocess --env CALLS".split(" ");
  const running = cli(root, folder, [...BENCHMARK, ...flags], env);
  const killed = running.catch(() => {});
  while (calls() < rows / 2 && running.exitCode === null) await sleep(20);
  running.kill("SIGKILL");
  await killed;
  if (calls() >= rows) throw new Error("The benchmark ended before the kill. Give more --rows.");
  await cli(root, folder, ["resume", "rows"], env);
  return calls() - rows;
}

const rows = Number(options.rows);
const program = ["--program", "shout.py:shout", "--expected", "label"];
const oldCheckout = options.old ? resolve(options.old) : await buildOld();
const old = await measure(oldCheckout, Number(options["old-rows"]), ["--evaluator", `command:${python} evaluate.py`]);
const small = await measure(root, rows / 10, program);
const large = await measure(root, rows, program);

console.log(`${cpus().length} cores (${cpus()[0].model}), Node ${process.version}`);
console.table({ [`command: at ${OLD_COMMIT}`]: old, "--program": small, "--program, 10 times the rows": large });
console.table({
  "Rows a second ÷ the old evaluator's": {
    result: Number((small.perSecond / old.perSecond).toFixed(1)),
    target: "≥ 10",
  },
  "Time at 10 times the rows": { result: Number((large.seconds / small.seconds).toFixed(1)), target: "≤ 12" },
  "Peak memory, MB": { result: large.megabytes, target: "< 500" },
  "Rows repeated after a kill": { result: await repeatedAfterKill(rows / 10), target: `≤ ${CONCURRENCY}` },
});
