import { statSync } from "node:fs";
import Sqlite from "better-sqlite3";
import pg from "pg";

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
