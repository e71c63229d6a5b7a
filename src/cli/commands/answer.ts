import { Command } from "commander";
import { action } from "../action.ts";

export const answerCommand = new Command("answer")
  .description("Answer a waiting branch, and let it go on")
  .argument("<branch>", "a branch id, or a run for its main line")
  .argument("<value>", "JSON if it parses, else text")
  .option("--id <id>", "which question, if several are open")
  .option("--detach", "only queue it, for a worker")
  .action(
    action(async (cli, branch: string, value: string, options: { id?: string; detach?: boolean }) => {
      const [{ jsonOrText }, { foreground }] = await Promise.all([
        import("../../runtime/mods.ts"),
        import("../foreground.ts"),
      ]);
      await foreground(cli, await (await cli.client()).answer(branch, jsonOrText(value), options), options);
    }),
  );
