import { Command } from "commander";
import { InputError } from "../../base/errors.ts";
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
  .argument("[runs...]", "names or whole ids; without any, every finished run that is not a thread")
  .option("--older-than <days>", "only runs, and idle threads, that ended at least this long ago", amount)
  .option("--dry-run", "list the runs and delete nothing")
  .option("--yes", "delete without naming the runs, and without being asked")
  .action(
    action(async (cli, runs: string[], options: { olderThan?: number; dryRun?: boolean; yes?: boolean }) => {
      const { output } = cli;
      const { prunable, prune } = await import("../../runtime/client/prune.ts");
      const { store } = await cli.client();
      const request = {
        runs: runs.length > 0 ? runs : undefined,
        olderThanMs: options.olderThan === undefined ? undefined : Math.min(options.olderThan * DAY_MS, Date.now()),
      };
      const chosen = await prunable(store, request);
      const listed = (list: typeof chosen): object[] => list.map(({ id, name }) => ({ run_id: id, name }));
      const names = chosen.map(({ name }) => name).join(", ") || "none";
      const asks = chosen.length > 0 && runs.length === 0 && !options.yes && !options.dryRun;
      if (asks && !process.stdin.isTTY) {
        throw new InputError(
          "needs_confirmation",
          `Nothing was deleted. Name the runs, or give --yes to delete all ${chosen.length} that --dry-run lists.`,
        );
      }
      if (options.dryRun || (asks && !(await confirm(`Delete ${chosen.length} finished runs (${names})? [y/N] `)))) {
        return output.result(
          { runs: listed(chosen), blobs: 0, bytes: 0, dry_run: true },
          `Nothing was deleted. Finished runs: ${names}.`,
        );
      }
      // What was agreed to, and no run that has ended since.
      const pruned = await prune(store, options.yes ? request : { ...request, runs: chosen.map(({ id }) => id) });
      const text = `Deleted ${pruned.runs.length} runs and ${pruned.blobs} blobs (${(pruned.bytes / 2 ** 20).toFixed(1)} MB).`;
      output.result({ ...pruned, runs: listed(pruned.runs), dry_run: false }, text);
      output.next("runs");
    }),
  );
