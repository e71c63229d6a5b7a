import type { SandboxMode } from "../sandbox/sandbox.ts";
import type { Blobs } from "../store/blobs.ts";
import type { SpendCap } from "../store/records.ts";
import type { EvaluationSettings } from "./settings.ts";
import type { StoredTask } from "./tasks/task.ts";

/** The flags that `benchmark`, `loop` and `refine` share. */
export interface EvaluationOptions {
  /** The fixture tasks by default. */
  tasks?: string;
  limit?: number;
  model?: string;
  baseUrl?: string;
  price?: string;
  evaluator?: string;
  sandbox?: SandboxMode;
  image?: string;
  trials?: number;
  concurrency?: number;
  maxUnscored?: number;
  prefixReuse?: boolean;
  maxCost?: number;
  maxTokens?: number;
  detach?: boolean;
}

export interface Preparation {
  blobs: Blobs;
  /** `meta-harness.toml`. */
  config?: Record<string, unknown>;
  /** Told of slow work, such as a task's setup. */
  note?(text: string): void;
}

export declare const fixtureTasksPath: (set: "search" | "holdout") => string;

export declare function resolveSettings(
  options: EvaluationOptions,
  context: Preparation,
  base?: EvaluationSettings,
): Promise<EvaluationSettings>;

export declare function loadTasks(
  source: { path?: string; limit?: number },
  settings: EvaluationSettings,
  context: Preparation,
): Promise<StoredTask[]>;

export declare function harnessProblem(
  blobs: Blobs,
  settings: EvaluationSettings,
  harness: string,
): Promise<string | null>;

export declare function runLimits(options: EvaluationOptions): SpendCap & { maxRunning: number };
