import { InputError } from "../base/errors.ts";
import { fewestTasks, tasksToDecide, zAbove } from "./power.ts";
import { signFlip, signFlipInterval, sum, TIE } from "./sign-flip.ts";
import { plural, points, shortNumber, signedPoints } from "./words.ts";

export interface Outcome {
  task: string;
  /** From 0 to 1; null if the trial is unscored. */
  reward: number | null;
  tokens: number | null;
}

/** One harness's trials. */
export interface Side {
  name: string;
  outcomes: readonly Outcome[];
  fixture: boolean;
}

export interface SideSummary {
  name: string;
  /** The mean over the compared tasks of each task's mean reward. */
  accuracy: number;
  trials: number;
  unscored: number;
  /** Null unless every scored trial has a count. */
  tokens_per_trial: number | null;
}

/** Is B better than A? Stored in runs and printed by `--json` as it is: hence the snake_case keys. */
export interface Verdict {
  verdict: "promote" | "reject" | "inconclusive";
  /** B − A. */
  difference: number;
  /** At confidence 1 − 2·alpha, so that it leaves out zero when the verdict is decided. */
  interval: [number, number];
  /** One-sided, for "B is better". */
  p_value: number;
  /** The same for "B is worse". */
  p_value_worse: number;
  exact: boolean;
  alpha: number;
  /** How many have a scored trial on both sides. */
  tasks: number;
  /** The gain that A shows over itself with chance alpha in a test of this size. Null without repeated trials. */
  noise_floor: number | null;
  wins: number;
  losses: number;
  ties: number;
  /** For an inconclusive verdict, how many tasks would decide a difference like this one. */
  tasks_needed: number | null;
  a: SideSummary;
  b: SideSummary;
  per_task: { task: string; a: number; b: number; difference: number }[];
  /** Tasks that lack a scored trial on one side. */
  left_out: string[];
  fixture: boolean;
  /** The verdict in plain words. */
  summary: string;
  /** What limits its meaning. */
  notes: string[];
}

const mean = (values: readonly number[]): number => sum(values) / values.length;

/** Drops the dust of floating point, and the sign of a zero. */
const tidy = (value: number): number => Number(value.toFixed(12)) + 0;

function rewardsByTask(outcomes: readonly Outcome[]): Map<string, number[]> {
  const byTask = new Map<string, number[]>();
  for (const { task, reward } of outcomes) {
    const rewards = byTask.get(task) ?? [];
    if (reward !== null) rewards.push(reward);
    byTask.set(task, rewards);
  }
  return byTask;
}

interface Pair {
  task: string;
  a: number[];
  b: number[];
}

function pairUp(a: Side, b: Side): { pairs: Pair[]; leftOut: string[] } {
  const [ofA, ofB] = [rewardsByTask(a.outcomes), rewardsByTask(b.outcomes)];
  const tasks = [...new Set([...ofA.keys(), ...ofB.keys()])].sort();
  const all = tasks.map((task) => ({ task, a: ofA.get(task) ?? [], b: ofB.get(task) ?? [] }));
  const isPaired = (pair: Pair): boolean => pair.a.length > 0 && pair.b.length > 0;
  return { pairs: all.filter(isPaired), leftOut: all.filter((pair) => !isPaired(pair)).map(({ task }) => task) };
}

/** A task's sample variance is half the mean squared difference over every pair of its trials: A against A. */
function noiseFloor(pairs: readonly Pair[], repeats: readonly Outcome[], alpha: number): number | null {
  const repeated = rewardsByTask(repeats);
  const variances = pairs.flatMap(({ task, a, b }) => {
    const rewards = repeated.get(task) ?? [];
    if (rewards.length < 2) return [];
    const centre = mean(rewards);
    const variance = sum(rewards.map((reward) => (reward - centre) ** 2)) / (rewards.length - 1);
    return [variance * (1 / a.length + 1 / b.length)];
  });
  return variances.length > 0 ? tidy(zAbove(alpha) * Math.sqrt(mean(variances) / pairs.length)) : null;
}

function summarise({ name, outcomes }: Side, pairs: readonly Pair[], side: "a" | "b"): SideSummary {
  const compared = new Set(pairs.map(({ task }) => task));
  const scored = outcomes.filter(({ task, reward }) => reward !== null && compared.has(task));
  const tokens = scored.flatMap((outcome) => outcome.tokens ?? []);
  return {
    name,
    accuracy: tidy(mean(pairs.map((pair) => mean(pair[side])))),
    trials: scored.length,
    unscored: outcomes.filter(({ reward }) => reward === null).length,
    tokens_per_trial: tokens.length === scored.length ? Math.round(mean(tokens)) : null,
  };
}

export function decide(pHigher: number, pLower: number, alpha: number): Verdict["verdict"] {
  if (pHigher <= alpha) return "promote";
  return pLower <= alpha ? "reject" : "inconclusive";
}

function inWords(found: Omit<Verdict, "summary" | "notes">): string {
  const { a, b, tasks, alpha, difference } = found;
  const p = shortNumber(difference < 0 ? found.p_value_worse : found.p_value);
  const evidence = `${signedPoints(difference)} points on ${plural(tasks, "task")}, p = ${p}`;
  if (found.verdict === "promote") return `${b.name} is better than ${a.name}: ${evidence}.`;
  if (found.verdict === "reject") return `${b.name} is worse than ${a.name}: ${evidence}.`;
  const opening = `${b.name} cannot be told apart from ${a.name}`;
  if (found.ties === tasks) {
    const unseen = points(Number((1 - alpha ** (1 / tasks)).toFixed(2)));
    return `${opening}: they tie on all of ${plural(tasks, "task")}. Up to ${unseen}% of such tasks could still differ.`;
  }
  if (found.tasks_needed === null) return `${opening}: wins and losses cancel on ${plural(tasks, "task")}.`;
  return `${opening}: ${evidence}. If that difference is real, about ${plural(found.tasks_needed, "task")} would show it.`;
}

function notesOn(found: Omit<Verdict, "summary" | "notes">, pairs: readonly Pair[]): string[] {
  const uneven = pairs.filter(({ a, b }) => a.length !== b.length).length;
  const unscored = found.a.unscored + found.b.unscored;
  const fewest = fewestTasks(found.alpha);
  return [
    found.fixture && "Fixture: the model or the benchmark was a stand-in, so this measures no real model.",
    found.tasks < fewest && `Fewer than ${fewest} tasks can never decide at alpha ${shortNumber(found.alpha)}.`,
    found.interval[0] === found.interval[1] &&
      "The differences are too alike to size an interval: do not read it as certain.",
    unscored > 0 && `Left out: ${plural(unscored, "unscored trial")}.`,
    found.left_out.length > 0 &&
      `Left out: ${plural(found.left_out.length, "task")} not scored on both sides, such as ${found.left_out[0]}.`,
    uneven > 0 && `The sides' trial counts differ on ${plural(uneven, "task")}, so the p-value is approximate.`,
  ].filter((note) => note !== false);
}

/** `repeats` are the trials of A that give the noise floor, where there are more than the test uses. */
export function compareSides(a: Side, b: Side, alpha: number, repeats = a.outcomes): Verdict {
  const { pairs, leftOut } = pairUp(a, b);
  if (pairs.length === 0) {
    throw new InputError("no_shared_tasks", `${a.name} and ${b.name} have no task that is scored for both.`);
  }
  const differences = pairs.map((pair) => mean(pair.b) - mean(pair.a));
  const { pHigher, pLower, exact } = signFlip(differences);
  const verdict = decide(pHigher, pLower, alpha);
  const [low, high] = signFlipInterval(differences, alpha);
  const wins = differences.filter((difference) => difference > TIE).length;
  const losses = differences.filter((difference) => difference < -TIE).length;
  const found = {
    verdict,
    difference: tidy(mean(differences)),
    // A sampled end may stray across zero where the exact test is close.
    interval: [
      tidy(verdict === "promote" ? Math.max(low, 0) : Math.min(low, 0)),
      tidy(verdict === "reject" ? Math.min(high, 0) : Math.max(high, 0)),
    ] as [number, number],
    p_value: pHigher,
    p_value_worse: pLower,
    exact,
    alpha,
    tasks: pairs.length,
    noise_floor: noiseFloor(pairs, repeats, alpha),
    wins,
    losses,
    ties: pairs.length - wins - losses,
    tasks_needed: verdict === "inconclusive" ? tasksToDecide(differences, alpha) : null,
    a: summarise(a, pairs, "a"),
    b: summarise(b, pairs, "b"),
    per_task: pairs.map((pair) => ({
      task: pair.task,
      a: tidy(mean(pair.a)),
      b: tidy(mean(pair.b)),
      difference: tidy(mean(pair.b) - mean(pair.a)),
    })),
    left_out: leftOut,
    fixture: a.fixture || b.fixture,
  };
  return { ...found, summary: inWords(found), notes: notesOn(found, pairs) };
}
