// The limit for any durable step: one insert, synced to disk.
import Sqlite from "better-sqlite3";
import pg from "pg";
import { seconds, WORKFLOW_STEPS } from "./shapes.mjs";
import { isUrl } from "./sizes.mjs";

async function inserter(db) {
  const create = "CREATE TABLE steps (id INTEGER PRIMARY KEY, value TEXT)";
  if (!isUrl(db)) {
    const handle = new Sqlite(db).exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; ${create}`);
    const statement = handle.prepare("INSERT INTO steps VALUES (?, ?)");
    return (n) => statement.run(n, String(n));
  }
  const client = new pg.Client(db);
  await client.connect();
  await client.query(create);
  return (n) => client.query({ name: "insert", text: "INSERT INTO steps VALUES ($1, $2)", values: [n, String(n)] });
}

export async function steps(db) {
  const insert = await inserter(db);
  let id = 0;
  async function run(count) {
    for (let n = 0; n < count; n++) await insert(id++);
  }
  await run(200);
  return { perSecond: WORKFLOW_STEPS / (await seconds(() => run(WORKFLOW_STEPS))) };
}
