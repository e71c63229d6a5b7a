import { statSync } from "node:fs";
import { resolve } from "node:path";
import { Command, Option } from "commander";
import { InputError } from "../../base/errors.ts";
import { checkOutput, streamOutput } from "../../base/output.ts";
import { toWire } from "../../store/wire.ts";
import { action, type Cli } from "../action.ts";

type Exporter = (cli: Cli, reference: string, path: string) => Promise<void>;

const harness: Exporter = async (cli, reference, path) => {
  const { exportHarness, findWinner } = await import("../../search/export-harness.ts");
  const { describeScore } = await import("../../search/candidate.ts");
  const client = await cli.client();
  const found = await findWinner(client, reference);
  const diff = `${resolve(path)}.diff`;
  checkOutput(diff);
  await exportHarness(client, found, { folder: path, patch: diff });
  const { name, harness, score } = found.candidate;
  const promoted = found.search.looks.some((look) => look.candidate === name && look.verdict.verdict === "promote");
  const fixture = score?.fixture ?? false;
  const scored = score && {
    score: score.score,
    metrics: score.metrics,
    partial: score.partial,
    tasks: score.tasks.length,
  };
  const standing = promoted ? "It passed the gate on held-out tasks" : "It has not passed the gate on held-out tasks";
  cli.output.result(
    { format: "harness", path: resolve(path), diff, candidate: name, harness, promoted, fixture, ...scored },
    `Wrote ${name} to ${path}, and its changes from the starting harness to ${diff}.\n` +
      "To apply them, give that file to `patch -p1` in the harness's folder.\n" +
      (score ? `On the search tasks it scored ${describeScore(score)}.\n` : "") +
      `${standing}${fixture ? " (fixture: scored by a stand-in)" : ""}.`,
  );
};

const atif: Exporter = async (cli, reference, path) => {
  const { exportTraces } = await import("../../api/export-traces.ts");
  const files = await exportTraces(await cli.client(), reference, path);
  cli.output.result(
    { format: "atif", path: resolve(path), files: files.map((file) => resolve(file)) },
    `Wrote ${files.length} ${files.length === 1 ? "trajectory" : "trajectories"} to ${path}.`,
  );
};

const archive: Exporter = async (cli, reference, path) => {
  if (reference.includes("/")) throw new InputError("not_a_run", "An archive holds a whole run. Give a run's name.");
  const client = await cli.client();
  const { runId } = await client.run(reference);
  const summary = await streamOutput(path, (stream) => client.exportArchive(runId, stream), { private: true });
  cli.output.result(
    toWire({ format: "archive", path: resolve(path), ...summary }),
    `Wrote ${summary.name} to ${path}: ${summary.branches} branches, ${summary.checkpoints} checkpoints, ${summary.events} events.`,
  );
};

const EXPORTERS = { archive, atif, harness };

export const exportCommand = new Command("export")
  .description("Take out a whole run, its traces or its winning harness")
  .argument("<run|candidate>", "a run, or RUN/NAME")
  .addOption(
    new Option("--format <format>", "archive for a run and harness for a candidate, by default").choices(
      Object.keys(EXPORTERS),
    ),
  )
  .requiredOption("-o, --output <path>", "a file for an archive, else a folder; nothing is overwritten")
  .action(
    action(async (cli, reference: string, options: { format?: keyof typeof EXPORTERS; output: string }) => {
      // A folder may be written into if it is empty, which whoever writes there checks.
      if (!statSync(options.output, { throwIfNoEntry: false })?.isDirectory()) checkOutput(options.output);
      await EXPORTERS[options.format ?? (reference.includes("/") ? "harness" : "archive")](
        cli,
        reference,
        options.output,
      );
    }),
  );
