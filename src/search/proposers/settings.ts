import { accessSync, constants, readFileSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import type { EvaluationRequest } from "../../benchmark/prepare.ts";
import type { EvaluationSettings } from "../../benchmark/settings.ts";
import { isFixtureModel, type ModelSpec, resolveModel } from "../../model/spec.ts";
import { DEFAULT_SKILL } from "../skill.ts";

const DEFAULT_TIMEOUT_SECONDS = 2_400;
const MAX_SKILL_BYTES = 1024 * 1024;

type ProposerKind =
  | { kind: "mock" }
  | { kind: "model"; model: ModelSpec }
  | { kind: "claude"; model: string | null }
  | { kind: "command"; command: string; model: string | null };

/** Plain data, stored with a run. */
export type ProposerSettings = ProposerKind & { timeoutMs: number; skill: string };

export interface ProposerOptions {
  proposer?: string;
  proposerModel?: string;
  proposerBaseUrl?: string;
  proposerPrice?: string;
  proposeTimeout?: number;
  skill?: string;
}

type Options = ProposerOptions & Pick<EvaluationRequest, "maxCost" | "detach">;

export const claudeProgram = (): string => process.env.META_HARNESS_CLAUDE || "claude";

function isRunnable(program: string): boolean {
  const folders = program.includes("/") ? [""] : (process.env.PATH ?? "").split(delimiter);
  return folders.some((folder) => {
    try {
      accessSync(resolve(folder, program), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

function readSkill(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    throw new InputError("bad_skill", `--skill ${path} is not a file that can be read.`, { cause });
  }
  const text = new TextDecoder().decode(bytes);
  if (text.trim() === "" || text.includes("\0") || bytes.length > MAX_SKILL_BYTES) {
    throw new InputError("bad_skill", `--skill ${path} must hold UTF-8 text, and at most 1 MiB of it.`);
  }
  return text;
}

async function modelProposer(options: Options, { model: trialModel }: EvaluationSettings): Promise<ProposerKind> {
  const id = options.proposerModel ?? trialModel.id;
  if (isFixtureModel({ id })) {
    throw new InputError(
      "bad_proposer",
      "The scripted model cannot propose. Give --proposer-model anthropic/ID or openai/ID.",
    );
  }
  const sameProvider = id.split("/")[0] === trialModel.id.split("/")[0];
  const inherited = id === trialModel.id ? trialModel.price : undefined;
  const model = await resolveModel({
    model: id,
    baseUrl: options.proposerBaseUrl ?? (sameProvider ? trialModel.baseUrl : undefined),
    price: options.proposerPrice,
    maxCost: inherited ? undefined : options.maxCost,
    detach: options.detach,
  }).catch((cause: unknown) => {
    if (!(cause instanceof InputError)) throw cause;
    const message = cause.message.replace(/--(price|base-url)/g, "--proposer-$1");
    throw new InputError(cause.code, `The proposer's model: ${message}`, { cause });
  });
  return { kind: "model", model: { ...model, price: model.price ?? inherited } };
}

async function resolveKind(options: Options, evaluation: EvaluationSettings): Promise<ProposerKind> {
  const builtin = evaluation.evaluator.kind === "builtin";
  const hasRealModel = options.proposerModel !== undefined || (builtin && !isFixtureModel(evaluation.model));
  const given = options.proposer?.trim() ?? (hasRealModel ? "model" : "mock");
  const model = options.proposerModel ?? null;
  const command = /^command:\s*(\S.*)$/is.exec(given)?.[1];
  if (command) return { kind: "command", command, model };
  switch (given.toLowerCase()) {
    case "mock":
      if (builtin) return { kind: "mock" };
      throw new InputError(
        "bad_proposer",
        "The mock proposer can change only our own agent. With this evaluator give --proposer model, claude or command:CMD.",
      );
    case "model":
      return modelProposer(options, evaluation);
    case "claude":
      if (options.detach || isRunnable(claudeProgram())) return { kind: "claude", model };
      throw new InputError(
        "bad_proposer",
        `--proposer claude cannot find "${claudeProgram()}". Install Claude Code, or put its path in META_HARNESS_CLAUDE.`,
      );
    default:
      throw new InputError("bad_proposer", `"${given}" is not a proposer. Give mock, model, claude or command:CMD.`);
  }
}

/** Checks the flags before any work is queued. Throws `InputError`. */
export async function resolveProposer(options: Options, evaluation: EvaluationSettings): Promise<ProposerSettings> {
  const seconds = options.proposeTimeout ?? DEFAULT_TIMEOUT_SECONDS;
  if (!(seconds > 0 && seconds <= 7 * 24 * 3_600)) {
    throw new InputError("bad_timeout", "--propose-timeout must be above 0 seconds, and at most a week.");
  }
  return {
    ...(await resolveKind(options, evaluation)),
    timeoutMs: Math.ceil(seconds * 1_000),
    skill: options.skill === undefined ? DEFAULT_SKILL : readSkill(options.skill),
  };
}
