import { plural, shortNumber } from "../gate/words.ts";
import type { Attribution, Occurrence } from "./finding.ts";
import type { Observed, Sighting, Subject } from "./observe.ts";

/** For a lead, not a test: a task's trials are alike, and several patterns are tried. */
const CONTRAST_LEVEL = 0.05;

/** Why a failure is not the harness's, or may not be. */
export interface Excuse {
  certain: boolean;
  component: string;
  occurrence: Occurrence;
}

export const isHarnessTrial = ({ agent }: Subject): boolean => !/^(oracle|noop|nop)$/.test(agent);

const harnessOf = ({ agent, harness }: Subject): string => `${agent}\n${harness}`;

/** What other trials of the same tasks, the reference solution's among them, say of each failure. */
export class Circumstances {
  private readonly byTask = new Map<string, Observed[]>();

  constructor(observed: readonly Observed[]) {
    for (const one of observed) {
      if (!this.byTask.get(one.trial.task)?.push(one)) this.byTask.set(one.trial.task, [one]);
    }
  }

  private peersOf({ task, task_hash: hash }: Subject): Observed[] {
    return (this.byTask.get(task) ?? []).filter(({ trial }) => !hash || (trial.task_hash ?? hash) === hash);
  }

  private solutionOutcomes(trial: Subject): string[] {
    return this.peersOf(trial).flatMap((peer) => (peer.trial.agent === "oracle" ? peer.trial.status : []));
  }

  isSolvable(trial: Subject): boolean {
    return this.solutionOutcomes(trial).includes("passed");
  }

  isBroken(trial: Subject): boolean {
    const passable = this.peersOf(trial).some((peer) => peer.trial.status === "passed");
    return !passable && this.solutionOutcomes(trial).includes("failed");
  }

  excuseFor({ trial, outage, end }: Observed): Excuse | undefined {
    if (trial.status === "failed" && this.isBroken(trial)) {
      const evidence = `${trial.task} also fails under its own reference solution`;
      return { certain: true, component: "task", occurrence: { ...end, evidence } };
    }
    if (!outage) return undefined;
    const peers = this.peersOf(trial).filter((peer) => isHarnessTrial(peer.trial));
    const harnesses = (trials: Observed[]): number => new Set(trials.map((peer) => harnessOf(peer.trial))).size;
    const [hit, all] = [harnesses(peers.filter((peer) => peer.outage)), harnesses(peers)];
    // One harness alone may have broken its own network or filled its own disk. It cannot make a trial unscored.
    const certain = hit === all && (all > 1 || trial.status === "unscored");
    const reach = all > 1 ? `it hit ${hit} of ${all} harnesses on this task` : "no other harness ran this task";
    const evidence = `${outage.occurrence.evidence} (${reach})`;
    return { certain, component: outage.component, occurrence: { ...outage.occurrence, evidence } };
  }

  /** Another harness passes the task with the same model, and without the pattern. */
  isAvoidable({ trial }: Observed, pattern: string): boolean {
    return this.peersOf(trial).some(
      (peer) =>
        peer.trial.status === "passed" &&
        peer.trial.model === trial.model &&
        harnessOf(peer.trial) !== harnessOf(trial) &&
        !peer.sightings.some((sighting) => sighting.pattern === pattern),
    );
  }
}

/** Fisher's exact test, one-sided: the chance that so many of the hits fall among the failed trials by luck. */
function chanceOfContrast(failedHits: number, failed: number, passedHits: number, passed: number): number {
  const logFactorials = [0];
  for (let n = 1; n <= failed + passed; n++) logFactorials.push((logFactorials[n - 1] as number) + Math.log(n));
  const logWays = (n: number, k: number): number =>
    (logFactorials[n] as number) - (logFactorials[k] as number) - (logFactorials[n - k] as number);
  const hits = failedHits + passedHits;
  let chance = 0;
  for (let k = failedHits; k <= Math.min(hits, failed); k++) {
    chance += Math.exp(logWays(failed, k) + logWays(passed, hits - k) - logWays(failed + passed, hits));
  }
  return Number(chance.toPrecision(9));
}

export function attributeExcuses(excuses: readonly [Excuse, ...Excuse[]]): Attribution {
  const certain = excuses.filter((excuse) => excuse.certain);
  const decided = certain.length * 2 > excuses.length;
  const { component, occurrence } = (decided && certain[0]) || excuses[0];
  const evidence = [...new Set(excuses.map((excuse) => excuse.occurrence.evidence))].slice(0, 5);
  return { blame: decided ? "environment" : "undecided", component, step: occurrence, evidence };
}

/** Whose fault are the failures among `trials` that show a pattern? `suspect` is the component to name if unproven. */
export function attribute(
  { pattern, suspect }: { pattern: string; suspect: string | null },
  trials: readonly Observed[],
  circumstances: Circumstances,
): Attribution {
  const sightingsIn = ({ sightings }: Observed): Sighting[] => sightings.filter((one) => one.pattern === pattern);
  const shows = (one: Observed): boolean => sightingsIn(one).length > 0;
  const allFailed = trials.filter(({ trial }) => trial.status === "failed");
  const failed = allFailed.filter((one) => !circumstances.excuseFor(one));
  const own = failed.filter(shows);
  const [excuse, ...excuses] = allFailed.filter(shows).flatMap((one) => circumstances.excuseFor(one) ?? []);
  if (own.length === 0) {
    if (excuse) return attributeExcuses([excuse, ...excuses]);
    return { blame: "undecided", component: null, step: null, evidence: ["no failed trial shows it"] };
  }

  const passed = trials.filter(({ trial }) => trial.status === "passed");
  const chance = chanceOfContrast(own.length, failed.length, passed.filter(shows).length, passed.length);
  const proven = own.flatMap(sightingsIn).find(({ component }) => component !== undefined);
  const avoidable = own.filter((one) => circumstances.isAvoidable(one, pattern)).length;
  const solvable = own.filter(({ trial }) => circumstances.isSolvable(trial)).length;
  const { occurrence } = proven ?? (own.flatMap(sightingsIn)[0] as Sighting);
  const blamed = proven !== undefined || chance <= CONTRAST_LEVEL || (avoidable > 1 && avoidable * 2 > own.length);
  const evidence = [
    occurrence.evidence,
    `in ${own.length} of ${failed.length} failed trials and ${passed.filter(shows).length} of ${passed.length} passed` +
      ` (chance ${shortNumber(chance)})`,
    avoidable > 0 && `another harness passes the task without it in ${avoidable} of those cases`,
    solvable > 0 && `the reference solution passes in ${solvable} of those cases`,
    excuse !== undefined && `not counted: ${plural(excuses.length + 1, "failure")} with a cause outside the harness`,
  ].filter((line) => line !== false);
  return {
    blame: blamed ? "harness" : "undecided",
    component: proven?.component ?? suspect,
    step: occurrence,
    evidence,
  };
}
