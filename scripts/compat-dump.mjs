// Databases as SQL text that a driver can run.
import { execFileSync } from "node:child_process";
import Sqlite from "better-sqlite3";
import pg from "pg";

const SERVER = process.env.META_HARNESS_TEST_POSTGRES;
if (!SERVER) throw new Error("Set META_HARNESS_TEST_POSTGRES to the URL of a Postgres server.");

export function dumpSqlite(path) {
  const db = new Sqlite(path);
  const pragmas = ["auto_vacuum", "application_id"].map((name) => `PRAGMA ${name} = ${db.pragma(name)[0][name]}`);
  const objects = db.prepare("SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'").all();
  const rowsOf = ({ name }) => {
    const values = db.pragma(`table_info(${name})`).map((column) => `quote("${column.name}")`);
    const rows = db.prepare(`SELECT ${values} FROM ${name}`).raw().all();
    return rows.map((row) => `INSERT INTO ${name} VALUES (${row.join(", ")})`);
  };
  const rows = objects.filter(({ type }) => type === "table").flatMap(rowsOf);
  const version = db.prepare("SELECT version FROM schema_version").pluck().get();
  db.close();
  return { version, text: `${[...pragmas, ...objects.map(({ sql }) => sql), ...rows].join(";\n")};\n` };
}

/** Of a new database, once `fill(url)` has written to it. */
export async function dumpPostgres(fill) {
  const name = `mh_compat_${process.pid}`;
  const url = Object.assign(new URL(SERVER), { pathname: name }).href;
  const server = new pg.Client(SERVER);
  await server.connect();
  await server.query(`CREATE DATABASE ${name}`);
  try {
    await fill(url);
    const dump = execFileSync("pg_dump", ["--inserts", "--no-owner", "--no-privileges", url], { encoding: "utf8" });
    // Without comments and psql's own commands, a driver can run it.
    return dump.replace(/^(--.*|\\.*)?\n/gm, "");
  } finally {
    await server.query(`DROP DATABASE ${name} WITH (FORCE)`);
    await server.end();
  }
}
