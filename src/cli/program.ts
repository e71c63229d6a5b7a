import { statSync } from "node:fs";
import { Command, CommanderError, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { readConfig } from "../api/config.ts";
import { InputError, MetaHarnessError, messageOf } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";
import { asText } from "../ui/output.ts";
import { hasTerminal } from "../ui/tui/open.ts";
import { COMMANDS } from "./commands.ts";
import { applyConfig } from "./config-flags.ts";

function inherit(command: Command, parent: Command): void {
  command.copyInheritedSettings(parent);
  for (const child of command.commands) inherit(child, command);
}

function buildProgram(): Command {
  const program = new Command("meta-harness")
    .description("Run agent workflows that survive crashes and fork from any step, and search for better harnesses.")
    .version(manifest.version)
    .addOption(new Option("--db <path|url>", "a SQLite file or a postgres:// URL").env("META_HARNESS_DB"))
    .option("--json", "print one JSON value on stdout")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride()
    .hook("preAction", async (root, command) => applyConfig(root, command, await readConfig()));
  for (const [heading, commands] of Object.entries(COMMANDS)) {
    for (const command of commands) {
      inherit(command, program);
      program.addCommand(command.helpGroup(heading));
    }
  }
  return program;
}

/** With no command, and no flag but `--db`, a terminal gets the TUI and anything else the help. */
function withDefaultCommand(args: string[]): string[] {
  const bare = args.length === (args[0] === "--db" ? 2 : args[0]?.startsWith("--db=") ? 1 : 0);
  return bare ? [...args, hasTerminal() ? "tui" : "--help"] : args;
}

function exitStatusOf(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const expected = error instanceof MetaHarnessError || !process.env.META_HARNESS_DEBUG;
  const said = expected ? messageOf(error) : String((error as Error).stack);
  process.stderr.write(`error: ${asText(withoutSecrets(said))}\n`);
  return error instanceof InputError ? 2 : 1;
}

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  // Python's virtual environments go by that name too.
  if (statSync(".env", { throwIfNoEntry: false })?.isDirectory() === false) {
    const { readEnvFile } = await import("../base/env-file.ts");
    for (const [name, value] of Object.entries(readEnvFile(".env"))) process.env[name] ??= value;
  }
  await buildProgram().parseAsync(withDefaultCommand(process.argv.slice(2)), { from: "user" });
} catch (error) {
  process.exitCode = exitStatusOf(error);
}

// A user's workflow may have left a timer or a socket open.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));
