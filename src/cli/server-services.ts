import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import type { Command } from "commander";
import type { LoopSpec } from "../api/loop-spec.ts";
import { InputError, messageOf } from "../base/errors.ts";
import type { Services } from "../server/services.ts";
import { type Launch, SharedWorker } from "../server/shared-worker.ts";
import { Workloads } from "../server/workloads.ts";
import type { Cli } from "./action.ts";
import { loopCommand } from "./commands/loop.ts";
import { applyConfig } from "./config-flags.ts";

/** What `loop` would run with no flag typed, so that a served search is the project's own. */
function searchDefaults(cli: Cli): LoopSpec {
  for (const option of loopCommand.options) {
    const text = option.envVar && process.env[option.envVar];
    if (!text) continue;
    try {
      loopCommand.setOptionValueWithSource(option.attributeName(), option.parseArg?.(text, text) ?? text, "env");
    } catch (cause) {
      throw new InputError("bad_usage", `${option.envVar} is not valid. ${messageOf(cause)}`, { cause });
    }
  }
  applyConfig(loopCommand.parent as Command, loopCommand, cli.config);
  const { plan: _, ...spec } = loopCommand.opts();
  return spec;
}

const launcherFor =
  (db: string): Launch =>
  () => {
    const flags = ["--for-server", "--worker-id", `server-${randomBytes(4).toString("hex")}`];
    return spawn(process.execPath, [process.argv[1] as string, "worker", ...flags], {
      // Not a flag: a URL's password would show in the list of processes.
      env: { ...process.env, META_HARNESS_DB: db, META_HARNESS_TOKEN: undefined },
      // Under `mcp`, stdout carries the protocol.
      stdio: ["ignore", process.stderr, process.stderr, "ipc"],
      // Or Ctrl-C would reach it twice, and a second signal ends a worker before it has handed its branches back.
      detached: true,
    });
  };

/** Lends `serve` or `mcp` what the API needs, and stops the worker that it started. `app` is a `langgraph.json`. */
export async function withServices(
  cli: Cli,
  options: { worker: boolean; app?: string },
  use: (services: Services) => Promise<void>,
): Promise<void> {
  const client = await cli.client();
  const log = (text: string): void => cli.output.note(text);
  const workloads = new Workloads(client, cli.config, searchDefaults(cli));
  const worker = new SharedWorker(client, options.worker ? launcherFor(client.location) : undefined, log);
  try {
    let app: Services["app"];
    if (options.app !== undefined) {
      const { serveApp } = await import("../api/served/served-app.ts");
      app = await serveApp(client, options.app, (branch) => worker.take(branch));
      worker.startEarly();
    }
    await use({ client, workloads, worker, app, log });
  } finally {
    await worker.stop();
  }
}
