import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { nullSearch, powerAtPlannedGain, seeded, stagesAgainstOne } from "../../scripts/gate-study/simulate.ts";
import { gateSpend, planGate } from "../../src/gate/plan.ts";
import { signFlip, signFlipInterval } from "../../src/gate/sign-flip.ts";
import { compareSides } from "../../src/gate/verdict.ts";

const side = (name, rewardsByTask, tokens = null) => ({
  name,
  fixture: false,
  outcomes: rewardsByTask.flatMap((rewards, task) => rewards.map((reward) => ({ task: `t${task}`, reward, tokens }))),
});
const repeat = (count, value) => Array.from({ length: count }, () => value);
const total = (values) => values.reduce((sum, value) => sum + value, 0);

/** The definition, with no cleverness. */
function bySigns(differences) {
  let totals = [0];
  for (const value of differences) totals = totals.flatMap((sum) => [sum + value, sum - value]);
  return totals.filter((sum) => sum >= total(differences) - 1e-9).length / totals.length;
}

const fractions = fc
  .tuple(fc.integer({ min: -5, max: 5 }), fc.constantFrom(5, 6, 7))
  .map(([top, bottom]) => top / bottom);
const reals = fc.integer({ min: -999_983, max: 999_983 }).map((value) => value / 999_983);

describe("the sign-flip test", () => {
  test.each([
    ["means of passes", fractions],
    ["any rewards", reals],
  ])("equals trying every sign, for %s", (_, values) => {
    const property = fc.property(fc.array(values, { minLength: 1, maxLength: 11 }), (differences) => {
      const { pHigher, pLower, exact } = signFlip(differences);
      expect(exact).toBe(true);
      expect(pHigher).toBeCloseTo(bySigns(differences), 12);
      expect(pLower).toBeCloseTo(bySigns(differences.map((value) => -value)), 12);
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });

  test("is exact for 2,000 tasks: 1,040 wins against 960 losses is the binomial tail", () => {
    let [ways, tail] = [1n, 0n];
    for (let losses = 0n; losses <= 960n; losses++)
      [tail, ways] = [tail + ways, (ways * (2000n - losses)) / (losses + 1n)];
    const { pHigher, exact } = signFlip([...repeat(1040, 1), ...repeat(960, -1)]);
    expect(exact).toBe(true);
    expect(pHigher).toBeCloseTo(Number((tail * 10n ** 12n) >> 2000n) / 1e12, 9);
  });

  test("samples when it must, close to the exact value and whatever the order", () => {
    const random = seeded(4);
    const coarse = Array.from({ length: 60 }, () => Math.round((random() - 0.45) * 100) / 100);
    const fine = coarse.map((value) => value + (random() - 0.5) * 1e-5);
    expect(signFlip(fine).exact).toBe(false);
    expect(signFlip(fine).pHigher).toBeCloseTo(signFlip(coarse).pHigher, 2);
    expect(signFlip(fine.toReversed())).toEqual(signFlip(fine));
  });

  test("the interval holds just the shifts that the test does not reject", () => {
    const property = fc.property(fc.array(fractions, { minLength: 5, maxLength: 10 }), (differences) => {
      const [low, high] = signFlipInterval(differences, 0.05);
      const above = (shift) => bySigns(differences.map((value) => value - shift));
      const below = (shift) => bySigns(differences.map((value) => shift - value));
      expect(Math.min(above(low), below(high))).toBeGreaterThan(0.05);
      expect(Math.max(above(low - 1e-6), below(high + 1e-6))).toBeLessThanOrEqual(0.05);
    });
    fc.assert(property, { seed: 2, numRuns: 60 });
  });
});

describe("a verdict", () => {
  test("counts tasks, not trials: a hundred wins on one task decide nothing", () => {
    const verdict = compareSides(side("a", [repeat(100, 0)]), side("b", [repeat(100, 1)]), 0.05);
    expect(verdict).toMatchObject({
      verdict: "inconclusive",
      difference: 1,
      p_value: 0.5,
      interval: [-1, 1],
      tasks_needed: 5,
    });
  });

  test("promotes five wins in five, and rejects the mirror image", () => {
    const [worse, better] = [side("a", repeat(5, [0, 0]), 100), side("b", repeat(5, [1, 0]), 300)];
    expect(compareSides(worse, better, 0.05)).toMatchObject({
      verdict: "promote",
      difference: 0.5,
      p_value: 1 / 32,
      wins: 5,
      a: { tokens_per_trial: 100 },
      b: { tokens_per_trial: 300 },
    });
    expect(compareSides(better, worse, 0.05)).toMatchObject({ verdict: "reject", p_value: 1, losses: 5 });
  });

  test("never reads an unscored trial as a zero", () => {
    const verdict = compareSides(side("a", [[1, null], [1], [null]]), side("b", [[1, 1], [1], [1]]), 0.05);
    expect(verdict).toMatchObject({ difference: 0, tasks: 2, left_out: ["t2"], a: { accuracy: 1, unscored: 2 } });
    expect(verdict.notes.join()).toMatch(/2 unscored trials.*1 task not scored.*approximate/);
  });

  test("does not call a tie on few tasks equality", () => {
    const same = side("a", repeat(8, [1]));
    expect(compareSides(same, same, 0.05).summary).toContain("Up to 31% of such tasks could still differ");
    expect(compareSides(same, same, 0.05).notes.join()).toContain("too alike to size an interval");
  });

  test("its noise floor is what A gains over itself one time in twenty", () => {
    const random = seeded(5);
    const coins = () =>
      side(
        "a",
        Array.from({ length: 400 }, () => [0, 0, 0].map(() => Number(random() < 0.5))),
      );
    expect(compareSides(coins(), coins(), 0.05).noise_floor).toBeCloseTo(1.645 * Math.sqrt((2 * 0.25) / 3 / 400), 2);
    expect(compareSides(side("a", [[1], [0]]), side("b", [[1], [1]]), 0.05).noise_floor).toBeNull();
  });

  test("the size of test that it asks for does decide", () => {
    const block = [...repeat(3, [0, 1]), [1, 0], ...repeat(6, [1, 1])];
    const of = (rows) =>
      compareSides(
        side(
          "a",
          rows.map(([a]) => [a]),
        ),
        side(
          "b",
          rows.map(([, b]) => [b]),
        ),
        0.05,
      );
    const { verdict, tasks_needed: needed } = of(block);
    expect(verdict).toBe("inconclusive");
    expect(of(repeat(Math.ceil(needed / 10), block).flat()).verdict).toBe("promote");
    expect(needed).toBeLessThan(100);
  });
});

describe("scores that are not passes and failures", () => {
  const scaled = (factor, shift) => [3, 1, 4, 1, 5, 9, 2, 6].map((value, at) => [(value + shift * (1 + at)) * factor]);

  test.each([1, 1e-12, 1e9, -1])(
    "give the same p-value at any scale, and a difference in their own units: %d",
    (factor) => {
      const verdict = compareSides(side("a", scaled(factor, 0)), side("b", scaled(factor, 0.1)), 0.05);
      expect(verdict).toMatchObject({ verdict: factor > 0 ? "promote" : "reject", pass_or_fail: false, ties: 0 });
      expect(Math.min(verdict.p_value, verdict.p_value_worse)).toBe(2 ** -8);
      expect(verdict.difference / factor).toBeCloseTo(0.45, 9);
      expect(verdict.summary).not.toContain("points");
    },
  );

  test("have no interval on too few tasks", () => {
    expect(compareSides(side("a", [[10], [20]]), side("b", [[30], [50]]), 0.05).interval).toBeNull();
  });

  test("a crash counts as the lowest score of either side, so it does not beat negative scores", () => {
    const crashes = side("b", repeat(6, [0]));
    for (const outcome of crashes.outcomes) outcome.crashed = true;
    const verdict = compareSides(side("a", [[-1], [-2], [-3], [-4], [-5], [-9]]), crashes, 0.05);
    expect(verdict).toMatchObject({ verdict: "reject", b: { score: -9 } });
  });

  test("in the gate a candidate gains nothing by going unscored where it would fail", () => {
    const [a, b] = [
      side("a", [...repeat(5, [0]), ...repeat(5, [1])]),
      side("b", [...repeat(5, [1]), ...repeat(5, [null])]),
    ];
    expect(compareSides(a, b, 0.05, { strict: true })).toMatchObject({ verdict: "inconclusive", difference: 0 });
  });
});

test("in stages, a look at no gain uses at most 70% of the tasks, and one at a gain loses under 3 points of power", () => {
  const none = stagesAgainstOne(seeded(8), 80, 1, 0, 2000);
  expect(none.promoted).toBeLessThan(0.05);
  expect(none.used).toBeLessThan(0.7);
  const some = stagesAgainstOne(seeded(8), 80, 1, 0.12, 2000);
  expect(some.atOnce).toBeGreaterThan(0.4);
  expect(some.atOnce - some.promoted).toBeLessThan(0.03);
});

describe("a plan", () => {
  test.each([
    [{ tasks: 4 }, "at least 5"],
    [{ tasks: 5, looks: 2 }, "at least 6"],
    [{ tasks: 6, alpha: 0.01 }, "at least 7"],
    [{ tasks: 99, alpha: 0 }, "--alpha"],
    [{ tasks: 99, alpha: 5 }, "--alpha"],
  ])("%o is refused", (plan, message) => {
    expect(() => planGate({ trials: 50, ...plan })).toThrow(message);
  });

  test("sets aside every look, and a second trial of the incumbent for the noise floor", () => {
    const spend = gateSpend(planGate({ tasks: 10, trials: 1, looks: 2 }), { costUsd: 0.5, tokens: 100 });
    expect(spend).toEqual({ costUsd: 30, tokens: 6000 });
  });

  test.each([5, 20, 80])("on %i tasks, its detectable gain is promoted about four times in five", (tasks) => {
    expect(Math.abs(powerAtPlannedGain(seeded(6), tasks, 2, 1000) - 0.81)).toBeLessThan(0.05);
  });
});

test.each([
  { tasks: 40, trials: 3, looks: 1 },
  { tasks: 60, trials: 2, looks: 5 },
])("at most one search in twenty with no better candidate promotes anything: %o", (plan) => {
  const random = seeded(7);
  const searches = Array.from({ length: 1500 }, () => nullSearch(random, plan));
  const share = (rule) => searches.filter((search) => search[rule]).length / searches.length;
  expect(share("gate")).toBeLessThanOrEqual(0.05);
  expect(share("gate")).toBeGreaterThan(0.01);
  expect(share("higherMean")).toBeGreaterThan(0.8);
});
