import { Command } from "commander";
import { TAKES_NEW_CODE } from "../../api/served-thread.ts";
import { InputError } from "../../base/errors.ts";
import { toWire } from "../../store/wire.ts";
import { action, amount, type Cli, wholeNumber } from "../action.ts";
import { repeated } from "../json-option.ts";

interface Options {
  maxCost?: number;
  maxTokens?: number;
  budget?: number;
  workflow?: string;
  include?: string[];
  all?: boolean;
  detach?: boolean;
}

async function moveEveryBranch(cli: Cli, workflow: string, include: string[] | undefined): Promise<void> {
  const { moveAll } = await import("../../api/move.ts");
  const { moved, refused } = await moveAll(await cli.client(), workflow, include);
  const lines = [
    ...moved.map(({ name, branchId }) => `Moved ${name} (${branchId}).`),
    ...refused.map(({ name, branchId, reason }) => `Left ${name} (${branchId}) on its code. ${reason}`),
  ];
  const text = lines.join("\n") || `No branch is waiting on an earlier version of ${workflow}.`;
  cli.output.result({ moved: moved.map(toWire), refused: refused.map(toWire) }, text);
  if (/\.json(:|$)/i.test(workflow)) cli.output.note(`Served threads are not moved this way. ${TAKES_NEW_CODE}`);
  if (refused.length > 0) process.exitCode = 1;
}

export const resumeCommand = new Command("resume")
  .description("Go on after a crash, a failure or a pause")
  .argument("[branch]", "a branch id, or a run for its main line")
  .option("--max-cost <usd>", "a new spend cap for the run", amount)
  .option("--max-tokens <n>", "a new token cap for the run", wholeNumber(1))
  .option("--budget <n>", "run an ended search on to this many iterations", wholeNumber(0))
  .option("--workflow <file>", "move a waiting or failed branch to this code")
  .option("--include <glob>", "files that the new code reads (repeatable)", repeated)
  .option("--all", "in place of a branch: move every waiting branch that was started from --workflow's file")
  .option("--detach", "only queue it, for a worker")
  .action(
    action(async (cli, branch: string | undefined, options: Options) => {
      const { include, all = false } = options;
      const workflow = resumeCommand.getOptionValueSource("workflow") === "cli" ? options.workflow : undefined;
      if (all ? branch !== undefined || workflow === undefined : branch === undefined) {
        throw new InputError("bad_usage", "Give a branch to resume, or --all with --workflow FILE.");
      }
      if (workflow !== undefined) cli.output.guardStdout();
      if (branch === undefined) return moveEveryBranch(cli, workflow as string, include);
      // The config file's values are for new runs: they must not undo a cap that was raised, or change a budget.
      const typed = (name: keyof Options): number | undefined =>
        resumeCommand.getOptionValueSource(name) === "cli" ? (options[name] as number) : undefined;
      const budget = typed("budget");
      const { foreground } = await import("../foreground.ts");
      const request = {
        maxCostUsd: typed("maxCost"),
        maxTokens: typed("maxTokens"),
        mods: budget === undefined ? {} : { budget },
      };
      const client = await cli.client();
      const resumed =
        workflow === undefined
          ? await client.resume(branch, request)
          : await (await import("../../api/move.ts")).resumeOn(client, branch, workflow, { ...request, include });
      await foreground(cli, resumed, options);
    }),
  );
