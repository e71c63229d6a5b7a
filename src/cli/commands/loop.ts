import { Command } from "commander";
import type { SearchOptions } from "../../search/start.ts";
import { action, amount, wholeNumber } from "../action.ts";
import { withEvaluationFlags } from "../evaluation-flags.ts";
import { withGateFlags } from "../gate-flags.ts";
import { withProposerFlags } from "../proposer-flags.ts";

/** A project's settings for real searches must not get in the way of `--mock-bench`, nor make it spend. */
const REAL_SEARCH_ONLY = ["holdout", "baseline", "proposer", "evaluator", "maxCost"] as const;

const command = new Command("loop")
  .description("Search for a better harness: propose, validate, benchmark, repeat")
  .option("--budget <n>", "iterations after scoring the starting harness (default: 3)", wholeNumber(0))
  .option("--harness <harness>", "where to start: a file, a folder or RUN/NAME (default: the bundled harness)")
  .option("--run-name <name>", "a name for the run, and for its folder in runs/")
  .option("--fresh", "set aside an earlier run of that name")
  .option("--plan", "print the trials, the likely cost and the gain that could be detected; run nothing")
  .option("--baseline <run>", "take the starting harness's score from an earlier benchmark or search")
  .option("--full-eval", "run the winner again, five trials for each search task")
  .option("--skip-smoke", "benchmark a candidate without trying it on one task first")
  .option("--hint <text>", "text for the proposer");

export const loopCommand = withEvaluationFlags(withProposerFlags(withGateFlags(command)))
  .option("--mock-bench", "a fixture: made-up scores and the mock proposer, for trying the runtime")
  .option("--mock-delay <seconds>", "how long each made-up benchmark takes", amount)
  .action(
    action(async (cli, flags: SearchOptions & { plan?: boolean }) => {
      const options = { ...flags };
      for (const name of flags.mockBench ? REAL_SEARCH_ONLY : []) {
        if (command.getOptionValueSource(name) === "config") delete options[name];
      }
      const { planSearch, searchRequest } = await import("../../search/start.ts");
      const surroundings = { config: cli.config, note: (text: string) => cli.output.note(text) };
      const client = await cli.client();
      if (flags.plan) {
        const { describeSearchPlan } = await import("../presenters/search-plan.ts");
        const plan = await planSearch(client, options, surroundings);
        cli.output.result(plan, describeSearchPlan(plan));
        return;
      }
      const { foreground } = await import("../foreground.ts");
      const request = await searchRequest(client, options, surroundings);
      await foreground(cli, await client.start(request), { detach: flags.detach, concurrency: request.maxRunning });
    }),
  );
