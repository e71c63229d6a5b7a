// What one changed file costs in a workspace of 20,000 files and 200 MB, beside git on a copy of the same files.
// Usage: npm run build && node scripts/bench/snapshot.mjs
import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const CLI = resolve(import.meta.dirname, "../../dist/cli.js");
const FILES = 20_000;
const FILE_BYTES = 10_000;
const STEPS = 41;
const LAYOUTS = {
  "1,000 folders": (n) => `package-${n % 10}/module-${n % 100}/part-${n % 1000}/file-${n}.txt`,
  "one folder": (n) => `file-${n}.txt`,
};

// Ours is timed as a whole durable step: the snapshot and its commit. Git takes its turn between steps, so that both
// meet the same load. The pause lets the database be measured before and after the steps.
const WORKFLOW = `
import { execSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { currentBranch, defineWorkflow } from "meta-harness";

export default defineWorkflow(async ({ paths, repository }, ctx) => {
  await ctx.ask("start");
  const [ours, git] = [[], []];
  for (const path of paths) {
    const content = randomBytes(${FILE_BYTES});
    let start = performance.now();
    await ctx.step("edit", () => writeFileSync(currentBranch().workspace + "/" + path, content));
    ours.push(performance.now() - start);

    start = performance.now();
    writeFileSync(repository + "/" + path, content);
    execSync("git add -A && git write-tree", { cwd: repository });
    git.push(performance.now() - start);
  }
  return { ours, git };
});`;

const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_SYSTEM: "/dev/null" };

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function measure(home, pathOf) {
  const repository = join(home, "files");
  for (let n = 0; n < FILES; n++) {
    mkdirSync(dirname(join(repository, pathOf(n))), { recursive: true });
    writeFileSync(join(repository, pathOf(n)), randomBytes(FILE_BYTES));
  }
  const paths = Array.from({ length: STEPS }, (_, step) => pathOf(step * 197));
  writeFileSync(join(home, "flow.ts"), WORKFLOW);
  const cli = (...args) => spawnSync(process.execPath, [CLI, ...args, "--json"], { cwd: home, env, encoding: "utf8" });
  const database = join(home, ".meta-harness");
  const storedBytes = () => readdirSync(database).reduce((sum, name) => sum + statSync(join(database, name)).size, 0);

  const input = JSON.stringify({ paths, repository });
  const started = cli("run", "flow.ts", "--workspace", "files", "--run-name", "bench", "--input", input);
  if (started.status !== 3) throw new Error(started.stderr);
  // Git reads again every file that is not a second older than its index.
  await sleep(1_100);
  execFileSync("sh", ["-c", "git init -q && git add -A && git write-tree"], { cwd: repository, env });
  const before = storedBytes();
  const ended = cli("answer", "bench", "true");
  if (ended.status !== 0) throw new Error(ended.stderr);

  const { ours, git } = JSON.parse(ended.stdout).result;
  return {
    "step, ms": Math.round(median(ours)),
    "git, ms": Math.round(median(git)),
    "step / git": Number((median(ours) / median(git)).toFixed(2)),
    "bytes beyond the file": Math.round((storedBytes() - before) / STEPS - FILE_BYTES),
  };
}

const results = {};
for (const [layout, pathOf] of Object.entries(LAYOUTS)) {
  const home = mkdtempSync(join(tmpdir(), "mh-bench-"));
  try {
    results[layout] = await measure(home, pathOf);
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
console.table(results);
