// The one summary of trials, which ranking, `compare` and the gate all rest on: the mean over tasks of each task's
// mean score. `--json` prints these records as they are, hence the snake_case keys.
import type { Reuse, TrialResult } from "../traces/result.ts";

type Counted = Omit<TrialResult, "grading">;

export interface TaskScore {
  id: string;
  /** The mean of its scored trials. Null if there is none. */
  score: number | null;
  passed: number;
  failed: number;
  unscored: number;
  /** How many of the failed ones crashed or ran out of time. */
  crashed?: number;
}

export interface Score {
  run_id: string;
  /** The mean over the tasks that have a score. Null if none has. */
  score: number | null;
  /** Each one's mean by task, over the trials that report it. */
  metrics: Record<string, number>;
  /** What a crash counts as here. */
  crash_score: number;
  passed: number;
  failed: number;
  unscored: number;
  /** The share of the scored trials that passed. Null if there is none. */
  accuracy: number | null;
  tokens: number;
  cost_usd: number | null;
  harness: string | null;
  model: string | null;
  reasoning_effort?: string;
  max_output_tokens?: number;
  sandbox: string | null;
  fixture: boolean;
  reuse: Reuse;
  tasks: TaskScore[];
}

/** Drops the dust of floating point, and the sign of a zero. */
export const tidy = (value: number): number => Number(value.toPrecision(14)) + 0;

export const mean = (values: readonly number[]): number =>
  values.reduce((total, value) => total + value, 0) / values.length;

/** A crash counts as 0, or as the lowest score among these trials if that is lower. So it never gains. */
export const crashScore = (trials: readonly Pick<TrialResult, "reward">[]): number =>
  trials.reduce((lowest, { reward }) => Math.min(lowest, reward ?? 0), 0);

/** The distinct values, joined: one, unless an import mixed several. */
function named(values: readonly (string | null)[]): string | null {
  return [...new Set(values)].filter((value) => value !== null).join(", ") || null;
}

function byTask(trials: readonly Counted[]): Map<string, Counted[]> {
  const groups = new Map<string, Counted[]>();
  for (const trial of trials) {
    const group = groups.get(trial.task);
    if (group) group.push(trial);
    else groups.set(trial.task, [trial]);
  }
  return groups;
}

function taskScore(id: string, trials: readonly Counted[], ofCrash: number): TaskScore {
  const counts = { passed: 0, failed: 0, unscored: 0 };
  for (const { status } of trials) counts[status] += 1;
  const scores = trials.flatMap(({ reward, crashed }) => (crashed ? ofCrash : (reward ?? [])));
  const crashed = trials.filter((trial) => trial.crashed).length;
  return { id, score: scores.length > 0 ? tidy(mean(scores)) : null, ...counts, ...(crashed > 0 && { crashed }) };
}

function meanMetrics(groups: Iterable<readonly Counted[]>): Record<string, number> {
  const totals = new Map<string, { sum: number; tasks: number }>();
  for (const trials of groups) {
    for (const name of new Set(trials.flatMap(({ metrics }) => Object.keys(metrics ?? {})))) {
      const values = trials.flatMap(({ metrics }) =>
        metrics && Object.hasOwn(metrics, name) ? (metrics[name] ?? []) : [],
      );
      const { sum = 0, tasks = 0 } = totals.get(name) ?? {};
      totals.set(name, { sum: sum + mean(values), tasks: tasks + 1 });
    }
  }
  return Object.fromEntries([...totals].map(([name, { sum, tasks }]) => [name, tidy(sum / tasks)]));
}

export function scoreOf(runId: string, trials: readonly Counted[]): Score {
  const sum = (of: (trial: Counted) => number): number => trials.reduce((total, trial) => total + of(trial), 0);
  const count = (status: Counted["status"]): number => sum((trial) => Number(trial.status === status));
  const [groups, ofCrash] = [byTask(trials), crashScore(trials)];
  const tasks = Array.from(groups, ([id, own]) => taskScore(id, own, ofCrash));
  const scores = tasks.flatMap(({ score }) => score ?? []);
  const [passed, failed] = [count("passed"), count("failed")];
  return {
    run_id: runId,
    score: scores.length > 0 ? tidy(mean(scores)) : null,
    metrics: meanMetrics(groups.values()),
    crash_score: ofCrash,
    passed,
    failed,
    unscored: count("unscored"),
    accuracy: passed + failed === 0 ? null : passed / (passed + failed),
    tokens: sum((trial) => trial.tokens),
    cost_usd: trials.some((trial) => trial.cost_usd === null) ? null : sum((trial) => trial.cost_usd ?? 0),
    harness: named(trials.map((trial) => trial.harness)),
    model: named(trials.map((trial) => trial.model)),
    ...(trials[0]?.reasoning_effort && { reasoning_effort: trials[0].reasoning_effort }),
    ...(trials[0]?.max_output_tokens && { max_output_tokens: trials[0].max_output_tokens }),
    sandbox: named(trials.map((trial) => trial.sandbox)),
    fixture: trials.some((trial) => trial.fixture),
    reuse: {
      shared_steps: sum((trial) => trial.reuse?.shared_steps ?? 0),
      spent_steps: sum((trial) => trial.reuse?.spent_steps ?? 0),
      shared_tokens: sum((trial) => trial.reuse?.shared_tokens ?? 0),
      spent_tokens: sum((trial) => trial.reuse?.spent_tokens ?? trial.tokens),
    },
    tasks,
  };
}

/**
 * Each harness's score by task, for ranking them against each other. A crash counts as the lowest score of any, and so
 * does an unscored trial: a candidate must not gain by breaking its evaluator on the tasks that it would fail.
 */
export function onEqualTerms(scores: readonly Pick<Score, "tasks" | "crash_score">[]): Map<string, number>[] {
  const lowest = scores.reduce((least, { crash_score }) => Math.min(least, crash_score), 0);
  return scores.map(({ tasks, crash_score: own }) => {
    const ranked = tasks.map(({ id, score, passed, failed, unscored, crashed = 0 }): [string, number] => {
      const total = (score ?? 0) * (passed + failed) + crashed * (lowest - own) + unscored * lowest;
      return [id, tidy(total / (passed + failed + unscored))];
    });
    return new Map(ranked);
  });
}

/** Whether a score is a share of passes, and so reads best as a percentage. */
export const isPassRate = ({ tasks }: { tasks: readonly TaskScore[] }): boolean =>
  tasks.every(({ score, passed, failed }) => score === null || Math.abs(score - passed / (passed + failed)) < 1e-9);

/** A score or a difference in its own units, to four significant digits or to the unit. */
export const formatScore = (value: number): string =>
  Math.abs(value) >= 1_000 ? Math.round(value).toLocaleString("en-US") : String(Number(value.toPrecision(4)));
