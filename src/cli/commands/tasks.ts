import { Command } from "commander";
import { SANDBOX_FIELDS } from "../../api/evaluation-spec.ts";
import type { AddedTask, AddedTasks, AddRequest } from "../../benchmark/add-tasks.ts";
import type { CheckResult } from "../../benchmark/check-tasks.ts";
import type { EvaluationRequest } from "../../benchmark/prepare.ts";
import { oneLine } from "../../ui/output.ts";
import { action } from "../action.ts";
import { withFlags } from "../flags.ts";

function describe(task: AddedTask): string {
  return [
    `Wrote ${task.path}, which starts from ${task.commit.slice(0, 12)}.`,
    `Solution: ${task.solution.join(", ") || "no new or changed file"}`,
    ...(task.removed.length > 0 ? [`Removed: ${task.removed.join(", ")}`] : []),
    `Hidden tests: ${task.hidden.join(", ") || "none"}`,
    `Test command: ${task.test_command}`,
  ].join("\n");
}

function summarise({ added, skipped }: AddedTasks): string {
  return [
    ...skipped.map(({ fix, reason }) => `Skipped ${fix.slice(0, 8)}: ${oneLine(reason, 160)}`),
    ...added.map(({ path }) => `Wrote ${path}`),
    `${added.length} of ${added.length + skipped.length} commits made a task.`,
  ].join("\n");
}

const add = withFlags(
  new Command("add")
    .description("Make tasks from commits whose tests fail before them and pass after")
    .option("--repo <dir>", "the repository", ".")
    .requiredOption(
      "--fix <commits>",
      "a commit, or a range such as main~50..main; may be repeated",
      (name, earlier: string[] | undefined) => [...(earlier ?? []), name],
    )
    .requiredOption("--test <command>", "runs the tests; it is narrowed to those that each commit touched")
    .option("-o, --output <dir>", "the folder of tasks to add them to", "tasks"),
  {
    setup: { type: "text", value: "<command>", help: "prepares the workspace, with the network, before any trial" },
    limit: { type: "whole", least: 1, value: "<n>", help: "stop after this many tasks" },
    instruction: {
      type: "text",
      value: "<text>",
      help: "what the agent is told (default: what the failing tests say)",
    },
    id: { type: "text", value: "<id>", help: "the task's id (default: the repository's name and the commit)" },
    image: { type: "text", value: "<name>", help: "the Docker image that the tasks need" },
    sandbox: SANDBOX_FIELDS.sandbox,
  },
).action(
  action(async ({ output }, request: AddRequest) => {
    const { addTasks, namesOneCommit } = await import("../../benchmark/add-tasks.ts");
    const result = await addTasks(request, (text) => output.note(text));
    const only = namesOneCommit(request) ? result.added[0] : undefined;
    output.result(only ?? result, only ? describe(only) : summarise(result));
    output.next("tasks", "check", only?.path ?? request.output);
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
