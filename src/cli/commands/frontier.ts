import { Command } from "commander";
import { InputError } from "../../base/errors.ts";
import { action } from "../action.ts";

export const frontierCommand = new Command("frontier")
  .description("Show a search's candidates and verdict")
  .argument("<branch>", "a run's name, or the id of one of its forks")
  .option("--write [folder]", "also write the run's files again from the database (default: runs)")
  .action(
    action(async (cli, reference: string, { write }: { write?: string | true }) => {
      const { readSearch } = await import("../../search/read.ts");
      const { writeView } = await import("../../search/view.ts");
      const { describeSearch } = await import("../presenters/search.ts");
      const client = await cli.client();
      const search = await readSearch(client, reference);
      if (!search) throw new InputError("not_a_search", `${reference} is not a search, so it has no frontier.`);
      const { iteration, fixture, frontier, candidates, full_eval, looks, promoted, holdout_isolated } = search;
      const shown = { iteration, fixture, ...frontier, candidates, full_eval, looks, promoted, holdout_isolated };
      cli.output.result(shown, await describeSearch(client, search));
      if (write === undefined) return;
      const runsFolder = write === true ? "runs" : write;
      cli.output.note(`Wrote ${await writeView(client, search.branch.branchId, { runsFolder, thorough: true })}`);
    }),
  );
