import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { neverHit } from "../../src/sim/batch.ts";
import { BUGS } from "../../src/sim/bugs/planted.ts";
import { INVARIANTS } from "../../src/sim/journal.ts";
import { drawPlan, hasGraphs } from "../../src/sim/plan.ts";
import { Pool } from "../../src/sim/pool.ts";
import { parseTrace } from "../../src/ui/pages/replay/parse-trace.ts";
import { project } from "../support/cli.ts";

const graphSeeds = Array.from({ length: 300 }, (_, seed) => seed).filter((seed) => hasGraphs(drawPlan(seed)));

test("a range of seeds is clean, and its report does not depend on --jobs", async () => {
  const { json } = project();
  const [alone, shared] = await Promise.all(
    [1, 2].map((jobs) => json("sim", "--start", `${graphSeeds[0]}`, "--seeds", "120", "--jobs", `${jobs}`)),
  );
  expect(alone).toMatchObject({ seeds: 120, failed: 0, failures: [] });
  expect(alone.faults.crash).toBeGreaterThan(0);
  expect(alone.langgraph_seeds).toBeGreaterThan(0);
  expect(shared).toEqual(alone);
});

test("a LangGraph seed's trace is the same in a fresh process and in a thread that has run others", async () => {
  const { cli, folder } = project();
  const [seed, ...others] = graphSeeds;
  await cli("sim", "--seed", `${seed}`, "--export", "trace.json");
  const fresh = readFileSync(join(folder, "trace.json"), "utf8");

  const pool = new Pool(1);
  for (const other of others.slice(0, 2)) await pool.run("trace", other, undefined);
  const { trace } = await pool.run("trace", seed, undefined).finally(() => pool.close());

  expect(fresh).toBe(`${JSON.stringify(trace, null, 1)}\n`);
  expect(parseTrace("trace.json", fresh).entries.at(-1).detail).toMatch(/^the tables hash to/);
});

test("a failure sets the exit status, names its invariant, is shrunk, and replays from the printed command", async () => {
  const { cli, folder } = project();
  const batch = await cli("sim", "--seeds", "40", "--bug", "unfenced-checkpoint", "--json");
  const { failures, shrunk } = JSON.parse(batch.stdout);
  expect(batch.exitCode).toBe(1);
  expect(failures[0].invariant).toBe("I5");
  expect(shrunk.faults.length).toBeLessThanOrEqual(3);

  const words = failures[0].replay.split("meta-harness ")[1].split(" ");
  const replayed = await cli(...words, "--export", "out/trace.json", "--shrunk");
  expect(replayed.exitCode).toBe(1);
  expect(replayed.stdout).toContain(`Seed ${failures[0].seed} violates I5: ${failures[0].message}`);
  const trace = parseTrace("trace.json", readFileSync(join(folder, "out/trace.json"), "utf8"));
  expect(trace.entries).toContainEqual(expect.objectContaining({ kind: "violation", invariant: "I5" }));
});

test("every invariant has a planted bug", () => {
  expect(new Set(Object.values(BUGS).map(({ invariant }) => invariant))).toEqual(new Set(INVARIANTS));
});

test("a planted bug that is not caught has no seed, and fails --bugs", async () => {
  const { stdout, exitCode } = await project().cli("sim", "--bugs", "--seeds", "1", "--jobs", "1", "--json");
  expect(exitCode).toBe(1);
  expect(JSON.parse(stdout)).toContainEqual(expect.objectContaining({ bug: "cancel-spares-children", seed: null }));
});

test("faults and rare paths that were never hit are named", () => {
  expect(neverHit({ crash: 1, stall: 0 })).toEqual(expect.arrayContaining(["stall", "fork_of_fork"]));
  expect(neverHit({ crash: 1 })).not.toContain("crash");
});

test.for([
  [["--bug", "constructor"], "No planted bug is called"],
  [["--export", "trace.json"], "Name it with --seed"],
  [["--seed", "1", "--seeds", "2"], "cannot be used with"],
  [["--start", "2147483647", "--seeds", "2"], "The last seed is"],
])("sim %j is refused", async ([args, cause]) => {
  const { exitCode, stderr } = await project().cli("sim", ...args);
  expect(exitCode).toBe(2);
  expect(stderr).toContain(cause);
});
