import { createReadStream, statSync } from "node:fs";
import { Command } from "commander";
import { headOf, isGzip } from "../../base/file-head.ts";
import { formatScore } from "../../benchmark/score.ts";
import { toWire } from "../../store/wire.ts";
import { oneLine } from "../../ui/output.ts";
import { action, type Cli } from "../action.ts";

const MOST_REMARKS = 20;

async function importLogs(cli: Cli, path: string, runName: string | undefined): Promise<void> {
  const { findTraces, importTraces } = await import("../../benchmark/import-traces.ts");
  const finder = findTraces(path);
  const { run, score, meanReward, skipped, warnings } = await importTraces(await cli.client(), finder, runName);
  const remarks = [
    ...skipped.map((remark) => `skipped ${remark.path}: ${remark.reason}`),
    ...warnings.map((remark) => `warning: ${remark.path}: ${remark.reason}`),
  ];
  for (const remark of remarks.slice(0, MOST_REMARKS)) cli.output.note(oneLine(remark, 400));
  if (remarks.length > MOST_REMARKS) cli.output.note(`${remarks.length - MOST_REMARKS} more: --json lists them all.`);
  const { passed, failed, unscored } = score;
  const trials = passed + failed + unscored;
  const means = { score: score.score, meanReward };
  const byTask =
    score.score !== null && score.score !== meanReward
      ? ` By task, over the scored trials: ${formatScore(score.score)}.`
      : "";
  cli.output.result(
    {
      ...(toWire({
        runId: run.runId,
        name: run.name,
        trials,
        passed,
        failed,
        unscored,
        ...means,
        skipped,
        warnings,
      }) as object),
      metrics: score.metrics,
    },
    `Imported ${trials} ${trials === 1 ? "trial" : "trials"} as ${run.name}: ` +
      `${passed} passed, ${failed} failed, ${unscored} unscored.` +
      (score.score === null ? "" : `\nMean reward: ${formatScore(meanReward)}.${byTask}`),
  );
  cli.output.next("detect", run.name);
}

async function importArchive(cli: Cli, path: string, runName: string | undefined): Promise<void> {
  const client = await cli.client();
  const summary = await client.importArchive(createReadStream(path), runName);
  const branches = await client.branchSummaries(summary.runId);
  const trials = branches.filter(({ kind, workflow }) => kind === "child" && /(^|-)trial$|^import$/.test(workflow));
  cli.output.result(
    toWire({ ...summary, trials: trials.length, skipped: [] }),
    `Imported ${summary.name}: ${summary.branches} branches, ${summary.checkpoints} checkpoints, ${summary.events} events.`,
  );
  cli.output.note("Resuming, answering or forking it runs the code in the archive.");
  cli.output.next("branches", summary.name);
}

export const importCommand = new Command("import")
  .description("Bring in Harbor jobs, ATIF files, Prime Agent logs or an archive")
  .argument("<path>", "a file, or a folder to search")
  .option("--run-name <name>", "a name for the new run")
  .action(
    action(async (cli, path: string, { runName }: { runName?: string }) => {
      const isArchive = statSync(path, { throwIfNoEntry: false })?.isFile() && isGzip(headOf(path));
      await (isArchive ? importArchive : importLogs)(cli, path, runName);
    }),
  );
