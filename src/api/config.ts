import { existsSync, readFileSync } from "node:fs";
import { InputError, messageOf } from "../base/errors.ts";

export const CONFIG_FILE = "meta-harness.toml";

/** The project's settings as written. Whoever owns a table checks its shape. */
export type ProjectConfig = Record<string, unknown>;

/** A text file as editors save it: the decoder drops a byte order mark. */
export const readText = (path: string): string => new TextDecoder().decode(readFileSync(path));

export async function readConfig(): Promise<ProjectConfig> {
  if (!existsSync(CONFIG_FILE)) return {};
  const { parse } = await import("smol-toml");
  try {
    return parse(readText(CONFIG_FILE));
  } catch (cause) {
    const where = (cause as { line?: number }).line;
    const reason = messageOf(cause).split("\n")[0];
    throw new InputError("bad_config", `${CONFIG_FILE}${where ? `, line ${where}` : ""}: ${reason}`, { cause });
  }
}
