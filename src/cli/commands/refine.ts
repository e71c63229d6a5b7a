import { Command } from "commander";
import { REFINE_FIELDS, type RefineSpec } from "../../api/loop-spec.ts";
import { action } from "../action.ts";
import { withFlags } from "../flags.ts";
import { surroundingsOf } from "./loop.ts";

const command = new Command("refine")
  .description("Find a run's main failure, propose a fix, screen it at the failure, and gate it")
  .argument("<run>", "a benchmark, a search, RUN/NAME or an import; its settings replace the defaults below");

export const refineCommand = withFlags(command, REFINE_FIELDS).action(
  action(async (cli, run: string, spec: RefineSpec) => {
    const { refineRequest } = await import("../../api/refine.ts");
    const { foreground } = await import("../foreground.ts");
    const client = await cli.client();
    const request = await refineRequest(client, run, spec, await surroundingsOf(cli, command));
    await foreground(cli, await client.start(request), { detach: spec.detach, concurrency: request.maxRunning });
  }),
);
