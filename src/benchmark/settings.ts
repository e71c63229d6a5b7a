import type { ExternalEvaluator } from "../evaluators/external/evaluator.ts";
import type { ModelSpec } from "../model/spec.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import type { StoredTask } from "../tasks/task.ts";

/** `oracle` applies the task's own solution and `noop` does nothing: they test the task, not a harness. */
export type AgentKind = "harness" | "oracle" | "noop";

export type Evaluator = { kind: "builtin" } | ExternalEvaluator;

/** How trials are run. Plain data, stored with a branch. */
export interface EvaluationSettings {
  evaluator: Evaluator;
  model: ModelSpec;
  sandbox: SandboxSpec;
  /** For each task. */
  trials: number;
  /** The share of trials that may stay unscored before the benchmark waits. Below 1. */
  maxUnscored: number;
  /** Whether a benchmark that is given a parent shares the start of its trials. */
  prefixReuse: boolean;
}

/** The input of the built-in workflow `benchmark`. Every tree that it names is in the run's blobs. */
export interface BenchmarkInput {
  settings: EvaluationSettings;
  tasks: StoredTask[];
  /** Null with the agents `oracle` and `noop`. */
  harness: string | null;
  /** `harness` by default. */
  agent?: AgentKind;
  /** A benchmark branch, of any run, whose trials are replayed under this harness. */
  parent?: string;
  /** Draws on the part of the spend cap that was set aside. */
  fromSetAside?: boolean;
}

/** What a trial's branch is started with, whichever evaluator runs it. */
export interface TrialInput {
  evaluator: Evaluator;
  model: ModelSpec;
  sandbox: SandboxSpec;
  task: StoredTask;
  /** Counts from 1 for each task. */
  trial: number;
  harness: string | null;
  agent: AgentKind;
  fromSetAside?: boolean;
}
