// For a change to each hook: the tokens of a benchmark from scratch, over those spent when it shares its parent's trials.
// The model is the scripted one, so the ratios describe the fixture tasks and no real model.
// Usage: npm run build && node scripts/bench/prefix-reuse.mjs [--json]
import { deepStrictEqual } from "node:assert";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { execaNode } from "execa";

const root = resolve(import.meta.dirname, "../..");
const scratch = mkdtempSync(join(tmpdir(), "mh-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

const outfile = join(scratch, "variants.mjs");
await build({
  entryPoints: [join(root, "src/demo/variants.ts")],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
});
const { VARIANTS, applyVariant } = await import(outfile);
const starting = readFileSync(join(root, "fixtures/harness/harness.ts"), "utf8");

async function benchmark(...flags) {
  const words = ["benchmark", "--json", "--db", "state.db", ...flags];
  return JSON.parse((await execaNode(join(root, "dist/cli.js"), words, { cwd: scratch })).stdout);
}

const outcomes = ({ trials }) => trials.map(({ task, status, turns, tokens }) => ({ task, status, turns, tokens }));

const parent = await benchmark();
const rows = [];
for (const probe of VARIANTS.filter(({ kind }) => kind === "probe")) {
  writeFileSync(join(scratch, "probe.ts"), applyVariant(starting, probe));
  const whole = await benchmark("--harness", "probe.ts");
  const reused = await benchmark("--harness", "probe.ts", "--parent", parent.run_id);
  deepStrictEqual(outcomes(reused), outcomes(whole));
  const spent = reused.reuse.spent_tokens;
  const ratio = spent === 0 ? null : Number((whole.tokens / spent).toFixed(1));
  rows.push({ hook: probe.hook, from_scratch: whole.tokens, with_reuse: spent, ratio });
}

if (process.argv.includes("--json")) console.log(JSON.stringify({ fixture: true, hooks: rows }, null, 2));
else {
  console.table(rows);
  console.log("Fixture: the scripted model on the bundled tasks. A ratio of null means that nothing was spent.");
}
