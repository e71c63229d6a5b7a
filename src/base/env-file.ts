import { parse } from "dotenv";
import { InputError } from "./errors.ts";
import { lookalike, readText } from "./text.ts";

/** The variables of a `.env` file. dotenv passes over a line that it cannot read; here that is an error. */
export function readEnvFile(path: string): Record<string, string> {
  const text = readText(path);
  const variables = parse(text);
  const inLongValues = new Set(Object.values(variables).flatMap((value) => value.split("\n").slice(1)));
  for (const [index, line] of text.split("\n").entries()) {
    if (!/^\s*[^#\s].*=/.test(line) || inLongValues.has(line.replace(/["'`]\s*(#.*)?$/, "")) || inLongValues.has(line))
      continue;
    const [value] = Object.values(parse(line));
    const reason = value === undefined ? "it is not NAME=value" : lookalike(value.charAt(0));
    if (reason) throw new InputError("bad_config", `${path}, line ${index + 1}: ${reason}.`);
  }
  return variables;
}
