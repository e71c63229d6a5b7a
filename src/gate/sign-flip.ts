// Flipping the signs of a subset of differences gives a total at least as high as the observed one exactly when that
// subset sums to zero or less. So the test and its interval are both questions about random subsets.
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";

/** Differences such as 0.6 - 0.4 and 0.2 - 0 must tie. */
export const TIE = 1e-9;

const MAX_DENOMINATOR = 10_000;
const MAX_TABLE_STEPS = 200_000_000;
const MAX_ENUMERATED = 17;
const MAX_DRAWS = 100_000;
const MIN_DRAWS = 10_000;
const MAX_DRAWN_SIGNS = 50_000_000;

interface SignFlip {
  /** The chance of a total this high if each sign were a coin toss. */
  pHigher: number;
  pLower: number;
  exact: boolean;
}

const isWhole = (value: number): boolean => Math.abs(value - Math.round(value)) < TIE;

/** Means of passes and failures are fractions with a small common denominator. */
function asWholeNumbers(values: readonly number[]): number[] | undefined {
  const distinct = [...new Set(values)];
  for (let denominator = 1; denominator <= MAX_DENOMINATOR; denominator++) {
    if (distinct.every((value) => isWhole(value * denominator))) {
      return values.map((value) => Math.round(value * denominator));
    }
  }
  return undefined;
}

export const sum = (values: Iterable<number>): number => {
  let total = 0;
  for (const value of values) total += value;
  return total;
};

/** Counts all 2^n sign patterns at once, by the total size of the differences that come out positive. */
function byCounting(differences: readonly number[]): SignFlip | undefined {
  const whole = asWholeNumbers(differences);
  if (!whole) return undefined;
  const sizes = whole.map(Math.abs).sort((a, b) => a - b);
  if (sum(sizes) * sizes.length > MAX_TABLE_STEPS) return undefined;

  const chances = new Float64Array(sum(sizes) + 1);
  chances[0] = 1;
  let reach = 0;
  for (const size of sizes) {
    reach += size;
    for (let total = reach; total >= 0; total--) {
      chances[total] = ((chances[total] as number) + (total >= size ? (chances[total - size] as number) : 0)) / 2;
    }
  }
  const observed = sum(whole.filter((value) => value > 0));
  return {
    pHigher: Math.min(1, sum(chances.subarray(observed))),
    pLower: Math.min(1, sum(chances.subarray(0, observed + 1))),
    exact: true,
  };
}

/** The means of all non-empty subsets, or of a seeded sample of them, in rising order. */
function subsetMeans(differences: readonly number[]): Float64Array {
  // Sorted, so that the order of a table's rows cannot change a result.
  const values = Float64Array.from(differences).sort();
  const all = values.length <= MAX_ENUMERATED;
  const draws = Math.max(MIN_DRAWS, Math.min(MAX_DRAWS, Math.floor(MAX_DRAWN_SIGNS / values.length)));
  const means = new Float64Array(all ? 2 ** values.length - 1 : draws);
  const random = xoroshiro128plus(values.length);
  for (let found = 0; found < means.length; ) {
    let [total, size, bits] = [0, 0, 0];
    for (let index = 0; index < values.length; index++) {
      if (index % 32 === 0) bits = all ? found + 1 : random.next();
      const chosen = (bits >>> (index % 32)) & 1;
      total += chosen * (values[index] as number);
      size += chosen;
    }
    if (size > 0) means[found++] = total / size;
  }
  return means.sort();
}

export function signFlip(differences: readonly number[]): SignFlip {
  const untied = differences.filter((difference) => Math.abs(difference) > TIE);
  const counted = byCounting(untied);
  if (counted) return counted;
  const means = subsetMeans(untied);
  // The observed signs count as one pattern, which keeps a sampled p-value valid.
  const share = (holds: (mean: number) => boolean): number => (1 + means.filter(holds).length) / (1 + means.length);
  return {
    pHigher: share((mean) => mean <= TIE),
    pLower: share((mean) => mean >= -TIE),
    exact: untied.length <= MAX_ENUMERATED,
  };
}

/** The shifts that neither one-sided test rejects at `alpha`. Null if the tasks are too few to reject any. */
export function signFlipInterval(differences: readonly number[], alpha: number): [number, number] | null {
  const means = subsetMeans(differences);
  const rejected = Math.floor(alpha * (means.length + 1) + TIE);
  return rejected < 1 ? null : [means[rejected - 1] as number, means[means.length - rejected] as number];
}
