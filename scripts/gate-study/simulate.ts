import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";
import { planGate } from "../../src/gate/plan.ts";
import { signFlip, sum } from "../../src/gate/sign-flip.ts";
import { givesUp, oneStage, type Stage, stagesFor } from "../../src/gate/stages.ts";
import { decide, type Side } from "../../src/gate/verdict.ts";

export type Random = () => number;

export function seeded(seed: number): Random {
  const generator = xoroshiro128plus(seed);
  generator.jump();
  return () => (generator.next() >>> 0) / 2 ** 32;
}

const times = <Value>(count: number, make: () => Value): Value[] => Array.from({ length: count }, make);

/** Each task's mean over fresh trials, given its chance of a pass. */
const run = (random: Random, rates: number[], trials: number): number[] =>
  rates.map((rate) => sum(times(trials, () => Number(random() < rate))) / trials);

/** As in real benchmarks, most tasks are nearly always or nearly never solved. */
const taskRates = (random: Random, tasks: number): number[] =>
  times(tasks, () => Math.sin((random() * Math.PI) / 2) ** 2);

/** One look at these differences, in the order given: whether it promotes, and the share of the tasks that it used. */
export function look(differences: number[], alpha: number, stages: Stage[]): { promoted: boolean; used: number } {
  for (const stage of stages) {
    const { pHigher, pLower } = signFlip(differences.slice(0, stage.tasks));
    const verdict = decide(pHigher, pLower, alpha * stage.alpha_share);
    if (verdict === "inconclusive" && !givesUp(stage, pHigher, pLower)) continue;
    return { promoted: verdict === "promote", used: stage.tasks / differences.length };
  }
  return { promoted: false, used: 1 };
}

const differencesOf = (a: number[], b: number[]): number[] => b.map((mean, task) => mean - (a[task] as number));

const promotes = (a: number[], b: number[], alpha: number): boolean =>
  look(differencesOf(a, b), alpha, stagesFor(a.length)).promoted;

/** The gate in stages beside a test of all tasks at once, on the same trials. The gain solves some tasks for good. */
export function stagesAgainstOne(random: Random, tasks: number, trials: number, gain: number, draws: number) {
  const looks = times(draws, () => {
    const rates = taskRates(random, tasks);
    const better = rates.map((rate) => (random() < 2 * gain ? 1 : rate));
    const differences = differencesOf(run(random, rates, trials), run(random, better, trials));
    return { ...look(differences, 0.05, stagesFor(tasks)), atOnce: look(differences, 0.05, oneStage(tasks)).promoted };
  });
  const share = (key: "promoted" | "used" | "atOnce"): number => sum(looks.map((one) => Number(one[key]))) / draws;
  return { promoted: share("promoted"), used: share("used"), atOnce: share("atOnce") };
}

export interface NullSearch {
  tasks: number;
  trials: number;
  looks: number;
}

/**
 * A search in which all harnesses are equal: before each look it scores ten candidates on twenty search tasks and
 * sends the best to the gate. Says whether the gate promoted anything, and whether "the higher mean wins" would have.
 */
export function nullSearch(
  random: Random,
  { tasks, trials, looks }: NullSearch,
): { gate: boolean; higherMean: boolean } {
  const { alpha } = planGate({ tasks, trials, looks });
  const [searchRates, heldOut] = [taskRates(random, 20), taskRates(random, tasks)];
  let best = sum(run(random, searchRates, trials));
  const outcome = { gate: false, higherMean: false };
  for (let look = 0; look < looks; look++) {
    const top = Math.max(...times(10, () => sum(run(random, searchRates, trials))));
    outcome.higherMean ||= top > best;
    best = Math.max(best, top);
    outcome.gate ||= promotes(run(random, heldOut, trials), run(random, heldOut, trials), alpha / looks);
  }
  return outcome;
}

/** Each task's rewards, in the order of the tasks' names. */
export function rewardsOf({ outcomes }: Side): number[][] {
  const tasks = [...new Set(outcomes.map(({ task }) => task))].sort();
  return tasks.map((task) => outcomes.flatMap((outcome) => (outcome.task === task ? (outcome.reward ?? []) : [])));
}

/** Every way to set two of five trials against two others. */
export function againstItself(side: Side): { splits: number; gate: number; higherMean: number } {
  const rewards = rewardsOf(side);
  const pairs = [0, 1, 2, 3, 4].flatMap((one, _, all) => all.slice(one + 1).map((other) => [one, other]));
  const means = (pair: number[]): number[] => rewards.map((trials) => sum(pair.map((at) => trials[at] as number)) / 2);
  const splits = pairs.flatMap((a) =>
    pairs.filter((b) => !b.some((at) => a.includes(at))).map((b) => [means(a), means(b)] as const),
  );
  return {
    splits: splits.length,
    gate: splits.filter(([a, b]) => promotes(a, b, 0.05)).length,
    higherMean: splits.filter(([a, b]) => sum(b) > sum(a)).length,
  };
}

/** The share of random subsets of real tasks on which the gate promotes B. */
export function powerOnSubsets(random: Random, a: Side, b: Side, tasks: number, draws: number): number {
  const [meansA, meansB] = [a, b].map((side) => rewardsOf(side).map((trials) => sum(trials) / trials.length)) as [
    number[],
    number[],
  ];
  const promoted = times(draws, () => {
    const order = meansA.map((_, task) => ({ task, key: random() })).sort((one, other) => one.key - other.key);
    const pick = (means: number[]): number[] => order.slice(0, tasks).map(({ task }) => means[task] as number);
    return Number(promotes(pick(meansA), pick(meansB), 0.05));
  });
  return sum(promoted) / draws;
}

/** The share of gates that promote a gain of the size that the plan calls detectable, under the plan's assumptions. */
export function powerAtPlannedGain(random: Random, tasks: number, trials: number, draws: number): number {
  const { alpha, detectable_gain: gain } = planGate({ tasks, trials });
  const promoted = times(draws, () => {
    // A quarter of the other tasks are coin tosses, which gives about the assumed variance.
    const rates = times(tasks, () => (random() < gain ? [0, 1] : random() < 0.24 ? [0.5, 0.5] : [1, 1]));
    const [a, b] = [0, 1].map((side) =>
      run(
        random,
        rates.map((rate) => rate[side] as number),
        trials,
      ),
    ) as [number[], number[]];
    return Number(promotes(a, b, alpha));
  });
  return sum(promoted) / draws;
}
