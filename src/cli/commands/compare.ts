import { Command } from "commander";
import { COMPARE_FIELDS, type CompareSpec } from "../../api/evaluation-spec.ts";
import { table } from "../../ui/output.ts";
import { action } from "../action.ts";
import { withFlags } from "../flags.ts";

const command = new Command("compare")
  .description("Test whether B is better than A, task by task")
  .argument("<a>", "a run, RUN/NAME, or with --outcomes a harness in the table")
  .argument("<b>", "the same");

export const compareCommand = withFlags(command, COMPARE_FIELDS)
  .option("--per-task", "list each task on which they differ")
  .action(
    action(async (cli, a: string, b: string, { perTask, ...spec }: CompareSpec & { perTask?: boolean }) => {
      const { compare } = await import("../../api/compare.ts");
      const { describeVerdict } = await import("../../gate/describe.ts");
      const { unitsFor } = await import("../../gate/words.ts");
      const verdict = await compare(cli.client, a, b, spec);
      const { level, change } = unitsFor(verdict.pass_or_fail);
      const rows = verdict.per_task
        .filter(({ difference }) => perTask && difference !== 0)
        .sort((one, other) => other.difference - one.difference)
        .map((row) => [row.task, level(row.a), level(row.b), change(row.difference)]);
      const tasks = rows.length > 0 ? `\n\n${table(["TASK", "A", "B", "B - A"], rows)}` : "";
      cli.output.result(verdict, describeVerdict(verdict) + tasks);
    }),
  );
