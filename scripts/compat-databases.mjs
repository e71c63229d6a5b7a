// Writes tests/compat/vN.sqlite.sql and vN.postgres.sql for the present schema version N, from tests/compat/project.
//   npm run build && META_HARNESS_TEST_POSTGRES=postgres://… node scripts/compat-databases.mjs
// Run it before a release with a new schema. The dumps of a released version never change.
import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { connect } from "../dist/index.js";
import { dumpPostgres, dumpSqlite } from "./compat-dump.mjs";

/** Stored code remembers the folder that it came from. */
const PROJECT = "/tmp/compat-project";
const COMPAT = resolve(import.meta.dirname, "../tests/compat");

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

mkdirSync(PROJECT);
try {
  cpSync(join(COMPAT, "project"), PROJECT, { recursive: true });
  process.chdir(PROJECT);
  mkdirSync("empty");
  await fill("state.db");
  const { version, text } = dumpSqlite("state.db");
  writeFileSync(join(COMPAT, `v${version}.sqlite.sql`), text);
  writeFileSync(join(COMPAT, `v${version}.postgres.sql`), await dumpPostgres(fill));
} finally {
  rmSync(PROJECT, { recursive: true });
}
