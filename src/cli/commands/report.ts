import { resolve } from "node:path";
import { Command } from "commander";
import { action } from "../action.ts";

export const reportCommand = new Command("report")
  .description("Write a run's verdict, scores, diffs and outputs as one HTML page")
  .argument("<run>", "a run's name or id")
  .option("-o, --output <file>", "the HTML file to write", "report.html")
  .action(
    action(async (cli, reference: string, options: { output: string }) => {
      const { writePage } = await import("../../ui/pages/document.ts");
      const { reportPage } = await import("../../ui/pages/report/page.ts");
      const client = await cli.client();
      const path = resolve(options.output);
      writePage(path, await reportPage(client, await client.run(reference)));
      cli.output.result({ path }, `Wrote ${options.output}. Open it in a browser.`);
    }),
  );
