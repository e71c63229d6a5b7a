import { Command } from "commander";
import type { Surroundings } from "../../api/loop.ts";
import { LOOP_FIELDS, type LoopSpec } from "../../api/loop-spec.ts";
import { action, type Cli } from "../action.ts";
import { withFlags } from "../flags.ts";

export const surroundingsOf = async (cli: Cli, command: Command): Promise<Surroundings> => ({
  database: (await cli.client()).location,
  config: cli.config,
  configured: Object.keys(command.opts()).filter((name) => command.getOptionValueSource(name) === "config"),
  note: (text) => cli.output.note(text),
});

const command = new Command("loop")
  .description("Search for a better harness: propose, validate, benchmark, repeat")
  .option("--plan", "print the trials, the likely cost and the gain that could be detected; run nothing");

export const loopCommand = withFlags(command, LOOP_FIELDS).action(
  action(async (cli, { plan, ...spec }: LoopSpec & { plan?: boolean }) => {
    const { loopRequest, planLoop } = await import("../../api/loop.ts");
    const client = await cli.client();
    const surroundings = await surroundingsOf(cli, command);
    if (plan) {
      const { describeSearchPlan } = await import("../presenters/search-plan.ts");
      const planned = await planLoop(client, spec, surroundings);
      return cli.output.result(planned, describeSearchPlan(planned));
    }
    const { foreground } = await import("../foreground.ts");
    const request = await loopRequest(client, spec, surroundings);
    await foreground(cli, await client.start(request), { detach: spec.detach, concurrency: request.maxRunning });
  }),
);
