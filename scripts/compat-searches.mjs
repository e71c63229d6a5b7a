// Writes tests/compat/searches/vN.*: searches and refinements, ended and unfinished, as one release stores them.
//   META_HARNESS_TEST_POSTGRES=postgres://… node scripts/compat-searches.mjs PATH/TO/THAT/RELEASE/dist/cli.js
// The files of a released version never change.
import { copyFileSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { execa } from "execa";
import { globSync } from "tinyglobby";
import { dumpPostgres, dumpSqlite } from "./compat-dump.mjs";

const CLI = resolve(process.argv[2]);
const OUT = resolve(import.meta.dirname, "../tests/compat/searches");
const PROJECT = "/tmp/compat-searches";
const at = (name) => join(PROJECT, name);

// The harness is a file of letters, and passes the tasks whose ids start with one of them.
const EVALUATOR = `command:read -r request
field() { printf %s "$request" | sed "s/.*\\"$1\\":\\"\\([^\\"]*\\)\\".*/\\1/"; }
task=$(field task_id); letters=$(cat "$(field candidate_path)/letters")
[ "$letters $task" != "$HANG_ON" ] || { touch "$TRIAL_LOG.hung"; sleep 600; }
echo "$letters $task" >> "$TRIAL_LOG"
case $letters in *\${task%?}*) echo '{"passed":true,"tokens":10}';; *) echo '{"passed":false,"tokens":10}';; esac`;
const PROPOSER = `command:echo sh > letters
echo '{"candidates":[{"name":"more","path":"letters","hypothesis":"More letters."}]}' > pending_eval.json`;

const lines = (ids) => ids.map((id) => `{"id":"${id}"}\n`).join("");
const GAME = ["--evaluator", EVALUATOR, "--harness", at("letters")];
const GATED = ["--proposer", PROPOSER, "--alpha", "0.3", "--budget", "1", "--concurrency", "1"];
const LOOP = ["loop", ...GAME, ...GATED, "--tasks", at("search.jsonl"), "--holdout", at("held.jsonl")];
// Split anew, so that the harness is scored again first.
const REFINE = ["refine", "source", ...GATED, "--holdout", "0.5"];

/** By run: its command, and the trial during which its worker is stopped. */
const RUNS = {
  source: [["benchmark", ...GAME, "--tasks", at("all.jsonl")]],
  searched: [LOOP],
  refined: [REFINE],
  "in-smoke": [LOOP, "sh s1"],
  "in-benchmark": [LOOP, "sh s2"],
  "in-gate": [LOOP, "sh h3"],
  "in-rescore": [REFINE, "x s4"],
};

async function fill(db) {
  const cli = (args, { cwd = PROJECT, env } = {}) =>
    execa(process.execPath, [CLI, "--db", db, ...args], { cwd, env: { TRIAL_LOG: at("log"), ...env } });
  for (const [name, [command, hangOn]] of Object.entries(RUNS)) {
    // An evaluator runs in the folder that its run was started from, which must exist wherever the tests run.
    await cli([...command, "--run-name", name, "--detach"], { cwd: "/tmp" });
    const worker = cli(["worker", "--run", name, "--exit-when-idle", "--worker-id", "worker"], {
      env: { HANG_ON: hangOn },
    });
    while (hangOn && !existsSync(at("log.hung")))
      await Promise.race([sleep(100), worker.then(() => Promise.reject(new Error(`${name} ended.`)))]);
    if (hangOn) worker.kill("SIGTERM");
    await worker.catch((error) => hangOn ?? Promise.reject(error));
    rmSync(at("log.hung"), { force: true });
  }
  const work = (name) => cli(["worker", "--run", name, "--exit-when-idle", "--worker-id", "worker"]);
  await cli(["benchmark", "--harness", "planted", "--tasks", "chunk", "--run-name", "planted", "--detach"]);
  await work("planted");
  await cli(["refine", "planted", "--screen-trials", "1", "--max-tokens", "1", "--run-name", "in-screen", "--detach"]);
  await work("in-screen");
  await cli(["loop", "--mock-bench", "--budget", "2", "--run-name", "queued", "--detach"]);
  return cli;
}

mkdirSync(PROJECT);
try {
  const fixtures = join(dirname(CLI), "../fixtures");
  cpSync(join(fixtures, "harnesses/hides-errors"), at("planted"), { recursive: true });
  cpSync(join(fixtures, "tasks/search/chunk"), at("chunk"), { recursive: true });
  writeFileSync(at("letters"), "x\n");
  writeFileSync(at("search.jsonl"), lines(["s1", "s2"]));
  writeFileSync(at("held.jsonl"), lines(["h1", "h2", "h3"]));
  writeFileSync(at("all.jsonl"), lines(["s1", "s2", "s3", "s4"]));

  const cli = await fill(at("state.db"));
  const { version, text } = dumpSqlite(at("state.db"));
  const out = (name) => join(OUT, `v${version}.${name}`);
  mkdirSync(OUT, { recursive: true });
  writeFileSync(out("sqlite.sql.gz"), gzipSync(text));
  writeFileSync(out("postgres.sql.gz"), gzipSync(await dumpPostgres(fill)));
  const shown = {};
  for (const name of ["searched", "refined"])
    shown[name] = JSON.parse((await cli(["frontier", name, "--json"])).stdout);
  // These differ between the two stores.
  const stable = (key, value) => (["branch_id", "duration_ms", "holdout_isolated"].includes(key) ? undefined : value);
  writeFileSync(out("frontiers.json.gz"), gzipSync(JSON.stringify(shown, stable)));
  await cli(["frontier", "searched", "--write", "view"]);
  const files = globSync("candidates/*/traces/*", { cwd: at("view/searched") }).sort();
  const traces = files.map((path) => [path, readFileSync(join(at("view/searched"), path), "utf8")]);
  writeFileSync(out("traces.json.gz"), gzipSync(JSON.stringify(Object.fromEntries(traces))));
  for (const name of ["searched", "in-benchmark"]) {
    await cli(["export", name, "-o", at(name)]);
    copyFileSync(at(name), out(`${name}.archive`));
  }
} finally {
  rmSync(PROJECT, { recursive: true });
}
