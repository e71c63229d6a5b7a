import { type Command, InvalidArgumentError, Option } from "commander";
import { SANDBOX_MODES } from "../sandbox/sandbox.ts";
import { amount, wholeNumber } from "./action.ts";

function shareBelowOne(text: string): number {
  const share = text.endsWith("%") ? amount(text.slice(0, -1)) / 100 : amount(text);
  if (share < 1) return share;
  throw new InvalidArgumentError("Give a share below 1, such as 0.05 or 5%.");
}

/** The flags that say where trials run and how many at once. */
export function withSandboxFlags(command: Command): Command {
  return command
    .addOption(
      new Option("--sandbox <mode>", "where commands run (default: subprocess, which is no security boundary)")
        .choices(SANDBOX_MODES)
        .env("META_HARNESS_SANDBOX"),
    )
    .option("--image <name>", "the Docker image for tasks that name none")
    .option("--concurrency <n>", "trials at once, over all workers (default: 4)", wholeNumber(1, 1_000));
}

/** The flags of `EvaluationOptions`. Their defaults are the room's, so that a caller can tell what was given. */
export function withEvaluationFlags(command: Command): Command {
  command
    .option("--tasks <path>", "a folder of tasks, one task, or HumanEval JSON Lines (default: the fixture tasks)")
    .option("--limit <n>", "use only the first n tasks", wholeNumber(1))
    .option("--trials <n>", "trials for each task (default: 1)", wholeNumber(1, 1_000))
    .option("--model <model>", "anthropic/ID, openai/ID or scripted (default: scripted, a fixture)")
    .option("--base-url <url>", "the model's server")
    .option("--price <in,out>", "US dollars for a million input and output tokens")
    .option("--evaluator <evaluator>", "builtin, harbor or command:CMD (default: builtin)");
  return withSandboxFlags(command)
    .option("--max-cost <usd>", "wait instead of spending more than this", amount)
    .option("--max-tokens <n>", "wait instead of using more tokens than this", wholeNumber(0))
    .option("--max-unscored <share>", "wait if more of the trials stay unscored (default: 0.05)", shareBelowOne)
    .option("--no-prefix-reuse", "run every trial from scratch, sharing nothing with the parent's")
    .option("--detach", "queue the work for a worker, and return");
}
