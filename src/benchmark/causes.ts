import type { Trial } from "../traces/result.ts";

export interface Cause {
  cause: string;
  count: number;
  example: Trial;
}

const STOPS: Record<string, string> = { turn_limit: "ran out of turns", time_limit: "ran out of time" };

/** A stack trace names its error last, and anything else first. */
function keyLine(error: string): string {
  const lines = error.split("\n").filter((line) => line.trim() !== "");
  return (lines.findLast((line) => /^[\w.]*(Error|Exception)\b/.test(line)) ?? lines[0] ?? "").trim();
}

function causeOf({ status, stop, error, crashed, metrics, output, turns }: Trial): string {
  if (status === "unscored") return `unscored: ${keyLine(error ?? "no verdict")}`;
  if (stop && STOPS[stop]) return STOPS[stop];
  if (error) return crashed ? `crashed: ${keyLine(error)}` : keyLine(error);
  if (output?.trim() === "") return "gave an empty output";
  return output === undefined && (turns !== null || metrics?.tests_passed !== undefined)
    ? "finished, and failed its tests"
    : "finished, and was graded as not passing";
}

/** Why trials did not pass, commonest first. Errors that differ only in numbers or quoted text are one cause. */
export function causesOf(trials: readonly Trial[]): Cause[] {
  const causes = new Map<string, Cause>();
  for (const trial of trials) {
    if (trial.status === "passed") continue;
    const cause = causeOf(trial);
    const key = cause.replace(/"[^"]*"|'[^']*'|\d+/g, "_");
    const known = causes.get(key) ?? { cause, count: 0, example: trial };
    known.count += 1;
    causes.set(key, known);
  }
  return [...causes.values()].sort((a, b) => b.count - a.count);
}
