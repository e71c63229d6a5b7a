import type { AgentKind, Setup } from "../evaluators/evaluator.ts";
import { builtinName } from "../runtime/workflow.ts";
import type { Paged } from "../store/paged.ts";
import type { Task } from "../tasks/task.ts";
import type { Trial } from "../traces/result.ts";
import type { Race } from "./racing.ts";
import type { Score, TaskScore } from "./score.ts";

export const DEFAULT_CONCURRENCY = 4;

/** How a harness is benchmarked. Plain data, stored with a run. */
export interface EvaluationSettings extends Setup {
  /** For each task. */
  trials: number;
  /** The share of trials that may stay unscored before the benchmark waits. Below 1. */
  maxUnscored: number;
  /** Whether a benchmark that is given a parent shares the start of its trials. */
  prefixReuse: boolean;
  /** Into how many branches rows are divided, at least. */
  concurrency?: number;
  /** Where the tasks were read from, if that is known, so that a later run on them can hide the place. */
  taskPaths?: string[];
}

/** Every tree and page that it names is in the run's blobs. */
export interface BenchmarkInput {
  settings: EvaluationSettings;
  tasks: Paged<Task>;
  /** Null with the agents `oracle` and `noop`. */
  harness: string | null;
  /** `harness` by default. */
  agent?: AgentKind;
  /** A benchmark branch, of any run, whose trials are replayed under this harness. */
  parent?: string;
  /** A completed benchmark of the same harness. Its trials count in this one's result, before those of `tasks`. */
  continues?: string;
  /** A harness that the evaluator could score. While it still can, unscored trials are no outage to wait for. */
  control?: string;
  /** The harness meets only as many tasks as this race needs. `entrants` is the blob of their list. */
  race?: Omit<Race, "entrants"> & { entrants: string };
  /** Draws on the part of the spend cap that was set aside. */
  fromSetAside?: boolean;
  /** It was only queued, so its set-up is yet to be checked. */
  unchecked?: boolean;
}

/** A benchmark ends only once some trial is scored. */
export interface BenchmarkResult extends Score {
  score: number;
  accuracy: number;
  settings: EvaluationSettings;
  trials: Trial[];
  /** Its race found it behind. */
  stopped?: true;
}

/** As the branch holds it. `readBenchmark` gives the whole. */
export interface StoredBenchmark extends Omit<BenchmarkResult, "tasks" | "trials"> {
  tasks: Paged<TaskScore>;
  trials: Paged<Trial>;
}

export const BENCHMARK = builtinName<BenchmarkInput, StoredBenchmark>("benchmark");

export const setupOf = ({ evaluator, model, sandbox, heldOutPaths }: Setup): Setup => ({
  evaluator,
  model,
  sandbox,
  ...(heldOutPaths && { heldOutPaths }),
});
