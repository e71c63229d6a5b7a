// These records are what `--json` and `status` print: hence the snake_case keys.
import { isFixtureModel } from "../model/spec.ts";
import type { TrialInput } from "./settings.ts";

type TrialStatus = "passed" | "failed" | "unscored";

/** A step is one effect: a model call, a tool call or a test run. Shared ones were paid for by another trial. */
export interface Reuse {
  shared_steps: number;
  spent_steps: number;
  shared_tokens: number;
  spent_tokens: number;
}

/** One attempt at one task, whether our agent made it, an outside evaluator ran it or it was imported. */
export interface TrialResult {
  task: string;
  task_hash: string | null;
  /** Counts from 1 for each task. */
  trial: number;
  status: TrialStatus;
  /** Null if unscored. Above 0 is a pass. */
  reward: number | null;
  /** How the agent ended: `submitted`, `turn_limit`, `time_limit`, `harness_error`, or an outside tool's own word. */
  stop: string | null;
  /** Why it is unscored, or why it failed other than by its tests. */
  error: string | null;
  /** `harness`, `oracle`, `noop`, or an outside agent's name. */
  agent: string;
  harness: string | null;
  model: string | null;
  sandbox: string | null;
  /** Of the whole trial, shared steps included. */
  tokens: number;
  /** Null if the model has no price. */
  cost_usd: number | null;
  turns: number | null;
  /** The model was a stand-in, so this is no measurement. */
  fixture: boolean;
  reuse?: Reuse;
  /** What the grader printed, and which protected paths it had to put back or remove. */
  grading?: { exit_code: number | null; output: string; put_back: string[] };
}

/** The branch holds the trajectory: `reader.history(branch_id, TRAJECTORY_TYPES)`. */
export interface Trial extends Omit<TrialResult, "grading"> {
  branch_id: string;
}

export interface TaskScore {
  id: string;
  passed: number;
  failed: number;
  unscored: number;
}

export interface Score {
  run_id: string;
  passed: number;
  failed: number;
  unscored: number;
  /** Of the scored trials. Null if there is none. */
  accuracy: number | null;
  tokens: number;
  cost_usd: number | null;
  harness: string | null;
  model: string | null;
  sandbox: string | null;
  fixture: boolean;
  reuse: Reuse;
  tasks: TaskScore[];
}

/** The result of the built-in workflow `benchmark`. It ends only once some trial is scored. */
export interface BenchmarkResult extends Score {
  accuracy: number;
  trials: Trial[];
}

/** The event that a trial's branch writes as it ends, with its `TrialResult`. */
export const TRIAL_RESULT = "trial_result";

/** The result of a trial that has spent nothing and has no verdict. Spread the findings over it. */
export function unscoredResult(input: TrialInput, error: string | null): TrialResult {
  const usesModel = input.agent === "harness";
  const builtin = input.evaluator.kind === "builtin";
  return {
    task: input.task.id,
    task_hash: input.task.hash,
    trial: input.trial,
    status: "unscored",
    reward: null,
    stop: null,
    error,
    agent: input.agent,
    harness: input.harness,
    model: usesModel ? input.model.id : null,
    sandbox: builtin ? input.sandbox.mode : null,
    tokens: 0,
    cost_usd: 0,
    turns: null,
    fixture: builtin && usesModel && isFixtureModel(input.model),
  };
}

type Counted = Omit<TrialResult, "grading">;

/** The distinct values, joined: one, unless an import mixed several. */
function named(values: readonly (string | null)[]): string | null {
  return [...new Set(values.filter((value) => value !== null))].join(", ") || null;
}

export function scoreOf(runId: string, trials: readonly Counted[]): Score {
  const sum = (of: (trial: Counted) => number): number => trials.reduce((total, trial) => total + of(trial), 0);
  const count = (status: TrialStatus): number => sum((trial) => Number(trial.status === status));
  const tasks = new Map<string, TaskScore>();
  for (const { task, status } of trials) {
    const counts = tasks.get(task) ?? { id: task, passed: 0, failed: 0, unscored: 0 };
    counts[status] += 1;
    tasks.set(task, counts);
  }
  const [passed, failed] = [count("passed"), count("failed")];
  return {
    run_id: runId,
    passed,
    failed,
    unscored: count("unscored"),
    accuracy: passed + failed === 0 ? null : passed / (passed + failed),
    tokens: sum((trial) => trial.tokens),
    cost_usd: trials.some((trial) => trial.cost_usd === null) ? null : sum((trial) => trial.cost_usd ?? 0),
    harness: named(trials.map((trial) => trial.harness)),
    model: named(trials.map((trial) => trial.model)),
    sandbox: named(trials.map((trial) => trial.sandbox)),
    fixture: trials.some((trial) => trial.fixture),
    reuse: {
      shared_steps: sum((trial) => trial.reuse?.shared_steps ?? 0),
      spent_steps: sum((trial) => trial.reuse?.spent_steps ?? 0),
      shared_tokens: sum((trial) => trial.reuse?.shared_tokens ?? 0),
      spent_tokens: sum((trial) => trial.reuse?.spent_tokens ?? trial.tokens),
    },
    tasks: [...tasks.values()],
  };
}
