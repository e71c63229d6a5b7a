import { type SideSummary, upgradeVerdict, type Verdict } from "./verdict.ts";
import { plural, points, shortNumber, type Units, unitsFor } from "./words.ts";

function describeSide({ name, score, trials, tokens_per_trial: tokens }: SideSummary, units: Units): string {
  const spent = tokens === null ? "" : `, ${plural(tokens, "token")} each`;
  return `${name}: ${units.level(score)} over ${plural(trials, "trial")}${spent}`;
}

/** Several lines for people. It holds harness names as they were given: defuse it for where it is shown. */
export function describeVerdict(stored: Verdict): string {
  const verdict = upgradeVerdict(stored);
  const { interval, alpha, level, noise_floor: floor } = verdict;
  const units = unitsFor(verdict.pass_or_fail);
  const range = interval
    ? `${points(1 - 2 * alpha)}% interval ${interval.map(units.change).join(" to ")}`
    : "too few tasks for an interval";
  const staged = level === alpha ? "" : `, of which this stage has ${shortNumber(level)}`;
  const method = `${verdict.exact ? "exact" : "sampled"}; alpha ${shortNumber(alpha)}${staged}`;
  const noise = floor === null ? null : `${units.change(floor).replace("+", "")}${units.name} (A against itself)`;
  const rows: [string, string][] = [
    ["A", describeSide(verdict.a, units)],
    ["B", describeSide(verdict.b, units)],
    ["B - A", `${units.change(verdict.difference)}${units.name} (${range})`],
    [
      "p-value",
      `${shortNumber(verdict.p_value)} for better, ${shortNumber(verdict.p_value_worse)} for worse (${method})`,
    ],
    ["Noise floor", noise ?? "unknown: A has one trial a task"],
    ["Tasks", `B wins ${verdict.wins}, loses ${verdict.losses}, ties ${verdict.ties}`],
  ];
  return [
    `${verdict.verdict}: ${verdict.summary}`,
    ...rows.map(([label, text]) => `  ${label.padEnd(13)}${text}`),
    ...verdict.notes,
  ].join("\n");
}
