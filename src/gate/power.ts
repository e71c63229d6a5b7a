import { sum, TIE } from "./sign-flip.ts";

/** A test is called big enough when it finds a real gain four times in five. */
const POWER = 0.8;

/** The variance of a task's reward between trials that a plan assumes. See docs/gate.md for its source. */
const ASSUMED_TRIAL_VARIANCE = 0.06;

/** The z above which this share of a normal distribution lies, to 0.0005 (Abramowitz and Stegun 26.2.23). */
export function zAbove(share: number): number {
  const t = Math.sqrt(-2 * Math.log(share));
  return t - (2.515517 + 0.802853 * t + 0.010328 * t ** 2) / (1 + 1.432788 * t + 0.189269 * t ** 2 + 0.001308 * t ** 3);
}

/** Winning every one of n tasks gives p = 2^-n, and nothing gives less. */
export const fewestTasks = (alpha: number): number => Math.ceil(-Math.log2(alpha));

function chanceOfAtLeast(wins: number, tasks: number, share: number): number {
  let [fewer, ways] = [0, 1];
  for (let won = 0; won < wins; won++) {
    fewer += ways * share ** won * (1 - share) ** (tasks - won);
    ways *= (tasks - won) / (won + 1);
  }
  return 1 - fewer;
}

/** The normal approximation of the test, whose critical value comes from the differences' mean square. */
function tasksForPower(mean: number, meanSquare: number, alpha: number): number {
  const spread = Math.sqrt(Math.max(0, meanSquare - mean ** 2));
  return ((zAbove(alpha) * Math.sqrt(meanSquare) + zAbove(1 - POWER) * spread) / mean) ** 2;
}

/** How many tasks would decide, if the observed differences are typical. Null if their mean is zero. */
export function tasksToDecide(differences: readonly number[], alpha: number): number | null {
  const tasks = differences.length;
  const mean = sum(differences) / tasks;
  if (Math.abs(mean) < TIE) return null;
  const meanSquare = sum(differences.map((difference) => difference ** 2)) / tasks;
  const untied = differences.filter((difference) => Math.abs(difference) > TIE).length / tasks;
  let needed = Math.max(tasks + 1, fewestTasks(alpha), Math.ceil(tasksForPower(mean, meanSquare, alpha)));
  while (chanceOfAtLeast(fewestTasks(alpha), needed, untied) < POWER) needed++;
  return needed;
}

/** To the next point, for a gain that turns whole tasks from failing to passing while the others stay noisy. */
export function detectableGain(tasks: number, trials: number, alpha: number): number {
  for (let points = 1; points < 100; points++) {
    const gain = points / 100;
    const meanSquare = gain + ((1 - gain) * 2 * ASSUMED_TRIAL_VARIANCE) / trials;
    const enoughWins = chanceOfAtLeast(fewestTasks(alpha), tasks, gain) >= POWER;
    if (enoughWins && tasksForPower(gain, meanSquare, alpha) <= tasks) return gain;
  }
  return 1;
}
