// Racing decides which tasks a candidate meets next, and when it has met enough. It only ranks: the gate alone
// promotes. Everything here is a function of the results so far, so a resumed search decides as the first one did.
// The constants were chosen in the worlds of `npm run bench`, on other seeds than it reports.
import { draw, lotOf } from "../tasks/draw.ts";
import { chanceBelow, type Entrant, type Estimate, type Ratings, rate } from "./rating.ts";
import { mean, onEqualTerms } from "./score.ts";

export type { Entrant };

/** With fewer tasks there is little to save, and every candidate meets them all. */
export const FEWEST_TASKS_TO_RACE = 20;
export const FEWEST_TASKS_A_MOVE = 8;

/** Of all the tasks: those of the first move, and the most that a thrifty race uses. */
const SHARE = { first: 0.08, thrifty: 0.3 };
/** Each later move adds this share of the tasks met so far. */
const GROWTH = 0.5;
/** One task in so many is drawn from those that seem to tell nothing. */
const EXPLORE_EVERY = 6;
/** Of being ahead. A race ends when it passes one of the first three, and the last earns a place in the final. */
const CHANCE = { hopeless: 0.03, behind: 0.4, ahead: 0.65, challenging: 0.1 };
/** In standard deviations. A doubt counts against a harness, or the luckiest of many short races would lead. */
const CAUTION = 0.25;

export interface Race {
  /** The harnesses that have been scored, wholly or in part. */
  entrants: Entrant[];
  name: string;
  parent: string | null;
  /**
   * What a trial saves buys more proposals. A candidate then stops as soon as it is unlikely to take the lead, and
   * also once it has.
   */
  thrifty: boolean;
}

/** More tasks to meet, or why the candidate meets no more. */
export type Move = { tasks: string[] } | { end: "whole" | "ahead" | "stopped" };

const merit = ({ mean, variance }: Estimate): number => mean - CAUTION * Math.sqrt(variance);

function byMerit<Of extends Entrant>(entrants: readonly Of[], { skills }: Ratings): Of[] {
  const of = ({ name }: Entrant): number => merit(skills.get(name) as Estimate);
  return entrants.toSorted((a, b) => of(b) - of(a));
}

/** The most promising first. */
export const byPromise = <Of extends Entrant>(entrants: readonly Of[]): Of[] => byMerit(entrants, rate(entrants));

/** The most tasks that a candidate meets in a thrifty race. */
export const thriftyTasks = (all: number): number => Math.max(FEWEST_TASKS_A_MOVE, Math.ceil(SHARE.thrifty * all));

/** In tasks: enough for one more thrifty race, and then to score whichever harness leads on all of them. */
export const roomToRace = (all: number, metByLeader: number): number =>
  Math.max(all, thriftyTasks(all) + all - metByLeader);

function chanceAhead({ skills }: Ratings, name: string, rival: string): number {
  const [one, other] = [skills.get(name) as Estimate, skills.get(rival) as Estimate];
  return chanceBelow((one.mean - other.mean) / Math.sqrt(one.variance + other.variance));
}

/** The mean difference on the tasks that both have met. */
function lead(one: Entrant, other: Entrant): number {
  const [own, theirs] = onEqualTerms([one, other]) as [Map<string, number>, Map<string, number>];
  return mean([...own].flatMap(([id, score]) => (theirs.has(id) ? score - (theirs.get(id) as number) : [])));
}

/** The most telling tasks, and a share of the others, where a breakthrough or a regression would show. */
function choose(ratings: Ratings, name: string, left: readonly string[], count: number): string[] {
  // Lots break ties, or equally telling rows would come in the order of a file that is sorted by label.
  const telling = left
    .map((id) => ({ id, worth: ratings.information(name, id), lot: lotOf(id, name) }))
    .sort((a, b) => b.worth - a.worth || a.lot - b.lot);
  const kept = count - Math.floor(count / EXPLORE_EVERY);
  const others = draw(telling.slice(kept), count - kept, `${name} ${left.length}`);
  return [...telling.slice(0, kept), ...others].map(({ id }) => id);
}

function unmet({ tasks: own }: Pick<Entrant, "tasks">, tasks: readonly string[]): string[] {
  const met = new Set(own.map(({ id }) => id));
  return tasks.filter((id) => !met.has(id));
}

const moveSize = (all: number, met: number): number =>
  Math.ceil(Math.max(FEWEST_TASKS_A_MOVE, SHARE.first * all, GROWTH * met));

/** `own` is what the candidate has scored so far, and `tasks` are the ids of all search tasks. */
export function nextMove(race: Race, own: Pick<Entrant, "tasks" | "crash_score">, tasks: readonly string[]): Move {
  const { entrants, name, parent, thrifty } = race;
  const [met, left] = [own.tasks.length, unmet(own, tasks)];
  const ofParent = entrants.find((entrant) => entrant.name === parent);
  if (left.length === 0) return { end: "whole" };
  if (!thrifty && !ofParent) return { tasks: left };

  // An outage is no reason to stop a candidate.
  const candidate = { ...own, name, parent, tasks: own.tasks.filter(({ score }) => score !== null) };
  const ratings = rate([...entrants, candidate]);
  const room = (thrifty ? thriftyTasks(tasks.length) : tasks.length) - met;
  if (met > 0 && thrifty) {
    const chance = chanceAhead(ratings, name, (byMerit(entrants, ratings)[0] as Entrant).name);
    if (chance < CHANCE.behind || chance > CHANCE.ahead || room <= 0)
      return { end: chance > 0.5 ? "ahead" : "stopped" };
  } else if (met > 0 && ofParent) {
    const isHopeless = chanceAhead(ratings, name, ofParent.name) < CHANCE.hopeless && lead(candidate, ofParent) < 0;
    if (isHopeless) return { end: "stopped" };
  }
  return { tasks: choose(ratings, name, left, Math.min(moveSize(tasks.length, met), room)) };
}

/**
 * The final, once no more candidates will come: the leader and its strongest challenger take turns, until the leader
 * has met every task and nobody is likely to be better. `room` is how many tasks may still be run, and always leaves
 * enough for some harness to end with a whole score.
 */
export function nextInFinal(
  entrants: readonly Entrant[],
  tasks: readonly string[],
  room: number,
): { name: string; tasks: string[] } | undefined {
  const lacks = (entrant: Entrant): number => tasks.length - entrant.tasks.length;
  if (entrants.every((entrant) => lacks(entrant) === 0)) return undefined;
  const ratings = rate(entrants);
  const [leader, ...rivals] = byMerit(entrants, ratings).filter((entrant) => lacks(entrant) <= room);
  if (!leader) return undefined;
  const chanceOf = ({ name }: Entrant): number => chanceAhead(ratings, name, leader.name);
  const [challenger] = rivals
    .filter((rival) => lacks(rival) > 0 && chanceOf(rival) > CHANCE.challenging)
    .sort((a, b) => chanceOf(b) - chanceOf(a));
  const sizeFor = (entrant: Entrant): number => Math.min(moveSize(tasks.length, entrant.tasks.length), lacks(entrant));
  const challenges = challenger && lacks(challenger) > lacks(leader) && sizeFor(challenger) + lacks(leader) <= room;
  const next = challenges ? challenger : leader;
  if (lacks(next) === 0) return undefined;
  return { name: next.name, tasks: choose(ratings, next.name, unmet(next, tasks), sizeFor(next)) };
}
