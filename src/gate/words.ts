export const plural = (count: number, noun: string, nouns = `${noun}s`): string =>
  `${count.toLocaleString("en-US")} ${count === 1 ? noun : nouns}`;

/** For p-values and levels. */
export const shortNumber = (value: number): string => String(Number(value.toPrecision(2)));

/** A share as percentage points, without the word. */
export const points = (share: number): string => String(Number((share * 100).toFixed(2)));

export const signedPoints = (share: number): string => `${Number(points(share)) > 0 ? "+" : ""}${points(share)}`;
