// What the evaluators that hand a trial to an outside program have in common.
import { z } from "zod";
import { InputError, messageOf } from "../../base/errors.ts";
import { secretIn } from "../../base/secrets.ts";
import { type ModelSpec, parseBaseUrl, parsePrice } from "../../model/spec.ts";
import { canHidePaths } from "../../sandbox/program.ts";
import { shaped } from "../../traces/trace-file.ts";
import { type Evaluator, type EvaluatorSettings, NO_MODEL, type Setup, type SetupRequest } from "../evaluator.ts";
import { describeOutsideTask } from "./describe.ts";
import { outsidePrice } from "./spend.ts";

const MAX_TIMEOUT_SECONDS = 7 * 24 * 3_600;

export const timeout = (seconds: number) => z.number().positive().max(MAX_TIMEOUT_SECONDS).default(seconds);

/** An evaluator's own table of `meta-harness.toml`. */
export function readTable<Shape extends z.ZodType>(
  name: string,
  shape: Shape,
  config: Record<string, unknown> = {},
): z.output<Shape> {
  try {
    return shaped(shape, config[name] ?? {});
  } catch (cause) {
    throw new InputError("bad_config", `meta-harness.toml, [${name}]: ${messageOf(cause)}`, { cause });
  }
}

async function outsideModel(request: SetupRequest, base: ModelSpec | undefined): Promise<ModelSpec> {
  if (request.reasoningEffort !== undefined || request.maxOutputTokens !== undefined) {
    const flags = "--reasoning-effort and --max-output-tokens";
    throw new InputError("bad_model", `${flags} cannot reach an outside evaluator's calls. Set them in its own agent.`);
  }
  const model: ModelSpec =
    request.model === undefined && base ? { ...base } : { id: request.model?.trim() || NO_MODEL };
  if (request.price !== undefined) model.price = parsePrice(request.price);
  if (request.baseUrl !== undefined) {
    // Parsed only to be checked: the outside agent's client has its own idea of the path.
    parseBaseUrl(request.baseUrl.trim(), "openai");
    model.baseUrl = request.baseUrl.trim();
  }
  if (request.maxCost !== undefined && model.id !== NO_MODEL && !(await outsidePrice(model))) {
    throw new InputError(
      "unpriced_model",
      `--max-cost cannot be kept, because ${model.id} has no known price. Give --price INPUT,OUTPUT or use --max-tokens.`,
    );
  }
  return model;
}

export async function outsideSetup<Settings extends EvaluatorSettings>(
  evaluator: Settings,
  request: SetupRequest,
  base: Setup | undefined,
): Promise<Setup<Settings>> {
  if (secretIn(JSON.stringify(evaluator))) {
    throw new InputError(
      "secret_in_settings",
      "The evaluator's settings are stored with the run, so they cannot hold a key. It gets the worker's environment.",
    );
  }
  // The program is the user's own and keeps their trust. Bubblewrap only hides what its candidate must not read.
  const mode = request.sandbox !== "subprocess" && canHidePaths() ? "bubblewrap" : "subprocess";
  return { evaluator, model: await outsideModel(request, base?.model), sandbox: { mode } };
}

export const OUTSIDE = {
  describeTask: describeOutsideTask,
  layout: () => ({}),
  harnessProblem: async () => null,
  guide: async () => ({
    text: "A harness here is the user's own program. Keep its files' names and the way it is called.",
  }),
  conditions: ({ sandbox }) => ({
    sandbox: null,
    fixture: false,
    isolated: sandbox.mode === "bubblewrap",
  }),
} satisfies Partial<Evaluator>;
