import { statSync } from "node:fs";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { seconds } from "./shapes.mjs";

export const isUrl = (db) => db.startsWith("postgres");

/** The peers open SQLite through this, since their own copy of the addon is not built. */
export const openSqlite = (path) => new Sqlite(path);

export async function query(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** On disk: a SQLite file with its WAL folded in, or Postgres's tables with their indexes. */
export async function storedBytes(db) {
  if (isUrl(db))
    return Number(
      (await query(db, "SELECT sum(pg_total_relation_size(relid)) AS bytes FROM pg_stat_user_tables"))[0].bytes,
    );
  const handle = new Sqlite(db);
  handle.pragma("wal_checkpoint(TRUNCATE)");
  handle.close();
  return statSync(db).size;
}

/** The median time of forks that nothing runs, and their mean size, since a database grows by whole pages. */
export async function timeForks(db, fork) {
  const count = 25;
  const before = await storedBytes(db);
  const times = [];
  for (let n = 0; n < count; n++) times.push(1000 * (await seconds(fork)));
  const forkKilobytes = ((await storedBytes(db)) - before) / count / 1e3;
  return { forkMs: times.sort((a, b) => a - b)[Math.floor(count / 2)], forkKilobytes };
}
