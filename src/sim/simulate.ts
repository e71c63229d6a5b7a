import { messageOf } from "../base/errors.ts";
import type { Builtin } from "../runtime/workflow.ts";
import { BUGS } from "./bugs/planted.ts";
import type { Counts } from "./coverage.ts";
import type { Violation } from "./journal.ts";
import { drawPlan, GRAPH_FORMS, hasGraphs, type Plan } from "./plan.ts";
import { TRACE_FORMAT, type Trace } from "./trace.ts";
import { hosts } from "./workloads/perform.ts";
import { stepsWorkload } from "./workloads/steps.ts";
import type { Fault } from "./world/faults.ts";
import { Fleet } from "./world/fleet.ts";
import { takeOverGlobals } from "./world/globals.ts";
import { People } from "./world/people.ts";
import { Tables } from "./world/tables.ts";
import { type Scenario, World } from "./world/world.ts";

export interface Outcome {
  violations: Violation[];
  counts: Counts;
  faults: Fault[];
  /** Whether the planted bug changed anything. */
  applied: boolean;
  /** Without entries unless `traces` was set. */
  trace: Trace;
}

/** How long after the last fault everything must have ended, in virtual time; and a cap that ends a livelock. */
const CALM_MS = 120_000;
const MOST_JOBS = 100_000;

let tables: Tables | undefined;
let graphs: typeof import("./workloads/graph.ts") | undefined;

const BUILTINS: Builtin[] = [
  { name: "steps", version: 1, load: async () => stepsWorkload },
  ...GRAPH_FORMS.map((name) => ({ name, version: 1, load: async () => graphs?.GRAPHS[name] as object })),
];

export const scenarioOf = (seed: number): Scenario => ({ seed, plan: drawPlan(seed) });

/** Loading modules is real I/O, and the first graph fills caches. Both must be over before a seed that counts. */
async function loadGraphs(scenario: Scenario): Promise<void> {
  await import("../runtime/graph/graph-run.ts");
  graphs = await import("./workloads/graph.ts");
  await simulate({ ...scenario, faults: [] });
}

/** I9: once the faults stop, every branch ends, every subscriber catches up, and every worker stops when asked. */
async function runToEnd(world: World, fleet: Fleet, people: People): Promise<void> {
  const { scheduler, ledger, journal, plan } = world;
  const isLate = (): boolean => scheduler.now > plan.calmAtMs + CALM_MS || scheduler.jobsRun > MOST_JOBS;
  // A stalled worker still gets to wake as if it held its leases.
  const isDone = (): boolean =>
    ledger.live.size === 0 &&
    people.busy === 0 &&
    people.laggingRun === undefined &&
    fleet.alive.every(({ actor }) => actor.frozenUntil + plan.leaseMs <= scheduler.now || actor.frozenUntil === 0);
  await scheduler.run(() => isDone() || isLate());

  const [stuck] = ledger.live;
  if (stuck) journal.violate("I9", `${stuck.label} is still ${stuck.status} long after the last fault.`, stuck.label);
  else if (people.busy > 0) journal.violate("I9", "A client's request never returned.");
  else if (people.laggingRun) journal.violate("I7", "A subscriber never saw the last events.");
  if (journal.violations.length > 0) return;

  fleet.stop();
  people.stop();
  await scheduler.run(() => fleet.alive.length === 0 || isLate());
  for (const { actor } of fleet.alive) journal.violate("I9", `Worker ${actor.name} did not stop when asked.`);
  const lost = world.tables.lostBlob();
  if (lost) journal.violate("I8", `A run holds the blob ${lost}, which is gone.`);
}

function summaryOf(plan: Plan): Trace["plan"] {
  const { leaseMs, pollMs, latencyMs, calmAtMs } = plan;
  return {
    workers: plan.workers.length,
    runs: plan.runs.length,
    langgraph: hasGraphs(plan),
    lease_ms: leaseMs,
    poll_ms: pollMs,
    latency_ms: latencyMs,
    calm_at_ms: calmAtMs,
    faults: Object.keys(plan.rates).join(", ") || "none",
  };
}

/** Runs one scenario. One at a time in a thread: they share the tables and the globals. */
export async function simulate(
  scenario: Scenario,
  { bug, traces = false }: { bug?: string; traces?: boolean } = {},
): Promise<Outcome> {
  const { seed, plan } = scenario;
  if (hasGraphs(plan) && !graphs) await loadGraphs(scenario);
  tables ??= new Tables();
  let applied = false;
  const sabotage = BUGS[bug ?? ""]?.plant(() => {
    applied = true;
  });
  const world = new World(scenario, tables, BUILTINS, sabotage ?? {}, traces);
  const { journal } = world;
  const fleet = new Fleet(world);
  const people = new People(world, fleet);
  world.onCommitted = (transaction) => people.react(transaction);

  const onRejection = (error: unknown): void =>
    journal.violate("I9", `An unhandled rejection would end the process: ${messageOf(error)}`);
  process.on("unhandledRejection", onRejection);
  if (hasGraphs(plan)) graphs?.resetCheckpointIds();
  const restoreGlobals = hasGraphs(plan) ? takeOverGlobals(seed, world.scheduler) : undefined;
  try {
    fleet.start();
    people.start();
    await runToEnd(world, fleet, people);
  } finally {
    restoreGlobals?.();
    process.off("unhandledRejection", onRejection);
    hosts.clear();
  }
  if (traces) journal.add({ kind: "note", worker: null, detail: `the tables hash to ${tables.digest()}` });
  const { violations, counts, entries } = journal;
  const trace: Trace = {
    format: TRACE_FORMAT,
    version: 1,
    seed,
    bug: bug ?? null,
    plan: summaryOf(plan),
    workers: fleet.names,
    entries,
  };
  return { violations, counts, faults: world.faults.struck, applied, trace };
}
