import { parse, TomlError } from "smol-toml";
import { InputError } from "./errors.ts";
import { lookalike, readText } from "./text.ts";

/** A user's TOML file. A mistake is named with its line, without quoting the file. */
export function readToml(path: string): Record<string, unknown> {
  const text = readText(path);
  try {
    return parse(text);
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw cause;
    const outsideStrings = (text.split("\n")[cause.line - 1] ?? "").replace(/"[^"]*"|'[^']*'|#.*/g, "");
    const reason = [...outsideStrings].map(lookalike).find(Boolean) ?? cause.message.split("\n")[0];
    throw new InputError("bad_config", `${path}, line ${cause.line}: ${reason}.`, { cause });
  }
}
