import { Command, Option } from "commander";
import { InputError } from "../../base/errors.ts";
import type { EvaluationOptions } from "../../benchmark/prepare.ts";
import type { BenchmarkInput } from "../../benchmark/settings.ts";
import { action } from "../action.ts";
import { withEvaluationFlags } from "../evaluation-flags.ts";

interface BenchmarkOptions extends EvaluationOptions {
  harness?: string;
  agent?: "oracle" | "noop";
  parent?: string;
  runName?: string;
  fresh?: boolean;
}

export const benchmarkCommand = withEvaluationFlags(
  new Command("benchmark")
    .description("Score one harness on a set of tasks")
    .option("--harness <harness>", "a file, a folder or RUN/NAME (default: the starting harness)")
    .addOption(
      new Option("--agent <agent>", "apply each task's solution, or do nothing, in place of a harness").choices([
        "oracle",
        "noop",
      ]),
    ),
)
  .option("--parent <run>", "an earlier benchmark, whose trials are shared as far as this harness repeats them")
  .option("--run-name <name>", "a name for the run")
  .option("--fresh", "set aside an earlier run of that name")
  .action(
    action(async (cli, flags: BenchmarkOptions) => {
      const { startingHarnessPath } = await import("../../demo/variants.ts");
      const { harnessProblem, loadTasks, resolveSettings, runLimits } = await import("../../benchmark/prepare.ts");
      const { hasSolution } = await import("../../tasks/task.ts");
      const { resolveHarness } = await import("../../search/resolve-harness.ts");
      const { foreground } = await import("../foreground.ts");
      const client = await cli.client();
      const draft = client.draft();
      const { blobs } = draft;
      const context = { blobs, config: cli.config, note: (text: string) => cli.output.note(text) };
      const { agent, runName, fresh } = flags;
      // No model is called, so one that the project's settings name needs no key.
      const options = agent ? { ...flags, model: undefined, baseUrl: undefined, maxCost: undefined } : flags;
      const settings = await resolveSettings(options, context);
      const foreign = settings.evaluator.kind !== "builtin";

      let harness: string | null = null;
      if (!agent) {
        if (foreign && !flags.harness) throw new InputError("no_harness", "An outside evaluator needs --harness.");
        const reference = flags.harness ?? startingHarnessPath();
        harness = await resolveHarness(client, reference, blobs, { foreign });
        const problem = await harnessProblem(blobs, settings, harness);
        if (problem) throw new InputError("bad_harness", `The harness ${reference} cannot run: ${problem}`);
      }
      const parent = flags.parent === undefined ? undefined : await client.status(flags.parent);
      if (parent && parent.workflow !== "benchmark") {
        throw new InputError("bad_parent", `--parent needs a benchmark, and ${flags.parent} is a ${parent.workflow}.`);
      }
      const tasks = await loadTasks({ path: flags.tasks, limit: flags.limit }, settings, context);
      for (const task of agent === "oracle" && !foreign ? tasks : []) {
        if (await hasSolution(blobs, task)) continue;
        throw new InputError("no_solution", `Task ${task.id} has no solution, which --agent oracle needs.`);
      }

      const input: BenchmarkInput = { settings, tasks, harness, agent: agent ?? "harness", parent: parent?.branchId };
      const limits = runLimits(options);
      const branch = await client.start({ draft, workflow: "benchmark", input, runName, fresh, ...limits });
      await foreground(cli, branch, {
        detach: flags.detach,
        concurrency: limits.maxRunning,
        json: ({ result }) => result,
      });
    }),
  );
