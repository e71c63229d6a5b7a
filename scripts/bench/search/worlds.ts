// Simulated worlds in which to compare searches. A harness is a skill for each of five kinds of task, and a proposer
// changes those skills at random. Nothing here is a model or a real task.
import { type Random, seeded } from "../../gate-study/simulate.ts";

const KINDS = 5;
const SEARCH_TASKS = 100;
const FRESH_TASKS = 2_000;

/** A proposal costs as much as this many trials. */
export const PROPOSAL_COST = 5;
/** How many trials of the parent a proposer is shown: GEPA's default. */
export const SHOWN = 3;

export type Skills = number[];

interface WorldTask {
  kind: number;
  difficulty: number;
}

interface Rules {
  /** The mean score at this margin of skill over difficulty. */
  expected(margin: number): number;
  trial(margin: number, random: Random): number;
  /** `failed` are the kinds of the failures that the proposer was shown. */
  propose(parent: Skills, random: Random, failed: number[]): Skills;
}

const normal = (random: Random, mean: number, deviation: number): number =>
  mean + deviation * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());

const logistic = (margin: number): number => 1 / (1 + Math.exp(-margin));

/** One proposal in ten breaks the harness, six do a little harm on average, and three help. */
function effect(random: Random): number {
  const lot = random();
  return lot < 0.1 ? -6 : lot < 0.7 ? normal(random, -0.3, 0.4) : normal(random, 0.5, 0.25);
}

const NOISY: Rules = {
  expected: logistic,
  trial: (margin, random) => Number(random() < logistic(margin)),
  propose(parent, random) {
    const common = effect(random);
    return parent.map((skill) => skill + common + normal(random, 0, 0.2));
  },
};

export const WORLDS = {
  noisy: NOISY,
  numeric: { ...NOISY, trial: (margin, random) => normal(random, logistic(margin), 0.15) },
  "no noise": { ...NOISY, expected: (margin) => Number(margin > 0), trial: (margin) => Number(margin > 0) },
  // A proposal does three times as much to one kind, and costs every other kind a little.
  specialists: {
    ...NOISY,
    propose(parent, random) {
      const [kind, change] = [Math.floor(random() * KINDS), 3 * effect(random)];
      return parent.map((skill, at) => skill + (at === kind ? change : normal(random, -0.1, 0.1)));
    },
  },
  // Each failure that the proposer is shown helps with that kind of task.
  learning: {
    ...NOISY,
    propose: (parent, random, failed) =>
      NOISY.propose(parent, random, failed).map(
        (skill, at) => skill - 0.2 + 0.5 * failed.filter((kind) => kind === at).length,
      ),
  },
} satisfies Record<string, Rules>;

export const NO_GAIN: Rules = { ...NOISY, propose: (parent) => [...parent] };

export class World {
  readonly start: Skills = Array(KINDS).fill(0);
  readonly size = SEARCH_TASKS;
  readonly random: Random;
  /** In trials. */
  spent = 0;
  private readonly tasks: WorldTask[];
  private readonly fresh: WorldTask[];
  /** Apart from the trials' chance, so that every search of one seed is offered the same changes in the same order. */
  private readonly proposals: Random;

  constructor(
    private readonly rules: Rules,
    seed: number,
  ) {
    [this.random, this.proposals] = [seeded(2 * seed + 1), seeded(2 * seed + 2)];
    const make = (_: unknown, at: number): WorldTask => ({ kind: at % KINDS, difficulty: normal(this.random, 0.5, 3) });
    this.tasks = Array.from({ length: SEARCH_TASKS }, make);
    this.fresh = Array.from({ length: FRESH_TASKS }, make);
  }

  trial(skills: Skills, task: number): number {
    this.spent += 1;
    return this.rules.trial(this.margin(skills, this.tasks[task] as WorldTask), this.random);
  }

  heldOut(skills: Skills, task: number): number {
    return this.rules.trial(this.margin(skills, this.fresh[task] as WorldTask), this.random);
  }

  propose(parent: Skills, shown: { task: number; score: number }[]): Skills {
    this.spent += PROPOSAL_COST;
    const failed = shown.filter(({ score }) => score < 0.5).map(({ task }) => task % KINDS);
    return this.rules.propose(parent, this.proposals, failed);
  }

  /** In points, over the starting harness, on tasks that no search has seen. */
  gain(skills: Skills): number {
    const total = (own: Skills): number =>
      this.fresh.reduce((sum, task) => sum + this.rules.expected(this.margin(own, task)), 0);
    return (100 * (total(skills) - total(this.start))) / FRESH_TASKS;
  }

  private margin(skills: Skills, { kind, difficulty }: WorldTask): number {
    return (skills[kind] as number) - difficulty;
  }
}
