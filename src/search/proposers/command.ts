import { existsSync } from "node:fs";
import { InputError } from "../../base/errors.ts";
import { runProgram } from "../../sandbox/program.ts";
import { readClaudeStream } from "./claude.ts";
import { runOutside } from "./outside.ts";
import type { Proposer } from "./proposer.ts";

/** A program and its first argument, as plain words that the shell takes as they are. */
const PLAIN_START = /^([\w./+-]+)(?:[ \t]+([\w./+-]+))?(?=\s|$)/;
const SCRIPT = /^[^/].*\.(py|[cm]?[jt]s|sh|rb|pl)$/;

/** The mistakes that show without running the command, which may well cost money. */
async function mistakeIn(command: string): Promise<string | undefined> {
  const parsed = await runProgram("sh", ["-n", "-c", command]);
  if (parsed.exitCode !== 0) return parsed.stderr.trim();
  const [, program, argument = ""] = PLAIN_START.exec(command) ?? [];
  if (program === undefined) return undefined;
  const isRelative = program.includes("/") && !program.startsWith("/");
  const local = isRelative ? program : SCRIPT.test(argument) && !/^(echo|printf|touch)$/.test(program) && argument;
  if (local && existsSync(local))
    return `It runs in the proposer's folder, where there is no ${local}. Write "$META_HARNESS_PROJECT/${local}".`;
  const found = await runProgram("sh", ["-c", 'command -v "$0"', program]);
  return found.exitCode === 0 ? undefined : `${program} was not found.`;
}

/** The user's own command, with the prompt on stdin. It may well run Claude Code, whose stream then says what it spent. */
export const commandProposer: Proposer<{ command: string; model: string | null }> = {
  usage: "command:CMD",
  resolve: async ({ argument, proposerModel }) => ({ command: argument, model: proposerModel ?? null }),
  async checkReady({ command }) {
    const mistake = await mistakeIn(command);
    if (mistake) throw new InputError("bad_proposer", `The proposer's command cannot start. ${mistake}`);
  },
  propose: (brief, { command, ...settings }) =>
    runOutside(brief, { ...settings, program: "sh", args: ["-c", command], read: readClaudeStream }),
};
