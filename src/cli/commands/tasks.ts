import { Command } from "commander";
import { SANDBOX_FIELDS } from "../../api/evaluation-spec.ts";
import type { CheckResult } from "../../benchmark/check-tasks.ts";
import type { EvaluationRequest } from "../../benchmark/prepare.ts";
import type { FixOptions } from "../../tasks/from-commit.ts";
import { action } from "../action.ts";
import { withFlags } from "../flags.ts";

const add = new Command("add")
  .description("Make a task from a commit that fixed something")
  .option("--repo <dir>", "the repository", ".")
  .requiredOption("--fix <commit>", "the fixing commit: the task starts from its parent")
  .requiredOption("--test <command>", "a command that fails before the fix and passes after it")
  .option("--setup <command>", "runs once, with the network, before any trial")
  .option("--image <name>", "the Docker image that the task needs")
  .option("--instruction <text>", "what the agent is told (default: the commit's message)")
  .option("--id <id>", "the task's id (default: the repository's name and the commit)")
  .option("-o, --output <dir>", "the folder of tasks to add it to", "tasks")
  .action(
    action(async ({ output }, options: FixOptions) => {
      const { addTask } = await import("../../tasks/from-commit.ts");
      const task = await addTask(options);
      const lines = [
        `Wrote ${task.path}, which starts from ${task.commit.slice(0, 12)}.`,
        `Solution: ${task.solution.join(", ") || "no new or changed file"}`,
        ...(task.removed.length > 0 ? [`Removed: ${task.removed.join(", ")}`] : []),
        `Hidden tests: ${task.hidden.join(", ") || "none"}`,
      ];
      output.result(task, lines.join("\n"));
      if (!options.instruction)
        output.note("The instruction is the commit's message. Edit it if it gives the fix away.");
      output.next("tasks", "check", task.path);
    }),
  );

const check = withFlags(
  new Command("check")
    .description("Prove that each task's solution passes and that doing nothing fails")
    .argument("<path>", "a folder of tasks, one task, or HumanEval JSON Lines"),
  SANDBOX_FIELDS,
).action(
  action(async (cli, path: string, options: EvaluationRequest) => {
    const { loadTasks, resolveSettings, runLimits } = await import("../../benchmark/prepare.ts");
    const { foreground } = await import("../foreground.ts");
    const client = await cli.client();
    const draft = client.draft();
    const context = { blobs: draft.blobs, note: (text: string) => cli.output.note(text) };
    const settings = await resolveSettings(options, context);
    const input = { settings, tasks: await loadTasks({ path }, settings, context), path };
    const limits = runLimits(options);
    const branch = await client.start({ draft, workflow: "tasks-check", input, ...limits });
    await foreground(cli, branch, { concurrency: limits.maxRunning, json: ({ result }) => result });
    if (((await client.status(branch.branchId)).result as CheckResult | null)?.ok === false) process.exitCode = 1;
  }),
);

export const tasksCommand = new Command("tasks")
  .description("Make tasks and check them")
  .addCommand(add)
  .addCommand(check);
