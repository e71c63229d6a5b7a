import { Command } from "commander";
import type { RefineOptions } from "../../search/refine/start.ts";
import { action, wholeNumber } from "../action.ts";
import { withEvaluationFlags } from "../evaluation-flags.ts";
import { withGateFlags } from "../gate-flags.ts";
import { withProposerFlags } from "../proposer-flags.ts";
import { predicatesOption } from "./detect.ts";

const command = new Command("refine")
  .description("Find a run's main failure, propose a fix, screen it at the failure, and gate it")
  .argument("<run>", "a benchmark, a search, RUN/NAME or an import; its settings replace the defaults below")
  .option("--budget <n>", "proposals to try until one helps (default: 1)", wholeNumber(0))
  .option("--run-name <name>", "a name for the refinement, and for its folder in runs/")
  .option("--fresh", "set aside an earlier run of that name")
  .option("--screen-trials <n>", "forks from each failure; 0 skips the screen (default: 2)", wholeNumber(0, 100))
  .option("--skip-smoke", "where the screen is skipped, do not try a candidate on one task first")
  .option("--hint <text>", "text for the proposer")
  .option("--harness <harness>", "for an import: the agent that made it")
  .addOption(predicatesOption());

export const refineCommand = withEvaluationFlags(withProposerFlags(withGateFlags(command))).action(
  action(async (cli, run: string, options: RefineOptions) => {
    const { refineRequest } = await import("../../search/refine/start.ts");
    const { foreground } = await import("../foreground.ts");
    const client = await cli.client();
    const request = await refineRequest(client, run, options, {
      config: cli.config,
      configured: Object.keys(options).filter((name) => command.getOptionValueSource(name) === "config"),
      note: (text) => cli.output.note(text),
    });
    await foreground(cli, await client.start(request), { detach: options.detach, concurrency: request.maxRunning });
  }),
);
