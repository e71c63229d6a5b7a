import { Command } from "commander";
import { action } from "../action.ts";
import { jsonObjectOption } from "../json-option.ts";

export const answerCommand = new Command("answer")
  .description("Answer a waiting branch, and let it go on")
  .argument("<branch>", "a branch id, or a run for its main line")
  .argument("<value>", "JSON if it parses, else text")
  .option("--id <id>", "which question, if several are open")
  .option("--update <json|@file>", "also change a graph's state, through its reducers")
  .option("--detach", "only queue it, for a worker")
  .action(
    action(async (cli, branch: string, value: string, options: { id?: string; update?: string; detach?: boolean }) => {
      const [{ jsonOrText }, { foreground }] = await Promise.all([
        import("../../runtime/mods.ts"),
        import("../foreground.ts"),
      ]);
      const given = { id: options.id, update: jsonObjectOption("--update", options.update) };
      await foreground(cli, await (await cli.client()).answer(branch, jsonOrText(value), given), options);
    }),
  );
