import { type Command, InvalidArgumentError, Option } from "commander";
import type { Field, Fields } from "../api/spec.ts";
import { amount, wholeNumber } from "./action.ts";

/** The heading in `--help` of the flags that few need. */
export const LESS_COMMON = "Less common:";

function share(text: string): number {
  const value = text.endsWith("%") ? amount(text.slice(0, -1)) / 100 : amount(text);
  if (value < 1) return value;
  throw new InvalidArgumentError("Give a share below 1, such as 0.05 or 5%.");
}

function optionOf(name: string, field: Field): Option {
  const flag = name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  if (field.type === "switch") return new Option(`--${field.on ? "no-" : ""}${flag}`, field.help);
  const option = new Option(`--${flag} ${field.value}`, field.help);
  switch (field.type) {
    case "text":
      return option;
    case "list":
      return option.argParser((text, earlier: string[] | undefined) => [...(earlier ?? []), text]);
    case "choice":
      return option.choices(field.choices);
    case "whole":
      return option.argParser(wholeNumber(field.least, field.most));
    case "amount":
      return option.argParser((text) => amount(text));
    case "share":
      return option.argParser(share);
  }
}

/** Gives the command a flag for each field of a spec, the common ones first. */
export function withFlags(command: Command, fields: Fields): Command {
  const all = Object.entries(fields);
  for (const [name, field] of [...all.filter(([, { rare }]) => !rare), ...all.filter(([, { rare }]) => rare)]) {
    const option = optionOf(name, field);
    if (field.env) option.env(field.env);
    command.addOption(field.rare ? option.helpGroup(LESS_COMMON) : option);
  }
  return command;
}
