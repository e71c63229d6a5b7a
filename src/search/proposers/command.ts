import { readClaudeStream } from "./claude.ts";
import { runOutside } from "./outside.ts";
import type { Proposer } from "./proposer.ts";

/** The user's own command, with the prompt on stdin. It may well run Claude Code, whose stream then says what it spent. */
export const commandProposer: Proposer<{ command: string; model: string | null }> = {
  usage: "command:CMD",
  resolve: async ({ argument, proposerModel }) => ({ command: argument, model: proposerModel ?? null }),
  propose: (brief, { command, ...settings }) =>
    runOutside(brief, { ...settings, program: "sh", args: ["-c", command], read: readClaudeStream }),
};
