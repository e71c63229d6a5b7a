// The search cases import the product's TypeScript, so they are bundled first.
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const BENCH = join(import.meta.dirname, "..");
const outfile = join(BENCH, `peers/node_modules/.search-${process.pid}.mjs`);
const entryPoints = [join(BENCH, "search/cases.ts")];
await build({ entryPoints, outfile, bundle: true, platform: "node", format: "esm", packages: "external" });
const cases = await import(outfile);
rmSync(outfile);

const inWorld = (name) => () => cases.gains(name, join(BENCH, "peers"));

export const noisy = inWorld("noisy");
export const numeric = inWorld("numeric");
export const noNoise = inWorld("no noise");
export const specialists = inWorld("specialists");
export const learning = inWorld("learning");
export const { noGain } = cases;

const OUTCOMES = join(BENCH, "../../../shared/data/terminal-bench/outcomes.csv");

/** It has no figures where the table is missing. */
export const terminalBench = () => (existsSync(OUTCOMES) ? cases.realOutcomes(OUTCOMES) : {});
