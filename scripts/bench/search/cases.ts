// The figures of docs/racing.md.
import { byPromise, type Entrant, nextInFinal, nextMove } from "../../../src/benchmark/racing.ts";
import { mean } from "../../../src/benchmark/score.ts";
import { readOutcomeTable } from "../../../src/gate/outcome-table.ts";
import { stagesFor } from "../../../src/gate/stages.ts";
import { look, rewardsOf, seeded } from "../../gate-study/simulate.ts";
import { startGepa } from "./gepa.ts";
import { add, scoreOf, search } from "./ours.ts";
import { NO_GAIN, type Skills, WORLDS, World } from "./worlds.ts";

const SEEDS = 40;
const BUDGETS = [1_000, 2_000];
/** How many of the 100 tasks GEPA validates on. It trains on the rest. */
const SPLITS = [10, 20, 30, 50];
const RACES = 1_000;
const NULL_SEARCHES = 1_000;

type Figures = Record<string, number>;

const standardError = (values: number[]): number => {
  const centre = mean(values);
  return Math.sqrt(mean(values.map((value) => (value - centre) ** 2)) / (values.length - 1));
};

/** The winner's gain in points, for each way to search and each budget. */
export async function gains(name: keyof typeof WORLDS, peers: string): Promise<Figures> {
  async function of(run: (world: World, seed: number) => Skills | Promise<Skills>): Promise<number[]> {
    const all: number[] = [];
    for (let seed = 0; seed < SEEDS; seed++) {
      const world = new World(WORLDS[name], seed);
      all.push(world.gain(await run(world, seed)));
    }
    return all;
  }

  const gepa = startGepa(peers);
  const figures: Figures = {};
  for (const budget of BUDGETS) {
    const bySplit: number[][] = [];
    for (const split of SPLITS) bySplit.push(await of((world, seed) => gepa.search(world, budget, split, seed)));
    const best = bySplit.toSorted((a, b) => mean(b) - mean(a))[0] as number[];
    const ways = {
      racing: await of((world) => search(world, budget, true)),
      noRacing: await of((world) => search(world, budget, false)),
      gepa: best,
    };
    for (const [way, values] of Object.entries(ways)) {
      Object.assign(figures, { [`${way}${budget}`]: mean(values), [`${way}${budget}Error`]: standardError(values) });
    }
    figures[`gepa${budget}Split`] = SPLITS[bySplit.indexOf(best)] as number;
  }
  gepa.close();
  return figures;
}

/** Whole searches in which no proposal changes anything. The winner meets the gate on 100 held-out tasks. */
export function noGain(): Figures {
  const looks = Array.from({ length: NULL_SEARCHES }, (_, seed) => {
    const world = new World(NO_GAIN, seed);
    const winner = search(world, 400, true);
    if (winner === world.start) return undefined;
    const differences = Array.from(
      { length: 100 },
      (_, at) => world.heldOut(winner, at) - world.heldOut(world.start, at),
    );
    return look(differences, 0.05, stagesFor(differences.length));
  }).filter((taken) => taken !== undefined);
  return {
    reachTheGate: looks.length / NULL_SEARCHES,
    promoted: looks.filter(({ promoted }) => promoted).length / NULL_SEARCHES,
    heldOutUsed: mean(looks.map(({ used }) => used)),
  };
}

/** Races the agents of a table of real outcomes. A trial is one of the agent's recorded trials of that task. */
export function realOutcomes(file: string): Figures {
  const agents = readOutcomeTable(file).map(rewardsOf);
  const ids = (agents[0] as number[][]).map((_, task) => String(task));
  const means = agents.map((rewards) => mean(rewards.map(mean)));
  const best = String(means.indexOf(Math.max(...means)));

  /** `arrive` enters them as a search would, one after another; otherwise all start together in the final. */
  function race(seed: number, arrive?: { thrifty: boolean }): { right: number; trials: number } {
    const random = seeded(seed);
    const order = agents.map((_, at) => ({ at, lot: random() })).sort((a, b) => a.lot - b.lot);
    const entrants: Entrant[] = [];
    function meet(entrant: Entrant, tasks: readonly string[]): void {
      for (const id of tasks) {
        const trials = agents[Number(entrant.name)]?.[Number(id)] as number[];
        add(entrant, id, trials[Math.floor(random() * trials.length)] as number);
      }
    }
    for (const { at } of order) {
      const parent = (arrive && byPromise(entrants)[0]?.name) ?? null;
      const own: Entrant = { name: String(at), parent, tasks: [], crash_score: 0 };
      const terms = { entrants, name: own.name, parent, thrifty: parent !== null && arrive?.thrifty === true };
      while (arrive) {
        const move = nextMove(terms, own, ids);
        if ("end" in move) break;
        meet(own, move.tasks);
      }
      entrants.push(own);
    }
    for (let move = nextInFinal(entrants, ids, Infinity); move; move = nextInFinal(entrants, ids, Infinity)) {
      meet(entrants.find(({ name }) => name === move.name) as Entrant, move.tasks);
    }
    const [winner] = entrants
      .filter(({ tasks }) => tasks.length === ids.length)
      .sort((a, b) => scoreOf(b) - scoreOf(a));
    return { right: Number(winner?.name === best), trials: entrants.flatMap(({ tasks }) => tasks).length };
  }

  const figures: Figures = { recordedTrials: agents.flat(2).length };
  for (const [way, arrive] of Object.entries({
    together: undefined,
    inTurn: { thrifty: false },
    thrifty: { thrifty: true },
  })) {
    const races = Array.from({ length: RACES }, (_, seed) => race(seed, arrive));
    figures[`${way}Right`] = mean(races.map(({ right }) => right));
    figures[`${way}Trials`] = mean(races.map(({ trials }) => trials));
  }
  return figures;
}
