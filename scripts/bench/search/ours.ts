// A search as `loop --max-trials` runs it: the shipped scheduler, with results in memory and not in a database.
import { byPromise, type Entrant, nextInFinal, nextMove, roomToRace } from "../../../src/benchmark/racing.ts";
import { mean } from "../../../src/benchmark/score.ts";
import { PROPOSAL_COST, SHOWN, type Skills, type World } from "./worlds.ts";

type Harness = Entrant & { skills: Skills };

export function add(entrant: Entrant, id: string, score: number): void {
  entrant.tasks.push({ id, score, passed: Number(score >= 1), failed: Number(score < 1), unscored: 0 });
  entrant.crash_score = Math.min(entrant.crash_score, score);
}

function meet(world: World, harness: Harness, ids: readonly string[]): void {
  for (const id of ids) add(harness, id, world.trial(harness.skills, Number(id)));
}

/** Some of its lowest-scoring trials. */
function failuresOf(world: World, { tasks }: Harness): { task: number; score: number }[] {
  const shuffled = tasks.map(({ id, score }) => ({ task: Number(id), score: score as number, lot: world.random() }));
  return shuffled.sort((a, b) => a.score - b.score || a.lot - b.lot).slice(0, SHOWN);
}

export const scoreOf = ({ tasks }: Entrant): number => mean(tasks.map(({ score }) => score as number));

/** Gives the winner: the best of those that met every task. */
export function search(world: World, budget: number, racing: boolean): Skills {
  const ids = Array.from({ length: world.size }, (_, task) => String(task));
  const entrants: Harness[] = [{ name: "baseline", parent: null, skills: world.start, tasks: [], crash_score: 0 }];
  const whole = (): Harness[] =>
    entrants.filter(({ tasks }) => tasks.length === ids.length).sort((a, b) => scoreOf(b) - scoreOf(a));
  const leaders = (): Harness[] => (racing ? byPromise(entrants) : whole());
  meet(world, entrants[0] as Harness, ids);

  for (;;) {
    const parent = leaders()[0] as Harness;
    const needed = racing ? roomToRace(ids.length, parent.tasks.length) : ids.length;
    if (world.spent + PROPOSAL_COST + 1 + needed > budget) break;
    const skills = world.propose(parent.skills, failuresOf(world, parent));
    // The smoke trial, which is paid for and not scored.
    world.trial(skills, 0);
    const candidate: Harness = { name: `c${entrants.length}`, parent: parent.name, skills, tasks: [], crash_score: 0 };
    const race = { entrants, name: candidate.name, parent: parent.name, thrifty: true };
    if (!racing) meet(world, candidate, ids);
    for (let move = nextMove(race, candidate, ids); "tasks" in move; move = nextMove(race, candidate, ids)) {
      meet(world, candidate, move.tasks);
    }
    entrants.push(candidate);
  }

  for (;;) {
    const move = nextInFinal(entrants, ids, budget - world.spent);
    if (!move) return (whole()[0] as Harness).skills;
    meet(world, entrants.find(({ name }) => name === move.name) as Harness, move.tasks);
  }
}
