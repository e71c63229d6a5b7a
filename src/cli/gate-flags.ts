import type { Command } from "commander";
import { amount, wholeNumber } from "./action.ts";

/** The flags of `HoldoutOptions`. */
export function withGateFlags(command: Command): Command {
  return command
    .option("--holdout <path|share>", "tasks that no proposer sees, on which the gate tests the winner")
    .option("--holdout-seed <n>", "picks the tasks that a share holds out (default: 0)", wholeNumber(0))
    .option("--gate-trials <n>", "trials for each held-out task (default: that of --trials)", wholeNumber(1, 1_000))
    .option("--alpha <p>", "the chance of a false promotion, for the whole run (default: 0.05)", amount)
    .option("--looks <n>", "how often the run and its forks may use the gate (default: 1)", wholeNumber(1, 1_000));
}
