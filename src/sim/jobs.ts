// What a simulator thread can be asked to do.
import { BUGS, type Bug } from "./bugs/planted.ts";
import { addCounts, type Counts } from "./coverage.ts";
import type { Violation } from "./journal.ts";
import { hasGraphs } from "./plan.ts";
import { shrink } from "./shrink.ts";
import { type Outcome, scenarioOf, simulate } from "./simulate.ts";
import type { Scenario } from "./world/world.ts";

export interface Failure extends Violation {
  seed: number;
}

export interface Tally {
  seeds: number;
  graphSeeds: number;
  counts: Counts;
  failures: Failure[];
}

export interface Hunt {
  bug: string;
  invariant: string;
  seed: number | null;
  /** Why it does not count as caught. */
  problem: string | null;
}

const RUN_TWICE_EVERY = 101;

async function runTwice(scenario: Scenario, bug: string | undefined): Promise<Outcome> {
  const first = await simulate(scenario, { bug, traces: true });
  const second = await simulate(scenario, { bug, traces: true });
  const [one, other] = [first, second].map(({ trace }) => trace.entries.map((entry) => JSON.stringify(entry)));
  const index = one?.findIndex((entry, at) => entry !== other?.[at]) ?? -1;
  if (index >= 0) {
    const message = `Two runs differ at entry ${index}: ${one?.[index]} and ${other?.[index]}.`;
    first.violations.push({ invariant: "determinism", message });
  }
  return first;
}

/** With a planted bug, its own invariant comes first. */
const chiefOf = ({ violations }: Outcome, bug: string | undefined): Violation | undefined =>
  violations.find(({ invariant }) => invariant === BUGS[bug ?? ""]?.invariant) ?? violations[0];

export const JOBS = {
  async range(start: number, seeds: number, bug: string | undefined): Promise<Tally> {
    const tally: Tally = { seeds, graphSeeds: 0, counts: {}, failures: [] };
    for (let seed = start; seed < start + seeds; seed++) {
      const scenario = scenarioOf(seed);
      const outcome = await (seed % RUN_TWICE_EVERY === 0 ? runTwice(scenario, bug) : simulate(scenario, { bug }));
      const violation = chiefOf(outcome, bug);
      if (violation) tally.failures.push({ seed, ...violation });
      if (hasGraphs(scenario.plan)) tally.graphSeeds++;
      addCounts(tally.counts, outcome.counts);
    }
    return tally;
  },

  trace: (scenario: Scenario | number, bug: string | undefined): Promise<Outcome> =>
    runTwice(typeof scenario === "number" ? scenarioOf(scenario) : scenario, bug),

  async shrink({ seed, invariant }: Failure, bug: string | undefined) {
    const scenario = scenarioOf(seed);
    const { faults } = await simulate(scenario, { bug });
    const smallest = await shrink({ ...scenario, faults }, invariant, bug);
    const { trace } = await simulate(smallest, { bug, traces: true });
    return { scenario: smallest, trace, faultsBefore: faults.length };
  },

  /** Finds the first seed at which the bug's own checker fires. That seed must pass without the bug. */
  async hunt(bug: string, start: number, seeds: number): Promise<Hunt> {
    const { invariant, needs } = BUGS[bug] as Bug;
    let wasApplied = false;
    for (let [seed, tried] = [start, 0]; tried < seeds; seed++) {
      const scenario = scenarioOf(seed);
      if (needs?.(scenario.plan) === false) continue;
      tried++;
      const { violations, applied } = await simulate(scenario, { bug });
      wasApplied ||= applied;
      if (!violations.some((violation) => violation.invariant === invariant)) continue;
      const isClean = (await simulate(scenarioOf(seed))).violations.length === 0;
      return isClean
        ? { bug, invariant, seed, problem: null }
        : { bug, invariant, seed: null, problem: `seed ${seed} fails without the bug too` };
    }
    return { bug, invariant, seed: null, problem: wasApplied ? `not caught in ${seeds} seeds` : "it changed nothing" };
  },
};
