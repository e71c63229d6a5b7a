import { resolve } from "node:path";
import { Command } from "commander";
import { InputError } from "../../base/errors.ts";
import { action } from "../action.ts";

export const replayCommand = new Command("replay")
  .description("Turn a simulator trace into a page that scrubs through it")
  .argument("<trace>", "a file from sim --export")
  .option("-o, --output <file>", "the HTML file to write", "replay.html")
  .action(
    action(async ({ output }, tracePath: string, options: { output: string }) => {
      const { writePage } = await import("../../ui/pages/document.ts");
      const { readTrace, replayPage } = await import("../../ui/pages/replay/page.ts");
      const path = resolve(options.output);
      if (path === resolve(tracePath)) {
        throw new InputError("bad_output", "The page would overwrite its trace. Name another file with -o.");
      }
      writePage(path, replayPage(readTrace(tracePath)));
      output.result({ path }, `Wrote ${options.output}. Open it in a browser.`);
    }),
  );
