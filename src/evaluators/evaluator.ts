// An evaluator is how a harness is run on a task and graded. Everything above this room works through this interface,
// and never asks which kind it has. To add one, write a file that exports an `Evaluator` and list it in `index.ts`.
import type { ModelSpec } from "../model/spec.ts";
import type { ChildOptions } from "../runtime/branch-context.ts";
import type { SandboxChoice, SandboxSpec } from "../sandbox/sandbox.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import type { Task } from "../tasks/task.ts";
import type { TrialResult } from "../traces/result.ts";
import type { Trace } from "../traces/trace-file.ts";

/** The model's id when none was given: the harness needs none, or chooses its own. */
export const NO_MODEL = "none";

/** `oracle` applies the task's own solution and `noop` does nothing: they test the task, not a harness. */
export type AgentKind = "harness" | "oracle" | "noop";

/** An evaluator's own settings, beside the `kind` that it is registered under. */
export interface EvaluatorSettings {
  kind: string;
}

/** What trials run on. Plain data, stored with a run, so it holds no key. */
export interface Setup<Settings extends EvaluatorSettings = EvaluatorSettings> {
  evaluator: Settings;
  model: ModelSpec;
  sandbox: SandboxSpec;
  /** Where held-out tasks lie on disk. No trial may read there. */
  heldOutPaths?: string[];
}

export interface TrialInput<Settings extends EvaluatorSettings = EvaluatorSettings> extends Setup<Settings> {
  task: Task;
  /** Counts from 1 for each task. */
  trial: number;
  /** A tree in the run's blobs. Null with the agents `oracle` and `noop`. */
  harness: string | null;
  agent: AgentKind;
  /** Draws on the part of the spend cap that was set aside. */
  fromSetAside?: boolean;
}

/** The part of an operation's spec that evaluators read. `api/evaluation-spec.ts` describes each field. */
export interface SetupRequest {
  evaluator?: string;
  harness?: string;
  tasks?: string;
  holdout?: string;
  program?: string;
  expected?: readonly string[];
  scorer?: string;
  judgeModel?: string;
  trialTimeout?: number;
  mount?: readonly string[];
  env?: readonly string[];
  network?: boolean;
  allowModel?: readonly string[];
  model?: string;
  baseUrl?: string;
  price?: string;
  reasoningEffort?: string;
  maxOutputTokens?: number;
  sandbox?: SandboxChoice;
  image?: string;
  maxCost?: number;
  /** A proposer other than the mock one wrote the harness, or will write others. They need isolation on any model. */
  untrusted?: boolean;
  /** The work is only queued, so a model's key is some worker's business. */
  detach?: boolean;
}

export interface ReadyCheck {
  harness: string;
  tasks: readonly Task[];
  /** Those of `tasks` that are held out. */
  heldOut?: readonly Task[];
  /** False on a worker: the call would be outside the cap, and there a model's fault makes the run wait anyway. */
  asksModel: boolean;
  signal?: AbortSignal;
}

/** What is at hand before a run is queued. */
export interface Preparation {
  blobs: Blobs;
  /** `meta-harness.toml`. */
  config?: Record<string, unknown>;
  /** The SQLite file's absolute path, or the Postgres URL: what to keep from a harness. */
  database?: string;
  /** Told of slow work, such as a task's setup. */
  note?(text: string): void;
}

export interface TaskRequest {
  path?: string;
  limit?: number;
}

export interface HarnessLayout {
  /** What `--harness` is by default. */
  defaultPath?: string;
  /** The name that a harness of one file must have. Without one, the file keeps its own. */
  entry?: string;
  /** Absolute paths that are never part of a harness, even where they lie in its folder. */
  leftOut?: readonly string[];
}

/** What a proposer should know of this kind of harness. */
export interface Guide {
  text: string;
  /** Files for the proposer's folder, by path. */
  files?: Record<string, string>;
}

export interface TaskDescription {
  /** Equal for two tasks that are the same problem under other ids. */
  identity: string;
  /** The text that every trial starts with, which gives nothing away. */
  given: string[];
  /** What a candidate must not hold: solutions, hidden tests, expected values. */
  answers: string[];
}

export interface Conditions {
  /** The mode of the sandbox around the harness. Null if we put none around it. */
  sandbox: string | null;
  /** The results are made by a fixture, and measure nothing. */
  fixture: boolean;
  /** A candidate cannot reach the held-out tasks. */
  isolated: boolean;
  /** The harness is our own agent's hooks, which the mock proposer and `detect`'s advice know. */
  builtinAgent?: boolean;
}

/** Runs trials of one harness, one at a time, inside the steps of one branch. */
export interface Runner {
  /** What the harness does wrong is a `crashed` result. Throwing leaves the branch's remaining trials unscored. */
  run(task: Task): Promise<Trace>;
  close?(): Promise<void>;
}

/** A place in an earlier trial from which another carries on. */
export interface ForkPoint {
  branchId: string;
  /** The `effect` of the first event not to take over, or null to take over all. */
  effect: number | null;
}

export interface TrialOrigin {
  from?: ForkPoint;
  /** A finished trial, of any run, whose start is shared for as long as this harness makes the same requests. */
  parent?: string;
  /** An earlier attempt at this trial. What it committed is not done, or paid for, again. */
  retries?: string;
}

export interface TrialBranch extends ChildOptions {
  /** A built-in workflow that ends with a `TrialResult`, and emits it as `TRIAL_RESULT`. */
  workflow: string;
  input: TrialInput;
}

export interface Evaluator<Settings extends EvaluatorSettings = EvaluatorSettings> {
  kind: Settings["kind"];
  /** How `--evaluator` names it, for help and errors. */
  usage: string;
  /** Whether a request that has no `--evaluator` asks for this one all the same. */
  impliedBy?(request: SetupRequest): boolean;
  /** For a kind that has two ways of running: the evaluator that takes this one's place under these settings. */
  variantFor?(settings: EvaluatorSettings): Evaluator | undefined;
  /**
   * Checks the request before any work is queued, and throws `InputError`. What it leaves open comes from `base`, the
   * setup of an earlier run with this evaluator.
   */
  resolve(request: SetupRequest, context: Preparation, base?: Setup<Settings>): Promise<Setup<Settings>>;
  /** Stores the tasks and proves what they need. Throws `InputError`. */
  loadTasks(request: TaskRequest, setup: Setup<Settings>, context: Preparation): Promise<Task[]>;
  /** Where the tasks are when `--tasks` is not given, if they are on disk. */
  defaultTasksPath?(): string;
  describeTask(blobs: BlobReader, task: Task, setup: Setup<Settings>): Promise<TaskDescription>;
  /** Whether the agent `oracle` can try the task. */
  hasSolution(blobs: BlobReader, task: Task): Promise<boolean>;
  layout(setup: Setup<Settings>): HarnessLayout;
  /** Why this harness cannot run, or null. */
  harnessProblem(blobs: Blobs, harness: string, setup: Setup<Settings>): Promise<string | null>;
  /** The last check before money is spent, such as that the model answers. Throws `InputError`. */
  checkReady?(setup: Setup<Settings>, check: ReadyCheck, context: Preparation): Promise<void>;
  /** What turns an output into a score, where that is no part of the task. Equal for runs whose scores compare. */
  scoring?(setup: Setup<Settings>): unknown;
  guide(setup: Setup<Settings>): Promise<Guide>;
  conditions(setup: Setup<Settings>): Conditions;

  /** For trials that are durable step by step, each on a branch of its own workflow. */
  durable?: {
    takes(task: Task): boolean;
    /** Whether a trial of this task can start from a place in another, and share its start with a parent's. */
    forkable(task: Task): boolean;
    /** Inside a step or node. */
    branchFor(input: TrialInput<Settings>, origin: TrialOrigin): Promise<TrialBranch>;
    /** What a trial had spent when its branch failed or was cancelled. */
    spentBy(branchId: string): Promise<Pick<TrialResult, "tokens" | "cost_usd" | "reuse">>;
  };
  /** For every other trial. Each is one step of the workflow `trials`. */
  runner?: {
    /** Called inside a step, once for each claim of a branch. */
    open(input: Omit<TrialInput<Settings>, "task">): Promise<Runner>;
    /** A branch runs many trials, so that a process is started once for all of them. */
    batched: boolean;
    /** Its model calls reserve under the run's cap. Otherwise the cap is kept between trials, by what they report. */
    metered: boolean;
  };
}

/** The result of a trial that has spent nothing and has no verdict. Spread the findings over it. */
export function blankResult(input: TrialInput, { sandbox, fixture }: Conditions): TrialResult {
  const usesModel = input.agent === "harness";
  const { reasoningEffort, maxOutputTokens } = input.model;
  return {
    task: input.task.id,
    task_hash: input.task.hash,
    trial: input.trial,
    status: "unscored",
    reward: null,
    stop: null,
    error: null,
    agent: input.agent,
    harness: input.harness,
    model: usesModel && input.model.id !== NO_MODEL ? input.model.id : null,
    ...(reasoningEffort && { reasoning_effort: reasoningEffort }),
    ...(maxOutputTokens && { max_output_tokens: maxOutputTokens }),
    sandbox,
    tokens: 0,
    cost_usd: 0,
    turns: null,
    fixture: usesModel && fixture,
  };
}
