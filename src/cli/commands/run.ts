import { Command, Option } from "commander";
import { SANDBOX_CHOICES, type SandboxChoice } from "../../sandbox/sandbox.ts";
import { action, amount } from "../action.ts";
import { LESS_COMMON } from "../flags.ts";
import { jsonObjectOption, jsonOption, repeated } from "../json-option.ts";

interface Options {
  input?: string;
  runName?: string;
  fresh?: boolean;
  thread?: string;
  config?: string;
  workspace?: string;
  sandbox?: SandboxChoice;
  image?: string;
  include?: string[];
  stepTimeout?: number;
  stream?: boolean;
  streamMode?: string;
  detach?: boolean;
}

export const runCommand = new Command("run")
  .description("Run a LangGraph graph or a step workflow durably")
  .argument("<file>", "the workflow's file, or langgraph.json; FILE:name picks an export or a graph")
  .option("--input <json|@file>", "the workflow's input")
  .option("--run-name <name>", "a name for the run")
  .option("--fresh", "set an earlier run of that name aside")
  .option("--thread <name>", "run the input as the next turn of this thread")
  .option("--config <json|@file>", "a graph's configurable values")
  .option("--workspace <dir>", "a folder to copy as the branch's workspace; it is never changed")
  .option("--stream", "print tokens and updates on stderr as they come")
  .optionsGroup(LESS_COMMON)
  .addOption(
    new Option("--sandbox <mode>", "where exec runs (default: subprocess)")
      .choices(SANDBOX_CHOICES)
      .env("META_HARNESS_SANDBOX"),
  )
  .option("--image <name>", "the image for --sandbox docker")
  .option("--include <glob>", "files that the code reads, to store with it (repeatable)", repeated)
  .option("--step-timeout <seconds>", "fail a step that takes longer", amount)
  .option("--stream-mode <modes>", "LangGraph's stream modes, with commas (default: messages,custom,updates)")
  .option("--detach", "only queue it, for a worker")
  .action(
    action(async (cli, file: string, options: Options) => {
      const input = jsonOption("--input", options.input);
      const config = jsonObjectOption("--config", options.config);
      const [{ startWorkflow }, { foreground }, { streamPrinter }] = await Promise.all([
        import("../../api/start-workflow.ts"),
        import("../foreground.ts"),
        import("../stream-printer.ts"),
      ]);
      const modes = options.streamMode ?? (options.stream ? "messages,custom,updates" : undefined);
      const stream = modes === undefined ? undefined : streamPrinter(cli.output, modes);
      const client = await cli.client();
      cli.output.guardStdout();
      const queued = startWorkflow(client, file, input, {
        ...options,
        config,
        stepTimeoutMs: options.stepTimeout ? Math.ceil(options.stepTimeout * 1000) : undefined,
        streamModes: stream?.modes,
        loadFirst: !options.detach,
        note: (text) => cli.output.note(text),
      });
      await foreground(cli, await queued, { ...options, onChunk: stream?.print });
    }),
  );
