import type { Command } from "commander";
import type { AppClient } from "../api/client.ts";
import { type ProjectConfig, readConfig } from "../api/config.ts";
import { Output, shellQuote } from "../ui/output.ts";

export { amount, wholeNumber } from "../ui/numbers.ts";

export interface Cli {
  output: Output;
  config: ProjectConfig;
  /** `--db` as given, if it was. */
  db: string | undefined;
  /** Opens the database on first use. It is closed when the command ends. */
  client(): Promise<AppClient>;
}

function programWords(command: Command, db: string | undefined): string[] {
  const program = process.env.npm_lifecycle_event ? "npx meta-harness" : "meta-harness";
  if (db === undefined || command.getOptionValueSourceWithGlobals("db") !== "cli") return [program];
  // A URL's password must not be printed; `pg` also reads it from PGPASSWORD.
  const shown = db.replace(/^(\w+:\/\/[^:/]*):.*@/, "$1@").replace(/password=[^&]*&?/, "");
  return [program, "--db", shellQuote(shown)];
}

/** Wraps a command's handler, which gets the command's arguments and then its options. */
export function action<Args extends unknown[]>(
  handler: (cli: Cli, ...args: Args) => Promise<void>,
): (this: Command, ...args: unknown[]) => Promise<void> {
  return async function (...args) {
    const { db, json } = this.optsWithGlobals<{ db?: string; json?: boolean }>();
    let opened: Promise<AppClient> | undefined;
    const cli: Cli = {
      output: new Output(json === true, programWords(this, db)),
      config: await readConfig(),
      db,
      client: () => {
        opened ??= import("../api/client.ts").then((module) =>
          module.openClient({ db, onWait: (reason) => cli.output.note(`Waiting: ${reason}`) }),
        );
        return opened;
      },
    };
    try {
      await handler(cli, ...(args as Args));
    } finally {
      await opened?.then(
        (client) => client.close(),
        () => {},
      );
    }
  };
}
