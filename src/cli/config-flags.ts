import type { Command, Option } from "commander";
import { CONFIG_FILE, type ProjectConfig } from "../api/config.ts";
import { InputError, messageOf } from "../base/errors.ts";

const isTable = (value: unknown): value is ProjectConfig =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const flagOf = (key: string): string => `--${key.toLowerCase().replaceAll("_", "-")}`;

function everyOption(command: Command): Option[] {
  return [...command.options, ...command.commands.flatMap(everyOption)];
}

function apply(command: Command, option: Option, key: string, value: unknown): void {
  const name = option.attributeName();
  const source = command.getOptionValueSource(name);
  if (source === "cli" || source === "env") return;
  try {
    if (!option.required && !option.optional) {
      if (typeof value !== "boolean") throw new Error("Give true or false.");
      command.setOptionValueWithSource(name, option.negate ? !value : value, "config");
      return;
    }
    const texts = (Array.isArray(value) ? value : [value]).map(String);
    const parse = option.parseArg as ((text: string, previous: unknown) => unknown) | undefined;
    const parsed = parse ? texts.reduce<unknown>((previous, text) => parse(text, previous), undefined) : undefined;
    command.setOptionValueWithSource(name, parsed ?? (option.variadic ? texts : texts.at(-1)), "config");
  } catch (cause) {
    throw new InputError("bad_config", `${CONFIG_FILE}: ${key} is not valid. ${messageOf(cause)}`, { cause });
  }
}

/** `init` once wrote this line, so it does not show that anyone chose to go without isolation. */
function refuseInheritedSubprocess(command: Command, own: ProjectConfig): void {
  const isChosen = Object.keys(own).some((key) => flagOf(key) === "--sandbox");
  if (isChosen || command.getOptionValueSource("sandbox") !== "config") return;
  if (command.getOptionValue("sandbox") !== "subprocess") return;
  throw new InputError(
    "bad_config",
    `${CONFIG_FILE}: sandbox = "subprocess" at the top of the file would let a model read your files and keys.\n` +
      `Delete that line. To go without isolation, move it under [${command.name()}] or give --sandbox subprocess.`,
  );
}

/**
 * Fills in the flags that were not typed. A key at the top of the file serves every command that has that flag; a
 * table named after a command serves that command and wins.
 */
export function applyConfig(program: Command, command: Command, config: ProjectConfig): void {
  const own = config[command.name()];
  const layers: [ProjectConfig, Option[]][] = [
    [config, everyOption(program)],
    [isTable(own) ? own : {}, [...program.options, ...command.options]],
  ];
  for (const [settings, known] of layers) {
    for (const [key, value] of Object.entries(settings)) {
      if (isTable(value)) continue;
      if (!known.some((option) => option.long === flagOf(key))) {
        throw new InputError("bad_config", `${CONFIG_FILE}: "${key}" is not a setting. Settings are named as flags.`);
      }
      for (const holder of [program, command]) {
        const option = holder.options.find((candidate) => candidate.long === flagOf(key));
        if (option) apply(holder, option, key, value);
      }
    }
  }
  refuseInheritedSubprocess(command, isTable(own) ? own : {});
}
