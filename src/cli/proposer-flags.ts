import type { Command } from "commander";
import { amount } from "./action.ts";

/** The flags of `ProposerOptions`. */
export function withProposerFlags(command: Command): Command {
  return command
    .option(
      "--proposer <proposer>",
      "mock, model, claude or command:CMD (default: model, or mock on the scripted model)",
    )
    .option("--proposer-model <model>", "the model that writes candidates (default: that of --model)")
    .option("--proposer-base-url <url>", "its server (default: --base-url, for the same provider)")
    .option("--proposer-price <in,out>", "its US dollars for a million input and output tokens")
    .option("--propose-timeout <seconds>", "the limit for one proposal (default: 2400)", amount)
    .option("--skill <file>", "instructions that replace the proposer's default ones");
}
