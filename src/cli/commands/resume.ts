import { Command } from "commander";
import { action, amount, wholeNumber } from "../action.ts";

interface Options {
  maxCost?: number;
  maxTokens?: number;
  budget?: number;
  detach?: boolean;
}

export const resumeCommand = new Command("resume")
  .description("Go on after a crash, a failure or a pause")
  .argument("<branch>", "a branch id, or a run for its main line")
  .option("--max-cost <usd>", "a new spend cap for the run", amount)
  .option("--max-tokens <n>", "a new token cap for the run", wholeNumber(1))
  .option("--budget <n>", "run an ended search on to this many iterations", wholeNumber(0))
  .option("--detach", "only queue it, for a worker")
  .action(
    action(async (cli, branch: string, options: Options) => {
      // The config file's values are for new runs: they must not undo a cap that was raised, or change a budget.
      const typed = (name: keyof Options): number | undefined =>
        resumeCommand.getOptionValueSource(name) === "cli" ? (options[name] as number) : undefined;
      const budget = typed("budget");
      const { foreground } = await import("../foreground.ts");
      const request = {
        maxCostUsd: typed("maxCost"),
        maxTokens: typed("maxTokens"),
        mods: budget === undefined ? {} : { budget },
      };
      await foreground(cli, await (await cli.client()).resume(branch, request), options);
    }),
  );
