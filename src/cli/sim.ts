import { availableParallelism } from "node:os";
import { InputError } from "../base/errors.ts";
import { writeOutput } from "../base/output.ts";
import { FULL_RUN_SEEDS, neverHit, runSeeds } from "../sim/batch.ts";
import { BUGS } from "../sim/bugs/planted.ts";
import { type Counts, FAULTS, RARE_PATHS } from "../sim/coverage.ts";
import type { Failure } from "../sim/jobs.ts";
import { Pool } from "../sim/pool.ts";
import type { Trace, TraceEntry } from "../sim/trace.ts";
import { TRACE_FORMAT } from "../sim/trace.ts";
import { type Output, table } from "../ui/output.ts";

export interface SimOptions {
  seeds?: number;
  start?: number;
  seed?: number;
  jobs?: number;
  export?: string;
  shrunk?: boolean;
  bug?: string;
  bugs?: boolean;
}

/** A long run leaves a line in its log this often. */
const SEEDS_PER_NOTE = 20_000;
const DEFAULT_SEEDS = 1_000;
/** The generator takes 32 bits. */
const LAST_SEED = 2 ** 31 - 1;
const FAILURES_SHOWN = 10;
const TIMELINE_ENTRIES = 20;

function checkOptions({ bug, seed, start = 1, seeds = DEFAULT_SEEDS, export: file, shrunk }: SimOptions): void {
  if ((seed ?? start + seeds - 1) > LAST_SEED) throw new InputError("bad_seed", `The last seed is ${LAST_SEED}.`);
  if (bug !== undefined && !Object.hasOwn(BUGS, bug)) {
    const names = Object.keys(BUGS).join(", ");
    throw new InputError("unknown_bug", `No planted bug is called ${JSON.stringify(bug)}. They are: ${names}.`);
  }
  if (file !== undefined && seed === undefined) {
    throw new InputError("bad_usage", "--export writes the trace of one seed. Name it with --seed.");
  }
  if (shrunk && file === undefined) throw new InputError("bad_usage", "--shrunk goes with --export FILE.");
}

const OUR_TRACE = new RegExp(`^{\\s*"format": "${TRACE_FORMAT}"`);

function writeTrace(path: string, trace: Trace): void {
  writeOutput(path, `${JSON.stringify(trace, null, 1)}\n`, { replaces: OUR_TRACE });
}

function describe(entry: TraceEntry): string {
  if (entry.kind === "claim") return `claims ${entry.branch} at fence ${entry.fence}`;
  if (entry.kind === "commit") return `commits step ${entry.step} of ${entry.branch} at fence ${entry.fence}`;
  if (entry.kind === "refused") return `is refused a write to ${entry.branch} at fence ${entry.fence}`;
  if (entry.kind === "status") return `${entry.branch} is ${entry.status}`;
  if (entry.kind === "fault") return `FAULT ${entry.fault} ${entry.detail ?? ""}`;
  return entry.kind === "violation" ? `VIOLATION ${entry.invariant}` : (entry.detail ?? "");
}

function timeline({ entries }: Trace, invariant: string): string {
  const told = entries.filter(({ kind }) => kind !== "renew");
  const end = told.findIndex((entry) => entry.kind === "violation" && entry.invariant === invariant);
  const rows = told
    .slice(0, end + 1)
    .filter(({ kind }, index) => kind === "fault" || index > end - TIMELINE_ENTRIES)
    .map((entry) => [entry.at_ms, entry.worker ?? "", describe(entry)]);
  return table(["MS", "WORKER", "WHAT"], rows);
}

const countsOf = (names: readonly (keyof Counts)[], counts: Counts): [string, number][] =>
  names.map((name) => [name, counts[name] ?? 0]);

async function huntBugs(output: Output, pool: Pool, { start = 1, seeds = DEFAULT_SEEDS }: SimOptions): Promise<void> {
  const hunts = await Promise.all(Object.keys(BUGS).map((bug) => pool.run("hunt", bug, start, seeds)));
  const rows = hunts.map(({ bug, invariant, seed, problem }) => [bug, invariant, seed ?? `MISSED: ${problem}`]);
  output.result(hunts, table(["BUG", "INVARIANT", "FIRST SEED"], rows));
  const [first] = hunts;
  if (hunts.some(({ seed }) => seed === null)) process.exitCode = 1;
  else if (first) output.next("sim", "--seed", String(first.seed), "--bug", first.bug, "--export", "trace.json");
}

async function checkSeeds(output: Output, pool: Pool, options: SimOptions): Promise<void> {
  const { seed, bug } = options;
  const { start = seed ?? 1, seeds = seed === undefined ? DEFAULT_SEEDS : 1 } = options;
  let noteAt = SEEDS_PER_NOTE;
  const { failures, counts, graphSeeds } = await runSeeds(pool, { start, seeds, bug }, (soFar) => {
    const line = `${soFar.seeds} of ${seeds} seeds, ${soFar.failures.length} failed`;
    if (soFar.seeds < noteAt) return output.status(line);
    output.note(line);
    noteAt += SEEDS_PER_NOTE;
  });
  const [first] = failures;
  const shrunk = first && first.invariant !== "determinism" ? await pool.run("shrink", first, bug) : undefined;
  if (options.export !== undefined) {
    writeTrace(options.export, (options.shrunk && shrunk ? shrunk : await pool.run("trace", start, bug)).trace);
  }
  const missed = seeds >= FULL_RUN_SEEDS ? neverHit(counts) : [];
  const [faults, paths] = [countsOf(FAULTS, counts), countsOf(RARE_PATHS, counts)];
  const replay = (failure: Failure): string =>
    output.command("sim", "--seed", String(failure.seed), ...(bug === undefined ? [] : ["--bug", bug]));

  const report = {
    seeds,
    start,
    failed: failures.length,
    failures: failures.map((failure) => ({ ...failure, replay: replay(failure) })),
    shrunk: shrunk?.scenario ?? null,
    langgraph_seeds: graphSeeds,
    faults: Object.fromEntries(faults),
    rare_paths: Object.fromEntries(paths),
    never_hit: missed,
  };
  output.result(report, () => {
    const hit = (rows: [string, number][]): [string, number][] => rows.filter(([, count]) => count > 0 || seeds > 1);
    const parts = [table(["FAULT", "TIMES"], hit(faults)), table(["RARE PATH", "TIMES"], hit(paths))];
    for (const failure of failures.slice(0, FAILURES_SHOWN)) {
      parts.push(`Seed ${failure.seed} violates ${failure.invariant}: ${failure.message}\nReplay: ${replay(failure)}`);
      if (failure !== first || !shrunk) continue;
      const sizes = `from ${shrunk.faultsBefore} to ${shrunk.scenario.faults.length}`;
      parts.push(`Shrunk, with its random faults down ${sizes}:\n${timeline(shrunk.trace, failure.invariant)}`);
    }
    if (missed.length > 0) parts.push(`Never hit, which fails a full run: ${missed.join(", ")}`);
    const which = seeds === 1 ? `Seed ${start}` : `${seeds} seeds from ${start} (${graphSeeds} with LangGraph)`;
    return [...parts, `${which}: ${failures.length} failed`].join("\n\n");
  });
  if (failures.length > 0 || missed.length > 0) process.exitCode = 1;
  if (options.export !== undefined) output.next("replay", options.export);
}

export async function sim(output: Output, options: SimOptions): Promise<void> {
  checkOptions(options);
  const pool = new Pool(options.jobs ?? availableParallelism());
  try {
    await (options.bugs ? huntBugs : checkSeeds)(output, pool, options);
  } finally {
    await pool.close();
  }
}
