import { statSync } from "node:fs";
import { InputError } from "../../base/errors.ts";
import { readText } from "../../base/text.ts";
import { DEFAULT_SKILL } from "../prompt.ts";
import type { ProposerSettings } from "../state.ts";
import { askProposer } from "./ask.ts";
import { claudeProposer } from "./claude.ts";
import { commandProposer } from "./command.ts";
import { modelProposer } from "./model.ts";
import type { Proposer, ProposerRequest, Start } from "./proposer.ts";
import { reflectProposer } from "./reflect.ts";

const DEFAULT_TIMEOUT_SECONDS = 2_400;
const MAX_SKILL_CHARACTERS = 1024 * 1024;

const PROPOSERS: Proposer[] = [modelProposer, reflectProposer, claudeProposer, commandProposer, askProposer];

/** For a proposer of a later room. */
export function addProposer(proposer: Proposer): void {
  if (!PROPOSERS.includes(proposer)) PROPOSERS.push(proposer);
}

const choices = (): string => PROPOSERS.flatMap(({ usage, fixture }) => (fixture ? [] : usage)).join(", ");

export function proposerOf({ kind }: Pick<ProposerSettings, "kind">): Proposer {
  const found = PROPOSERS.find(({ usage }) => usage.split(":")[0] === kind);
  if (found) return found;
  throw new InputError("bad_proposer", `"${kind}" is not a proposer. Give one of: ${choices()}.`);
}

/** Reads `--proposer`. Throws `InputError`. */
export function parseProposer(text: string): { proposer: Proposer; kind: string; argument: string } {
  const [, name = "", argument = ""] = /^\s*([^:]*?)\s*(?::\s*(.*))?$/s.exec(text) ?? [];
  const kind = name.toLowerCase();
  const proposer = proposerOf({ kind });
  if (proposer.usage.includes(":") === (argument !== "")) return { proposer, kind, argument };
  throw new InputError("bad_proposer", `"${text}" is not a proposer. Write it as ${proposer.usage}.`);
}

function readSkill(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new InputError("bad_skill", `--skill ${path} is not a file.`);
  const text = readText(path);
  if (text.trim() !== "" && text.length <= MAX_SKILL_CHARACTERS) return text;
  throw new InputError("bad_skill", `--skill ${path} must hold text, and at most 1 MiB of it.`);
}

/** Checks the request before any work is queued. Throws `InputError`. */
export async function resolveProposer(request: ProposerRequest, start: Start): Promise<ProposerSettings> {
  if (request.proposer === undefined) {
    throw new InputError(
      "bad_proposer",
      `Nothing would write the candidates. Give --proposer-model anthropic/ID or openai/ID, or a --proposer: ${choices()}.`,
    );
  }
  if (request.proposeTimeout === 0) throw new InputError("bad_timeout", "--propose-timeout must be above 0 seconds.");
  const { proposer, kind, argument } = parseProposer(request.proposer);
  return {
    ...(await proposer.resolve({ ...request, argument }, start)),
    kind,
    timeoutMs: Math.ceil((request.proposeTimeout ?? DEFAULT_TIMEOUT_SECONDS) * 1_000),
    skill: request.skill === undefined ? DEFAULT_SKILL : readSkill(request.skill),
  };
}
