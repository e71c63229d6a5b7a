// What came of one trial, whether an evaluator ran it or it was imported. `--json` prints these records as they are,
// hence the snake_case keys.

/** The event that ends a trial's trace, with its `TrialResult`. */
export const TRIAL_RESULT = "trial_result";

/** Results are read by the thousand. The whole text stays in the trial's trace. */
const MAX_TEXT_CHARACTERS = 4_000;

/** What a grader says of a trial. A trial without one is unscored. */
export interface Grade {
  /** Any finite number, and higher is better. A pass is 1 and a failure 0. */
  score: number;
  /** `score >= 1` unless the grader says otherwise. */
  passed?: boolean;
  /** Shown as means. They rank nothing. */
  metrics?: Record<string, number>;
  /** For the proposer, and shown wherever the trial is. */
  feedback?: string;
}

/** A step is one effect: a model call, a tool call or a test run. Shared ones were paid for by another trial. */
export interface Reuse {
  shared_steps: number;
  spent_steps: number;
  shared_tokens: number;
  spent_tokens: number;
}

/** How a resumed or forked agent took the record of its earlier calls. */
export interface ReplayReport {
  recorded: number;
  replayed: number;
  /** Of those replayed: the request was not the recorded one, and was answered by its position. */
  requests_differed: number;
  /** Requests that the record could not answer, before its end. */
  went_live: number;
  /** Changed to match the checkpoint. Null if the agent never came to it. */
  files_differed: number | null;
}

export function describeReplay(report: ReplayReport): string {
  const { recorded, replayed, requests_differed: requests, went_live: live, files_differed: files } = report;
  const differed =
    files === null ? `requests ${requests}; no files put in place` : `requests ${requests}, files ${files}`;
  return `replayed ${replayed} of ${recorded} calls${live > 0 ? `, ${live} went live` : ""}; differed: ${differed}`;
}

export interface TrialResult extends Pick<Grade, "metrics" | "feedback"> {
  task: string;
  task_hash: string | null;
  /** Counts from 1 for each task. */
  trial: number;
  status: "passed" | "failed" | "unscored";
  /** The grade's score. Null if unscored. */
  reward: number | null;
  /** It crashed or ran out of time, so its reward of 0 is no grader's: see `crashScore`. */
  crashed?: true;
  /** How it ended: `submitted`, `turn_limit`, `time_limit`, `harness_error`, or an outside tool's own word. */
  stop: string | null;
  /** Why it is unscored, or why it failed other than by its grader. */
  error: string | null;
  /** The start of what a program returned for a row. */
  output?: string;
  /** `harness`, `oracle`, `noop`, or an outside agent's name. */
  agent: string;
  harness: string | null;
  model: string | null;
  /** `--reasoning-effort` and `--max-output-tokens`, if they were given. */
  reasoning_effort?: string;
  max_output_tokens?: number;
  sandbox: string | null;
  /** Of the whole trial, shared steps included. */
  tokens: number;
  /** Null if the model has no price. */
  cost_usd: number | null;
  turns: number | null;
  /** The model or the evaluator was a fixture, so this is no measurement. */
  fixture: boolean;
  reuse?: Reuse;
  replay?: ReplayReport;
  /** What the tests printed, and which protected paths had to be put back or removed. */
  grading?: { exit_code: number | null; output: string; put_back: string[] };
}

/** A result, and where its trace is: read that with `tracesOf`. */
export interface Trial extends Omit<TrialResult, "grading"> {
  branch_id: string;
  /** Its place among the trials of a branch that ran many. */
  position?: number;
}

/** The part of a result that says how the trial was judged. Make one with `graded`, `crashed` or `unscored`. */
export type Judgement = Pick<TrialResult, "status" | "reward" | "error"> &
  Partial<Pick<TrialResult, "metrics" | "feedback" | "crashed" | "stop" | "grading">>;

export const clipped = (text: string): string =>
  text.length > MAX_TEXT_CHARACTERS ? `${text.slice(0, MAX_TEXT_CHARACTERS).replace(/\p{Cs}$/u, "")}…` : text;

export function graded({ score, passed = score >= 1, metrics, feedback }: Grade): Judgement {
  return {
    status: passed ? "passed" : "failed",
    reward: score,
    error: null,
    ...(metrics && Object.keys(metrics).length > 0 && { metrics }),
    ...(feedback && { feedback: clipped(feedback) }),
  };
}

/** The harness is at fault, and left nothing to grade. */
export function crashed(error: string, stop = "harness_error"): Judgement {
  return { status: "failed", reward: 0, crashed: true, stop, error: clipped(error) };
}

/** Something other than the harness is at fault. */
export function unscored(error: string): Judgement {
  return { status: "unscored", reward: null, error: clipped(error) };
}

/** The built-in agent's trials are graphs, whose final state has the result under `result`. Others return it as it is. */
export function trialResultIn(branchResult: unknown): TrialResult | undefined {
  const held = branchResult as (Partial<TrialResult> & { result?: TrialResult }) | null;
  const result = held?.result ?? held;
  return typeof result?.task === "string" && typeof result.status === "string" ? (result as TrialResult) : undefined;
}
