import { attribute, attributeExcuses, Circumstances, type Excuse, isHarnessTrial } from "./attribute.ts";
import { type Attribution, type Finding, type Occurrence, placeOf, type Share } from "./finding.ts";
import type { Observed } from "./observe.ts";
import type { Predicate } from "./predicates/predicate.ts";

type Pattern = Pick<Predicate, "name" | "description" | "component">;

const HARNESS_ERROR: Pattern = { name: "harness_error", description: "The harness's own code fails." };
const BROKEN_TASK: Pattern = { name: "broken_task", description: "The task fails under its own reference solution." };
const OUTAGE: Pattern = { name: "outage", description: "Something outside the agent was down." };

const BLAME_ORDER: Attribution["blame"][] = ["harness", "undecided", "environment"];

/** The error of our agent's harness begins with the hook's name. */
function withHarnessError(observed: Observed): Observed {
  const { trial, sightings, end } = observed;
  if (trial.stop !== "harness_error") return observed;
  const component = /^[a-z]+[A-Z]\w+/.exec(trial.error ?? "")?.[0] ?? "harness.ts";
  return { ...observed, sightings: [...sightings, { pattern: HARNESS_ERROR.name, occurrence: end, component }] };
}

function finding(
  pattern: Pattern,
  trials: readonly Observed[],
  occurrences: Occurrence[],
  attribution: Attribution,
): Finding {
  const places = new Set(occurrences.map(placeOf));
  const hit = trials.filter(({ trial }) => places.has(placeOf(trial)));
  const share = (status: string): Share => ({
    hit: hit.filter(({ trial }) => trial.status === status).length,
    of: trials.filter(({ trial }) => trial.status === status).length,
  });
  return {
    pattern: pattern.name,
    description: pattern.description ?? "",
    trajectories: hit.length,
    failed: share("failed"),
    passed: share("passed"),
    occurrences,
    attribution,
    fixture: hit.some(({ trial }) => trial.fixture),
  };
}

const rate = ({ hit, of }: Share): number => hit / Math.max(1, of);
const tieToFailure = ({ failed, passed }: Finding): number => rate(failed) - rate(passed);

/** Counts each pattern over `observed`. `others` only help to place the blame. */
export function findingsIn(
  observed: readonly Observed[],
  predicates: readonly Predicate[],
  others: readonly Observed[] = [],
): Finding[] {
  const circumstances = new Circumstances([...observed, ...others]);
  const trials = observed.filter(({ trial }) => isHarnessTrial(trial)).map(withHarnessError);
  const sightings = trials.flatMap((one) => one.sightings);

  const behaviours = [...predicates, HARNESS_ERROR].flatMap((pattern) => {
    const occurrences = sightings.filter((one) => one.pattern === pattern.name).map(({ occurrence }) => occurrence);
    if (occurrences.length === 0) return [];
    const asked = { pattern: pattern.name, suspect: pattern.component ?? null };
    return [finding(pattern, trials, occurrences, attribute(asked, trials, circumstances))];
  });

  const excuses = trials.flatMap((one) => circumstances.excuseFor(one) ?? []);
  const surroundings = [BROKEN_TASK, OUTAGE].flatMap((pattern) => {
    const own = excuses.filter(({ component }) => (component === "task") === (pattern === BROKEN_TASK));
    if (own.length === 0) return [];
    const occurrences = own.map(({ occurrence }) => occurrence);
    return [finding(pattern, trials, occurrences, attributeExcuses(own as [Excuse, ...Excuse[]]))];
  });

  const rank = ({ attribution }: Finding): number => BLAME_ORDER.indexOf(attribution.blame);
  return [...behaviours, ...surroundings].sort(
    (a, b) => rank(a) - rank(b) || tieToFailure(b) - tieToFailure(a) || b.trajectories - a.trajectories,
  );
}
