import { existsSync } from "node:fs";
import { InputError } from "../../base/errors.ts";
import type { EvaluationOptions, Preparation } from "../../benchmark/prepare.ts";
import type { EvaluationSettings } from "../../benchmark/settings.ts";
import { type ModelSpec, parseBaseUrl, parsePrice } from "../../model/spec.ts";
import type { Blobs } from "../../store/blobs.ts";
import type { StoredTask } from "../../tasks/task.ts";
import { EMPTY_TREE } from "../../workspace/tree.ts";
import { checkHarbor, downloadDataset, importProblem } from "./harbor.ts";
import { inScratch, withoutSecrets } from "./outside.ts";
import { type ExternalEvaluator, NO_MODEL, readTable } from "./settings.ts";
import { outsidePrice } from "./spend.ts";
import { commandTasks, harborTasks, storeTasks } from "./tasks.ts";

export type { ExternalEvaluator };

function evaluatorOf(flag: string, config: Preparation["config"]): ExternalEvaluator {
  const cwd = process.cwd();
  if (flag.trim().toLowerCase() === "harbor") return { kind: "harbor", cwd, ...readTable("harbor", config) };
  const command = /^\s*command:(.*)$/is.exec(flag)?.[1]?.trim();
  if (command) return { kind: "command", cwd, command, ...readTable("command", config) };
  throw new InputError("bad_evaluator", `"${flag}" is not an evaluator. Give builtin, harbor or command:CMD.`);
}

/** Checks `--evaluator` and `--model` before any work is queued. Throws `InputError`. */
export async function resolveExternal(
  options: EvaluationOptions & { evaluator: string },
  context: Preparation,
): Promise<Pick<EvaluationSettings, "evaluator" | "model">> {
  const evaluator = evaluatorOf(options.evaluator, context.config);
  if (JSON.stringify(withoutSecrets(evaluator)) !== JSON.stringify(evaluator)) {
    throw new InputError(
      "secret_in_settings",
      "The evaluator's settings are stored with the run, so they cannot hold a key. It gets the worker's environment.",
    );
  }
  if (evaluator.kind === "harbor") checkHarbor(evaluator);

  const model: ModelSpec = { id: options.model?.trim() || NO_MODEL };
  if (options.price !== undefined) model.price = parsePrice(options.price);
  if (options.baseUrl !== undefined) {
    // Parsed only to be checked: the outside agent's client has its own idea of the path.
    parseBaseUrl(options.baseUrl.trim(), "openai");
    model.baseUrl = options.baseUrl.trim();
  }
  if (options.maxCost !== undefined && model.id !== NO_MODEL && !(await outsidePrice(model))) {
    throw new InputError(
      "unpriced_model",
      `--max-cost cannot be kept, because ${model.id} has no known price. Give --price INPUT,OUTPUT or use --max-tokens.`,
    );
  }
  return { evaluator, model };
}

export async function loadExternalTasks(
  { path, limit }: { path?: string; limit?: number },
  evaluator: ExternalEvaluator,
  { blobs, note }: Preparation,
): Promise<StoredTask[]> {
  if (path !== undefined && !existsSync(path)) throw new InputError("bad_tasks", `The tasks ${path} do not exist.`);
  if (evaluator.kind === "command") return storeTasks(blobs, commandTasks(path), limit);
  if (path !== undefined) return storeTasks(blobs, harborTasks(path, evaluator), limit);
  const { dataset } = evaluator;
  if (dataset === undefined) {
    throw new InputError("bad_tasks", "Harbor needs tasks. Give --tasks FOLDER, or set dataset under [harbor].");
  }
  note?.(`Downloading ${dataset} with Harbor.`);
  return inScratch(async (folder) =>
    storeTasks(blobs, harborTasks(await downloadDataset(evaluator, dataset, folder), evaluator), limit),
  );
}

/** Gives the reason why the evaluator cannot run this tree, or null if it can. */
export async function checkExternalHarness(
  blobs: Blobs,
  evaluator: ExternalEvaluator,
  harness: string,
): Promise<string | null> {
  if (harness === EMPTY_TREE) return "It holds no file.";
  return evaluator.kind === "harbor" ? withoutSecrets(await importProblem(blobs, evaluator, harness)) : null;
}
