import { Command, Option } from "commander";
import { PROGRAM_FIELDS } from "../../api/evaluation-spec.ts";
import { SANDBOX_CHOICES } from "../../sandbox/sandbox.ts";
import { action, amount, wholeNumber } from "../action.ts";
import { LESS_COMMON, withFlags } from "../flags.ts";
import type { SolveOptions } from "../solve.ts";

const { program, trialTimeout, mount, env, network, allowModel } = PROGRAM_FIELDS;

const OWN_AGENT_FIELDS = {
  program: { ...program, help: "your own agent, as command:CMD, in place of the built-in one" },
  trialTimeout: { ...trialTimeout, help: "the limit on your own agent's run (default: 1800)" },
  ...{ mount, env, network, allowModel },
};

export const solveCommand = new Command("solve")
  .description("Have the agent do a piece of real work on a copy of a folder, and give the patch")
  .argument("<instruction>", "what to do")
  .option("--workspace <dir>", "the folder to work on; it is only read", ".")
  .option("--harness <harness>", "a path or RUN/NAME (default: the starting harness)")
  .option("--test <command>", "the tests that the agent's work must pass")
  .option(
    "--model <model>",
    "PROVIDER/ID, such as anthropic/ID or openai/ID, or scripted, which knows only the fixture tasks",
  )
  .option("--base-url <url>", "the model's server")
  .option("--max-cost <usd>", "wait instead of spending more than this", amount)
  .option("--run-name <name>", "a name for the run")
  .action(
    action(async (cli, instruction: string, options: SolveOptions) =>
      (await import("../solve.ts")).solve(cli, instruction, options),
    ),
  );

withFlags(solveCommand, OWN_AGENT_FIELDS)
  .optionsGroup(LESS_COMMON)
  .option("--test-timeout <seconds>", "the limit for one run of them (default: 60)", wholeNumber(1, 86_400))
  .option("--price <in,out>", "US dollars for a million input and output tokens")
  .option("--reasoning-effort <effort>", "how hard the model thinks, such as low or high")
  .option("--max-output-tokens <n>", "the limit on one reply, reasoning included", wholeNumber(1))
  .option("--max-tokens <n>", "wait instead of using more tokens than this", wholeNumber(0))
  .addOption(
    new Option("--sandbox <mode>", "where commands run (default: auto, which is bubblewrap, else Docker)")
      .choices(SANDBOX_CHOICES)
      .env("META_HARNESS_SANDBOX"),
  )
  .option("--image <name>", "the Docker image")
  .option("--detach", "queue the work for a worker, and return");
