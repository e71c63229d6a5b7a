// The figures in docs/gate.md: npm run study:gate -- [OUTCOMES.csv [WORSE BETTER]]

import { pickByName, readOutcomeTable } from "../../src/gate/outcome-table.ts";
import { planGate } from "../../src/gate/plan.ts";
import { sum } from "../../src/gate/sign-flip.ts";
import { points } from "../../src/gate/words.ts";
import { table } from "../../src/ui/output.ts";
import {
  againstItself,
  nullSearch,
  powerAtPlannedGain,
  powerOnSubsets,
  rewardsOf,
  seeded,
  stagesAgainstOne,
} from "./simulate.ts";

const DRAWS = 10_000;
const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
const show = (title: string, header: string[], rows: (string | number)[][]): void =>
  console.log(`${title}\n${table(header, rows)}\n`);

show(
  `Searches in which no candidate is better, ${DRAWS} for each row`,
  ["held-out tasks", "trials", "looks", "gate promotes", "higher mean promotes"],
  [
    { tasks: 20, trials: 2, looks: 1 },
    { tasks: 80, trials: 5, looks: 1 },
    { tasks: 80, trials: 5, looks: 5 },
    { tasks: 200, trials: 1, looks: 3 },
  ].map((plan) => {
    const random = seeded(1);
    const searches = Array.from({ length: DRAWS }, () => nullSearch(random, plan));
    const share = (rule: "gate" | "higherMean"): string => percent(searches.filter((one) => one[rule]).length / DRAWS);
    return [plan.tasks, plan.trials, plan.looks, share("gate"), share("higherMean")];
  }),
);

show(
  "The gate in stages, and one test of all the tasks",
  ["held-out tasks", "trials", "real gain, points", "stages promote", "one test promotes", "tasks used"],
  [
    [40, 2, 0.15],
    [80, 1, 0.12],
    [200, 1, 0.08],
  ].flatMap(([tasks = 0, trials = 0, gain = 0]) =>
    [0, gain, 2 * gain].map((real) => {
      const { promoted, atOnce, used } = stagesAgainstOne(seeded(4), tasks, trials, real, DRAWS);
      return [tasks, trials, points(real), percent(promoted), percent(atOnce), percent(used)];
    }),
  ),
);

show(
  "The plan's smallest detectable gain with 2 trials, and how often a gain of that size is promoted",
  ["held-out tasks", "points", "promoted"],
  [5, 10, 20, 40, 80, 160].map((tasks) => [
    tasks,
    points(planGate({ tasks, trials: 2 }).detectable_gain),
    percent(powerAtPlannedGain(seeded(2), tasks, 2, DRAWS)),
  ]),
);

const [path, worse, better] = process.argv.slice(2);
if (path) {
  const sides = readOutcomeTable(path);
  const counts = sides.map(againstItself);
  const total = (key: "splits" | "gate" | "higherMean"): number => sum(counts.map((count) => count[key]));
  show(
    "Each harness against itself, two of its five trials against two others",
    ["splits", "gate promotes", "higher mean promotes"],
    [[total("splits"), total("gate"), total("higherMean")]],
  );
  const variances = sides.flatMap(rewardsOf).map((trials) => {
    const mean = sum(trials) / trials.length;
    return sum(trials.map((reward) => (reward - mean) ** 2)) / (trials.length - 1);
  });
  console.log(`Mean variance between a task's trials: ${(sum(variances) / variances.length).toFixed(3)}\n`);
  if (worse && better) {
    const [a, b] = [pickByName(sides, worse, path), pickByName(sides, better, path)];
    show(
      `${b.name} over ${a.name}, on random subsets of the tasks`,
      ["tasks", "promoted"],
      [6, 20, 40].map((tasks) => [tasks, percent(powerOnSubsets(seeded(3), a, b, tasks, DRAWS))]),
    );
  }
}
