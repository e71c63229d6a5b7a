import type { SideSummary, Verdict } from "./verdict.ts";
import { plural, points, shortNumber, signedPoints } from "./words.ts";

function describeSide({ name, accuracy, trials, tokens_per_trial: tokens }: SideSummary): string {
  const spent = tokens === null ? "" : `, ${plural(tokens, "token")} each`;
  return `${name}: ${points(accuracy)}% over ${plural(trials, "trial")}${spent}`;
}

/** Several lines for people. It holds harness names as they were given: defuse it for where it is shown. */
export function describeVerdict(verdict: Verdict): string {
  const { interval, alpha, noise_floor: floor } = verdict;
  const range = `${points(1 - 2 * alpha)}% interval ${interval.map(signedPoints).join(" to ")}`;
  const method = `${verdict.exact ? "exact" : "sampled"}; alpha ${shortNumber(alpha)}`;
  const rows: [string, string][] = [
    ["A", describeSide(verdict.a)],
    ["B", describeSide(verdict.b)],
    ["B - A", `${signedPoints(verdict.difference)} points (${range})`],
    [
      "p-value",
      `${shortNumber(verdict.p_value)} for better, ${shortNumber(verdict.p_value_worse)} for worse (${method})`,
    ],
    ["Noise floor", floor === null ? "unknown: A has one trial a task" : `${points(floor)} points (A against itself)`],
    ["Tasks", `B wins ${verdict.wins}, loses ${verdict.losses}, ties ${verdict.ties}`],
  ];
  return [
    `${verdict.verdict}: ${verdict.summary}`,
    ...rows.map(([label, text]) => `  ${label.padEnd(13)}${text}`),
    ...verdict.notes,
  ].join("\n");
}
