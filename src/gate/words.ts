import { formatScore } from "../benchmark/score.ts";

export const plural = (count: number, noun: string, nouns = `${noun}s`): string =>
  `${count.toLocaleString("en-US")} ${count === 1 ? noun : nouns}`;

/** For p-values and levels. */
export const shortNumber = (value: number): string => String(Number(value.toPrecision(2)));

/** A share as percentage points, without the word. */
export const points = (share: number): string => String(Number((share * 100).toFixed(2)));

export const signedPoints = (share: number): string => `${Number(points(share)) > 0 ? "+" : ""}${points(share)}`;
/** How a score and a difference of scores are written: as percentages and points, or in the score's own units. */
export interface Units {
  level(score: number): string;
  /** Without the unit's name. */
  change(difference: number): string;
  name: string;
}

export const unitsFor = (passOrFail: boolean): Units =>
  passOrFail
    ? { level: (score) => `${points(score)}%`, change: signedPoints, name: " points" }
    : {
        level: formatScore,
        change: (difference) => `${difference > 0 ? "+" : ""}${formatScore(difference)}`,
        name: "",
      };
