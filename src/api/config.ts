import { existsSync } from "node:fs";

export const CONFIG_FILE = "meta-harness.toml";

/** The project's settings as written. Whoever owns a table checks its shape. */
export type ProjectConfig = Record<string, unknown>;

export async function readConfig(): Promise<ProjectConfig> {
  return existsSync(CONFIG_FILE) ? (await import("../base/toml.ts")).readToml(CONFIG_FILE) : {};
}
