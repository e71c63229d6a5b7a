// What one changed file costs in a workspace of 20,000 files and 200 MB, beside git on a copy of the same files.
// Usage: node scripts/bench/snapshot.mjs [--json]
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";

const FILES = 20_000;
const FILE_BYTES = 10_000;
const STEPS = 31;
const LAYOUTS = {
  "1,000 folders, three deep": (n) =>
    `package-${n % 10}/module-${(n % 100) - (n % 10)}/part-${(n % 1000) - (n % 100)}/file-${n}.txt`,
  "one folder": (n) => `file-${n}.txt`,
};

const scratch = mkdtempSync(join(tmpdir(), "mh-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

await build({
  stdin: {
    contents: `export * from "./src/workspace/snapshot.ts"; export * from "./src/workspace/working-copy.ts"; export * from "./src/store/blobs.ts"`,
    resolveDir: resolve(import.meta.dirname, "../.."),
  },
  outfile: join(scratch, "workspace.mjs"),
  bundle: true,
  format: "esm",
  platform: "node",
});
const { hashOf, snapshotFolder, WorkingCopy } = await import(join(scratch, "workspace.mjs"));

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function measure(pathOf) {
  const home = mkdtempSync(join(scratch, "layout-"));
  const repository = join(home, "git");
  for (let n = 0; n < FILES; n++) {
    mkdirSync(dirname(join(repository, pathOf(n))), { recursive: true });
    writeFileSync(join(repository, pathOf(n)), randomBytes(FILE_BYTES));
  }
  const stored = new Map();
  let putBytes = 0;
  const blobs = {
    get: async (hashes) => hashes.map((hash) => stored.get(hash)),
    async put(bytes) {
      const hash = hashOf(bytes);
      putBytes += bytes.length;
      stored.set(hash, bytes);
      return hash;
    },
  };
  const copy = await WorkingCopy.open(blobs, (await snapshotFolder(blobs, repository)).tree, join(home, "copy"));
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_SYSTEM: "/dev/null" };
  const git = (script) => execFileSync("sh", ["-c", script], { cwd: repository, env });
  // Git reads again every file that is not a second older than its index.
  await sleep(1_100);
  git("git init -q && git add -A && git write-tree");

  const [ours, theirs, beyond] = [[], [], []];
  for (let step = 0; step < STEPS; step++) {
    const content = randomBytes(FILE_BYTES);
    for (const folder of [repository, copy.folder]) writeFileSync(join(folder, pathOf(step * 613)), content);
    putBytes = 0;
    ours.push(await timed(() => copy.snapshot()));
    theirs.push(await timed(() => git("git add -A && git write-tree")));
    beyond.push(putBytes - FILE_BYTES);
  }
  rmSync(home, { recursive: true });
  return {
    snapshot_ms: median(ours),
    git_ms: median(theirs),
    ratio: median(ours) / median(theirs),
    beyond: Math.max(...beyond),
  };
}

for (const [name, pathOf] of Object.entries(LAYOUTS)) console.log(name, await measure(pathOf));
