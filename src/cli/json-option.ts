import { readText } from "../api/config.ts";
import { InputError, messageOf } from "../base/errors.ts";

/** JSON as typed, or `@FILE` for a file's. */
export function jsonOption(flag: string, text: string | undefined): unknown {
  if (text === undefined) return undefined;
  const file = text.startsWith("@") ? text.slice(1) : undefined;
  try {
    return JSON.parse(file === undefined ? text : readText(file));
  } catch (cause) {
    const hint = file === undefined ? ` Quote it, as in ${flag} '{"key": "value"}'.` : "";
    throw new InputError(
      "bad_json",
      `${flag} ${file === undefined ? "is not JSON" : `cannot read ${file}`}: ${messageOf(cause)}.${hint}`,
    );
  }
}

export function jsonObjectOption(flag: string, text: string | undefined): Record<string, unknown> | undefined {
  const value = jsonOption(flag, text);
  if (value === undefined || (typeof value === "object" && value !== null && !Array.isArray(value))) {
    return value as Record<string, unknown> | undefined;
  }
  throw new InputError("bad_json", `${flag} takes a JSON object.`);
}

/** A parser for an option that can be given several times. */
export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];
