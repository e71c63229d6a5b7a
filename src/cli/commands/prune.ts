import { Command } from "commander";
import { action, amount } from "../action.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

async function confirm(question: string): Promise<boolean> {
  const prompt = (await import("node:readline/promises")).createInterface({
    input: process.stdin,
    output: process.stderr,
  });
  const reply = await prompt.question(question).finally(() => prompt.close());
  return /^y/i.test(reply);
}

export const pruneCommand = new Command("prune")
  .description("Delete finished runs, with their history, and the blobs that nothing uses")
  .argument("[runs...]", "only these; otherwise every run whose branches have all ended")
  .option("--older-than <days>", "only runs that ended at least this long ago", amount)
  .option("--dry-run", "list the runs and delete nothing")
  .option("--yes", "do not ask first in a terminal")
  .action(
    action(async (cli, runs: string[], options: { olderThan?: number; dryRun?: boolean; yes?: boolean }) => {
      const { output } = cli;
      const { prunable, prune } = await import("../../runtime/client/prune.ts");
      const { store } = await cli.client();
      const request = { runs, olderThanMs: (options.olderThan ?? 0) * DAY_MS };
      const chosen = await prunable(store, request);
      const listed = (list: typeof chosen): object[] => list.map(({ id, name }) => ({ run_id: id, name }));
      const names = chosen.map(({ name }) => name).join(", ") || "none";
      const asks = chosen.length > 0 && runs.length === 0 && !options.yes && process.stdin.isTTY;
      if (options.dryRun || (asks && !(await confirm(`Delete ${chosen.length} finished runs (${names})? [y/N] `)))) {
        return output.result(
          { runs: listed(chosen), blobs: 0, bytes: 0, dry_run: true },
          `Nothing was deleted. Finished runs: ${names}.`,
        );
      }
      // What was agreed to, and no run that has ended since.
      const pruned = await prune(store, asks ? { ...request, runs: chosen.map(({ id }) => id) } : request);
      const text = `Deleted ${pruned.runs.length} runs and ${pruned.blobs} blobs (${(pruned.bytes / 2 ** 20).toFixed(1)} MB).`;
      output.result({ ...pruned, runs: listed(pruned.runs), dry_run: false }, text);
      output.next("runs");
    }),
  );
