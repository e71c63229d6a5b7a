import type { Blobs } from "../../store/blobs.ts";
import type { EvaluationOptions, Preparation } from "../prepare.ts";
import type { EvaluationSettings } from "../settings.ts";
import type { StoredTask } from "../tasks/task.ts";

/** An outside program that runs and scores a trial. Each trial is a child of the built-in `external-trial`. */
export type ExternalEvaluator = { kind: "harbor" } | { kind: "command"; command: string };

/** Checks `--evaluator` and `--model` before any work is queued. Throws `InputError`. */
export declare function resolveExternal(
  options: EvaluationOptions & { evaluator: string },
  context: Preparation,
): Promise<Pick<EvaluationSettings, "evaluator" | "model">>;

export declare function loadExternalTasks(
  source: { path?: string; limit?: number },
  evaluator: ExternalEvaluator,
  context: Preparation,
): Promise<StoredTask[]>;

/** Gives the reason why the evaluator cannot run this tree, or null if it can. */
export declare function checkExternalHarness(
  blobs: Blobs,
  evaluator: ExternalEvaluator,
  harness: string,
): Promise<string | null>;
