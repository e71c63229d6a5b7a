// Writes tests/compat/vN.sqlite.sql and vN.postgres.sql for the present schema version N, from tests/compat/project.
//   npm run build && META_HARNESS_TEST_POSTGRES=postgres://… node scripts/compat-databases.mjs
// Run it before a release with a new schema. The dumps of a released version never change.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { connect } from "../dist/index.js";

/** Stored code remembers the folder that it came from. */
const PROJECT = "/tmp/compat-project";
const COMPAT = resolve(import.meta.dirname, "../tests/compat");
const SERVER = process.env.META_HARNESS_TEST_POSTGRES;

async function fill(db) {
  const client = connect({ db });
  const work = () => client.work({ workerId: "worker", exitWhenIdle: true });
  await client.start("steps.ts", { topic: "tides" }, { runName: "steps", workspace: "empty" });
  await client.start("graph.ts", { messages: [{ role: "user", content: "Write." }] }, { runName: "graph" });
  await work();
  for (const [run, path] of Object.entries({ steps: "steps.draft.title", graph: "title" })) {
    const { checkpointId } = (await client.checkpoints(run)).find(({ label }) => label === "draft");
    await client.fork(checkpointId, { name: "retitled", mods: { [path]: "Second" } });
  }
  await work();
  await client.close();
}

function dumpSqlite(path) {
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

async function dumpPostgres() {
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

if (!SERVER) throw new Error("Set META_HARNESS_TEST_POSTGRES to the URL of a Postgres server.");
mkdirSync(PROJECT);
try {
  cpSync(join(COMPAT, "project"), PROJECT, { recursive: true });
  process.chdir(PROJECT);
  mkdirSync("empty");
  await fill("state.db");
  const { version, text } = dumpSqlite("state.db");
  writeFileSync(join(COMPAT, `v${version}.sqlite.sql`), text);
  writeFileSync(join(COMPAT, `v${version}.postgres.sql`), await dumpPostgres());
} finally {
  rmSync(PROJECT, { recursive: true });
}
