import { InputError, messageOf } from "../base/errors.ts";
import { isRecord, parseJson, readJson } from "../base/json.ts";

/** JSON as typed, or `@FILE` for a file's. */
export function jsonOption(flag: string, text: string | undefined): unknown {
  if (text === undefined) return undefined;
  if (text.startsWith("@")) return readJson(text.slice(1));
  try {
    return parseJson(text, flag);
  } catch (cause) {
    throw new InputError("bad_json", `${messageOf(cause)} Quote it, as in ${flag} '{"key": "value"}'.`, { cause });
  }
}

export function jsonObjectOption(flag: string, text: string | undefined): Record<string, unknown> | undefined {
  const value = jsonOption(flag, text);
  if (value === undefined || isRecord(value)) return value;
  throw new InputError("bad_json", `${flag} takes a JSON object.`);
}

/** A parser for an option that can be given several times. */
export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];
