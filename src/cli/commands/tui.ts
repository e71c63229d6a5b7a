import { Command } from "commander";
import { openTui, requireTerminal } from "../../ui/tui/open.ts";
import { action } from "../action.ts";

export const tuiCommand = new Command("tui")
  .description("Watch and steer runs in the terminal (the default there)")
  .argument("[run]", "the run to open")
  .action(
    action(async (cli, run: string | undefined) => {
      requireTerminal("tui", cli.output.command("runs"));
      const { WorkerProcesses } = await import("../../ui/tui/worker-processes.ts");
      await openTui({
        client: await cli.client(),
        run,
        chaos: process.env.META_HARNESS_CHAOS === "1",
        processes: new WorkerProcesses({ db: cli.db }),
      });
    }),
  );
