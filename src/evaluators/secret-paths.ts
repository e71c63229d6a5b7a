// Where the held-out tasks can be read on a host: their files, and every place that holds a copy or a score.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { hostBranch } from "../runtime/branch-context.ts";

/** The last two may hold the database's URL. */
const PROJECT_FILES = ["runs", ".meta-harness", ".env", "meta-harness.toml"];
const POSTGRES_SOCKETS = ["/run/postgresql", "/var/run/postgresql"];

function enclosingRepositories(path: string): string[] {
  return [join(path, ".git"), ...(dirname(path) === path ? [] : enclosingRepositories(dirname(path)))];
}

/** A folder of tasks may be a folder of links to them. */
function taskPlaces(path: string): string[] {
  if (!existsSync(path)) return [];
  const entries = statSync(path).isDirectory() ? readdirSync(path, { withFileTypes: true }) : [];
  const linked = entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => join(path, name));
  const places = [path, ...linked].filter(existsSync).map((place) => realpathSync(place));
  return [...places, ...places.flatMap(enclosingRepositories)];
}

const isPostgres = (database: string): boolean => /^postgres(ql)?:\/\//i.test(database);

export function secretPaths(heldOutPaths: readonly string[]): string[] {
  const { database } = hostBranch();
  const ofDatabase = isPostgres(database)
    ? [...POSTGRES_SOCKETS, join(process.env.HOME ?? "/", ".pgpass")]
    : ["", "-wal", "-shm"].map((suffix) => database + suffix);
  const paths = [...heldOutPaths.flatMap(taskPlaces), ...ofDatabase, ...PROJECT_FILES];
  return [...new Set(paths.filter(existsSync).map((path) => realpathSync(path)))];
}

/** An outside program needs the network, so only a password keeps it out of Postgres. */
export function databaseIsClosed(): boolean {
  const { database } = hostBranch();
  return !isPostgres(database) || /^[^/]*\/\/[^/:@]*:[^@]+@|[?&]password=./.test(database) || !!process.env.PGPASSWORD;
}
