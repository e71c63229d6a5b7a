import { Command } from "commander";
import type { Verdict } from "../../gate/verdict.ts";
import { table } from "../../ui/output.ts";
import { action, amount, type Cli } from "../action.ts";

interface Options {
  outcomes?: string;
  alpha?: number;
  perTask?: boolean;
}

async function verdictOn(cli: Cli, a: string, b: string, options: Options): Promise<Verdict> {
  const { checkAlpha, DEFAULT_ALPHA } = await import("../../gate/plan.ts");
  const { outcomes, alpha = DEFAULT_ALPHA } = options;
  checkAlpha(alpha);
  if (outcomes === undefined) {
    const { compareRuns } = await import("../../api/compare.ts");
    return compareRuns(await cli.client(), a, b, alpha);
  }
  const { pickByName, readOutcomeTable } = await import("../../gate/outcome-table.ts");
  const { compareSides } = await import("../../gate/verdict.ts");
  const sides = readOutcomeTable(outcomes);
  return compareSides(pickByName(sides, a, outcomes), pickByName(sides, b, outcomes), alpha);
}

export const compareCommand = new Command("compare")
  .description("Test whether B is better than A, task by task")
  .argument("<a>", "a run, RUN/NAME, or with --outcomes a harness in the table")
  .argument("<b>", "the same")
  .option("--outcomes <csv>", "a table with the columns task, harness, trial and reward")
  .option("--alpha <p>", "the accepted chance of calling B better when it is not (default: 0.05)", amount)
  .option("--per-task", "list each task on which they differ")
  .action(
    action(async (cli, a: string, b: string, options: Options) => {
      const verdict = await verdictOn(cli, a, b, options);
      const { describeVerdict } = await import("../../gate/describe.ts");
      const { points, signedPoints } = await import("../../gate/words.ts");
      const rows = verdict.per_task
        .filter(({ difference }) => options.perTask && difference !== 0)
        .sort((one, other) => other.difference - one.difference)
        .map((row) => [row.task, `${points(row.a)}%`, `${points(row.b)}%`, signedPoints(row.difference)]);
      const tasks = rows.length > 0 ? `\n\n${table(["TASK", "A", "B", "B - A"], rows)}` : "";
      cli.output.result(verdict, describeVerdict(verdict) + tasks);
    }),
  );
