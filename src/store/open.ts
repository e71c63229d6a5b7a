import { resolve } from "node:path";
import { InputError } from "../base/errors.ts";
import type { Database } from "./store.ts";

export const DEFAULT_DATABASE = ".meta-harness/state.db";

export const isPostgresUrl = (location: string): boolean => /^postgres(ql)?:\/\//i.test(location);

/** A URL, or an absolute path, from `--db`, the environment or the default. */
export function databaseLocation(given: string | undefined): string {
  const location = given || process.env.META_HARNESS_DB || DEFAULT_DATABASE;
  if (isPostgresUrl(location)) return location;
  const scheme = /^([a-z][\w+]+):\//i.exec(location)?.[1];
  if (scheme) {
    throw new InputError(
      "bad_database",
      `--db takes a file path or a postgres:// URL, not one that starts with ${scheme}:.`,
    );
  }
  // As a path it would make a file, and be printed, with the password in its name.
  if (/:\/\/|\bpassword\s*=|^[^/\\:]+:[^/\\]+@/i.test(location)) {
    throw new InputError("bad_database", "--db takes a file path, or a URL like postgres://USER:PASSWORD@HOST/NAME.");
  }
  return resolve(location);
}

/** Opens the database, making or migrating its tables. Only the driver that is needed is loaded. */
export async function openDatabase(location: string): Promise<Database> {
  if (isPostgresUrl(location)) return (await import("./drivers/postgres.ts")).openPostgres(location);
  return (await import("./drivers/sqlite.ts")).openSqlite(location);
}
