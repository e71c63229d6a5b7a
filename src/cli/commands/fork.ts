import { Command } from "commander";
import type { Branch } from "../../store/records.ts";
import { action, wholeNumber } from "../action.ts";
import { jsonObjectOption, repeated } from "../json-option.ts";

interface Options {
  mod?: string[];
  update?: string;
  name?: string;
  count?: number;
  workflow?: string;
  include?: string[];
  harness?: string;
  detach?: boolean;
}

export const forkCommand = new Command("fork")
  .description("Start a new branch from any checkpoint, with its state and files")
  .argument("<checkpoint>", "an id, or BRANCH@STEP")
  .argument("[mods...]", "more KEY=VALUE pairs for --mod")
  .option("--mod <key=value>", "replace a value in the state, bypassing reducers (repeatable)", repeated)
  .option("--update <json|@file>", "change a graph's state through its reducers")
  .option("--name <name>", "a name for the fork")
  .option("--count <n>", "make several forks", wholeNumber(1, 1000))
  .option("--workflow <file>", "carry on with this code")
  .option("--include <glob>", "files that the new code reads (repeatable)", repeated)
  .option("--harness <harness>", "carry a trial on with this harness: a path or RUN/NAME")
  .option("--detach", "only queue it, for a worker")
  .action(
    action(async (cli, checkpoint: string, moreMods: string[], options: Options) => {
      const [{ parseMods }, { foreground }] = await Promise.all([
        import("../../runtime/mods.ts"),
        import("../foreground.ts"),
      ]);
      const mods = parseMods([...(options.mod ?? []), ...moreMods]);
      const update = jsonObjectOption("--update", options.update);
      const client = await cli.client();
      const { runId, checkpointId } = await client.checkpoint(checkpoint);
      const blobs = client.blobsFor(runId);
      // Only as typed: a `harness` in the config file names where searches start.
      const harness = forkCommand.getOptionValueSource("harness") === "cli" ? options.harness : undefined;
      const { prepareFork } = await import("../../api/fork.ts");
      Object.assign(
        mods,
        await prepareFork(client, checkpointId, { harness, blobs, note: (text) => cli.output.note(text) }),
      );
      cli.output.guardStdout();
      const workflow =
        options.workflow === undefined
          ? undefined
          : await (await import("../../api/start-workflow.ts")).storeWorkflow(client, blobs, options.workflow, {
              include: options.include,
              loadFirst: !options.detach,
            });
      const forks = await client.fork(checkpointId, {
        mods,
        update,
        workflow,
        name: options.name,
        count: options.count,
      });
      await foreground(cli, options.count === undefined ? (forks[0] as Branch) : forks, options);
    }),
  );
