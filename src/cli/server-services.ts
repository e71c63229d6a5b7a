import type { Command } from "commander";
import type { LoopSpec } from "../api/loop-spec.ts";
import { lendServices, type ServiceOptions, type Services } from "../api/remote/services.ts";
import { InputError, messageOf } from "../base/errors.ts";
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

/** Lends `serve` or `mcp` what the API needs. */
export async function withServices(
  cli: Cli,
  { worker, app }: Pick<ServiceOptions, "worker" | "app">,
  use: (services: Services) => Promise<void>,
): Promise<void> {
  const log = (text: string): void => cli.output.note(text);
  await lendServices(await cli.client(), { config: cli.config, search: searchDefaults(cli), worker, app, log }, use);
}
