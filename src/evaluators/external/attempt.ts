import type { TrialInput } from "../../benchmark/settings.ts";
import type { Trace } from "../../traces/trace-file.ts";

/** One trial, laid out on disk for an outside program. The paths go when it ends. */
export interface Attempt {
  input: TrialInput;
  /** Null with the agents `oracle` and `noop`. */
  candidate: string | null;
  task: string;
  /** An empty folder. */
  output: string;
  signal: AbortSignal;
}

const NOTHING: Trace = { events: [], result: {}, warnings: [] };

/** The evaluator is at fault. What the trial is known to have done and spent is kept. */
export function noVerdict(error: string, trace = NOTHING): Trace {
  return { ...trace, result: { ...trace.result, status: "unscored", reward: null, error } };
}

/** A candidate that hangs must not score better than one that fails. */
export function outOfTime(seconds: number, trace = NOTHING): Trace {
  const error = `The trial was stopped after ${seconds} s.`;
  return { ...trace, result: { ...trace.result, status: "failed", reward: 0, stop: "time_limit", error } };
}
