import { InputError } from "../base/errors.ts";
import { crashScore, mean, tidy } from "../benchmark/score.ts";
import { fewestTasks, tasksToDecide, zAbove } from "./power.ts";
import { signFlip, signFlipInterval, sum, TIE } from "./sign-flip.ts";
import { plural, points, shortNumber, unitsFor } from "./words.ts";

export interface Outcome {
  task: string;
  /** Null if the trial is unscored. */
  reward: number | null;
  /** `reward >= 1` by default. */
  passed?: boolean;
  crashed?: boolean;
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
  /** The mean over the compared tasks of each task's mean score. */
  score: number;
  /** The share of those trials that passed. */
  accuracy: number;
  trials: number;
  unscored: number;
  /** Null unless every scored trial has a count. */
  tokens_per_trial: number | null;
}

/** Is B better than A? Stored in runs and printed by `--json` as it is: hence the snake_case keys. */
export interface Verdict {
  verdict: "promote" | "reject" | "inconclusive";
  /** Whether every score is 0 or 1, so that differences read as percentage points. */
  pass_or_fail: boolean;
  /** B − A, in the score's own units. */
  difference: number;
  /** At confidence 1 − 2·alpha, so that it leaves out zero when the verdict is decided. Null if it is unbounded. */
  interval: [number, number] | null;
  /** One-sided, for "B is better". */
  p_value: number;
  /** The same for "B is worse". */
  p_value_worse: number;
  exact: boolean;
  alpha: number;
  /** What the p-values were held to: alpha, or the share of it that a stage of the gate has. */
  level: number;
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

/** Format version 1 knew only scores from 0 to 1, and gates of one stage. */
export function upgradeVerdict<Stored extends Verdict>(stored: Stored): Stored {
  if (stored.level !== undefined) return stored;
  const side = (summary: SideSummary): SideSummary => ({ ...summary, score: summary.accuracy });
  return { ...stored, pass_or_fail: true, level: stored.alpha, a: side(stored.a), b: side(stored.b) };
}

/** Differences that cancel must come out as zero. */
const rounded = (difference: number): number => Number(difference.toFixed(12));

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

function pairUp(a: readonly Outcome[], b: readonly Outcome[]): { pairs: Pair[]; leftOut: string[] } {
  const [ofA, ofB] = [rewardsByTask(a), rewardsByTask(b)];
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
    score: tidy(mean(pairs.map((pair) => mean(pair[side])))),
    accuracy: tidy(mean(scored.map(({ reward, passed = (reward as number) >= 1 }) => Number(passed))) || 0),
    trials: scored.length,
    unscored: outcomes.filter(({ reward }) => reward === null).length,
    tokens_per_trial: tokens.length === scored.length && scored.length > 0 ? Math.round(mean(tokens)) : null,
  };
}

export function decide(pHigher: number, pLower: number, alpha: number): Verdict["verdict"] {
  if (pHigher <= alpha) return "promote";
  return pLower <= alpha ? "reject" : "inconclusive";
}

function inWords(found: Omit<Verdict, "summary" | "notes">): string {
  const { a, b, tasks, alpha, difference } = found;
  const p = shortNumber(difference < 0 ? found.p_value_worse : found.p_value);
  const units = unitsFor(found.pass_or_fail);
  const evidence = `${units.change(difference)}${units.name} on ${plural(tasks, "task")}, p = ${p}`;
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

function notesOn(found: Omit<Verdict, "summary" | "notes">, pairs: readonly Pair[], strict: boolean): string[] {
  const uneven = pairs.filter(({ a, b }) => a.length !== b.length).length;
  const unscored = found.a.unscored + (strict ? 0 : found.b.unscored);
  const fewest = fewestTasks(found.alpha);
  return [
    found.fixture && "Fixture: the model or the benchmark was scripted, so this measures no real model.",
    found.tasks < fewest && `Fewer than ${fewest} tasks can never decide at alpha ${shortNumber(found.alpha)}.`,
    found.interval !== null &&
      found.interval[0] === found.interval[1] &&
      "The differences are too alike to size an interval: do not read it as certain.",
    unscored > 0 && `Left out: ${plural(unscored, "unscored trial")}.`,
    strict &&
      found.b.unscored > 0 &&
      `Counted as the lowest score: ${plural(found.b.unscored, "unscored trial")} of ${found.b.name}.`,
    found.left_out.length > 0 &&
      `Left out: ${plural(found.left_out.length, "task")} not scored on both sides, such as ${found.left_out[0]}.`,
    uneven > 0 && `The sides' trial counts differ on ${plural(uneven, "task")}, so the p-value is approximate.`,
  ].filter((note) => note !== false);
}

interface Options {
  /** The trials of A that give the noise floor, where there are more than the test uses. */
  repeats?: readonly Outcome[];
  /** The part of alpha that this test may use, as one stage of several. */
  alphaShare?: number;
  /** B's unscored trials count as crashes, so that it cannot gain by breaking its evaluator where it would fail. */
  strict?: boolean;
}

/** A power of ten that brings scores near 1, where the test's tolerance for ties is right. */
function scaleOf(outcomes: readonly Outcome[]): number {
  const largest = outcomes.reduce((most, { reward }) => Math.max(most, Math.abs(reward ?? 0)), 0);
  return largest === 0 || (largest >= 0.01 && largest <= 1e4) ? 1 : 10 ** Math.floor(Math.log10(largest));
}

/** A sampled end may stray across zero where the exact test is close. */
function agreeingWith(verdict: Verdict["verdict"], [low, high]: [number, number]): [number, number] {
  return [
    tidy(verdict === "promote" ? Math.max(low, 0) : Math.min(low, 0)),
    tidy(verdict === "reject" ? Math.min(high, 0) : Math.max(high, 0)),
  ];
}

export function compareSides(a: Side, b: Side, alpha: number, options: Options = {}): Verdict {
  const { repeats = a.outcomes, alphaShare = 1, strict = false } = options;
  const all = [...a.outcomes, ...b.outcomes];
  const lowest = crashScore(all);
  const counted = (outcomes: readonly Outcome[], unscoredToo = false): Outcome[] =>
    outcomes.map((one) => (one.crashed || (unscoredToo && one.reward === null) ? { ...one, reward: lowest } : one));
  const { pairs, leftOut } = pairUp(counted(a.outcomes), counted(b.outcomes, strict));
  if (pairs.length === 0) {
    throw new InputError("no_shared_tasks", `${a.name} and ${b.name} have no task that is scored for both.`);
  }
  const [scale, level] = [scaleOf(all), tidy(alpha * alphaShare)];
  const differences = pairs.map((pair) => (mean(pair.b) - mean(pair.a)) / scale);
  const { pHigher, pLower, exact } = signFlip(differences);
  const verdict = decide(pHigher, pLower, level);
  const passOrFail = all.every(({ reward }) => reward === null || reward === 0 || reward === 1);
  const [low, high] = signFlipInterval(differences, level) ?? (passOrFail ? [-1, 1] : []);
  const wins = differences.filter((difference) => difference > TIE).length;
  const losses = differences.filter((difference) => difference < -TIE).length;
  const found = {
    verdict,
    pass_or_fail: passOrFail,
    difference: tidy(rounded(mean(differences)) * scale),
    interval:
      low === undefined || high === undefined
        ? null
        : agreeingWith(verdict, [rounded(low) * scale, rounded(high) * scale]),
    p_value: pHigher,
    p_value_worse: pLower,
    exact,
    alpha,
    level,
    tasks: pairs.length,
    noise_floor: noiseFloor(pairs, counted(repeats), alpha),
    wins,
    losses,
    ties: pairs.length - wins - losses,
    tasks_needed: verdict === "inconclusive" ? tasksToDecide(differences, alpha) : null,
    a: summarise(a, pairs, "a"),
    b: summarise(b, pairs, "b"),
    per_task: pairs.map((pair, at) => ({
      task: pair.task,
      a: tidy(mean(pair.a)),
      b: tidy(mean(pair.b)),
      difference: tidy(rounded(differences[at] as number) * scale),
    })),
    left_out: leftOut,
    fixture: a.fixture || b.fixture,
  };
  return { ...found, summary: inWords(found), notes: notesOn(found, pairs, strict) };
}
