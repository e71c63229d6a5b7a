import type { Violation } from "./journal.ts";
import type { Plan } from "./plan.ts";
import { simulate } from "./simulate.ts";
import type { Scenario } from "./world/world.ts";

type Scripted = Required<Scenario>;

const MOST_TRIES = 600;

/** The list without each half, each quarter, and so on down to each item. */
function* shorter<Item>(items: readonly Item[], least = 0): Generator<Item[]> {
  for (let size = items.length; size >= 1; size = Math.floor(size / 2)) {
    for (let start = 0; start < items.length; start += size) {
      const rest = items.toSpliced(start, size);
      if (rest.length >= least) yield rest;
    }
  }
}

function* simpler(scenario: Scripted): Generator<Scripted> {
  const { plan } = scenario;
  const planned = (change: Partial<Plan>): Scripted => ({ ...scenario, plan: { ...plan, ...change } });
  for (const faults of shorter(scenario.faults)) yield { ...scenario, faults };
  // Taking out a whole kind, such as every lost notification, moves the others least.
  for (const kind of new Set(scenario.faults.map((fault) => fault.kind))) {
    yield { ...scenario, faults: scenario.faults.filter((fault) => fault.kind !== kind) };
  }
  for (const actions of shorter(plan.actions)) yield planned({ actions });
  for (const runs of shorter(plan.runs, 1)) yield planned({ runs });
  if (plan.workers.length > 1) yield planned({ workers: plan.workers.slice(0, -1) });
  for (const [name, program] of Object.entries(plan.programs)) {
    for (const stages of shorter(program.stages, 1)) {
      yield planned({ programs: { ...plan.programs, [name]: { ...program, stages } } });
    }
  }
}

/** A nearby seed is an unrelated run, so this takes faults, actions, workers and steps out of the recorded one. */
export async function shrink(
  failing: Scripted,
  invariant: Violation["invariant"],
  bug: string | undefined,
): Promise<Scripted> {
  let smallest = failing;
  let candidates = simpler(smallest);
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const { value: candidate, done } = candidates.next();
    if (done) break;
    const { violations, faults } = await simulate(candidate, { bug });
    if (!violations.some((violation) => violation.invariant === invariant)) continue;
    smallest = { ...candidate, faults };
    candidates = simpler(smallest);
  }
  return smallest;
}
