import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { gunzipSync, gzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { describe, expect, onTestFinished, test } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { hashOf } from "../../src/base/hash.ts";
import { columnsOf } from "../../src/store/archive/format.ts";
import { TABLES } from "../../src/store/schema.ts";
import { project } from "../support/cli.ts";
import { freshDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folders.ts";

const WORKFLOW = `
  import { readFileSync, writeFileSync } from "node:fs";
  import { currentBranch, defineWorkflow } from "meta-harness";
  export const child = defineWorkflow((n) => n * 2);
  export default defineWorkflow(async (_, ctx) => {
    const notes = () => currentBranch().workspace + "/notes";
    const word = await ctx.step("word", () => (writeFileSync(notes(), "kept".repeat(5000)), "nul \\0 \\ud800"));
    const doubled = await ctx.join(await ctx.spawn("child", child, 21));
    const answer = await ctx.ask("go on?");
    return ctx.step("end", () => ({ word, doubled, answer, notes: readFileSync(notes()).length }));
  });`;

async function open(db = join(tempFolder(), "state.db")) {
  const client = await openClient({ db });
  onTestFinished(() => client.close());
  return client;
}

async function archiveOf(client, run, onChunk = async () => {}) {
  const chunks = [];
  const write = (chunk, _, done) => onChunk(chunks.push(chunk)).then(() => done(), done);
  await client.exportArchive(run, new Writable({ write }));
  return Buffer.concat(chunks);
}

test("a run moved from SQLite to Postgres reads the same there, and can be answered and forked", async (context) => {
  const postgres = await freshDatabase(context, "postgres");
  const { folder, json } = project({ files: { "flow.ts": WORKFLOW, "files/a": "" } });
  await json("run", "flow.ts", "--run-name", "r", "--workspace", "files");
  const exported = await json("export", "r", "-o", "r.archive");

  const imported = await json("import", "r.archive", "--db", postgres);

  expect(imported).toMatchObject({ run_id: exported.run_id, name: "r", branches: 2, events: exported.events });
  const [here, there] = [await open(join(folder, ".meta-harness/state.db")), await open(postgres)];
  for (const look of ["run", "branches", "checkpoints", "events"]) {
    expect(await there[look]("r")).toEqual(await here[look]("r"));
  }
  expect(await archiveOf(there, "r")).toEqual(readFileSync(join(folder, "r.archive")));

  const afterWord = (await there.checkpoints("r")).find(({ label }) => label === "word");
  const [fork] = await there.fork(afterWord.checkpointId, { mods: { "steps.word": "changed" } });
  await there.drive(fork.branchId);
  for (const branch of [fork.branchId, "r"]) await there.answer(branch, "yes");
  const same = { doubled: 42, answer: "yes", notes: 20_000 };
  expect((await there.drive(fork.branchId)).result).toEqual({ ...same, word: "changed" });
  expect((await there.drive("r")).result).toEqual({ ...same, word: "nul \0 \ud800" });
  expect(await json("check", "--db", postgres)).toMatchObject({ violations: [] });
});

test("a queued run is not run by importing it, and resume takes it up", async () => {
  const { json, folder } = project({ files: { "flow.ts": WORKFLOW, "files/a": "" } });
  await json("run", "flow.ts", "--run-name", "r", "--workspace", "files", "--detach");
  const client = await open();
  const archive = await archiveOf(await open(join(folder, ".meta-harness/state.db")), "r");
  await client.importArchive(Readable.from([archive]), "renamed");

  await client.work({ exitWhenIdle: true });
  expect(await client.status("renamed")).toMatchObject({ status: "waiting", leaseGeneration: 0 });

  await client.resume("renamed");
  expect((await client.drive("renamed")).waiting.reason).toBe("answer");
});

test("an archive has every column of the store, but for those that belong to one database's workers", async () => {
  const db = join(tempFolder(), "state.db");
  await open(db);
  const sqlite = new Sqlite(db, { readonly: true });
  onTestFinished(() => void sqlite.close());
  const local = /^(position|run_id|queue_rank|owner|owner_process|lease_expires_at|last_commit|crashes|wake_at)$/;
  // Reservations are in the run's spend already, and holds follow from its blobs.
  const notOfRun = ["pruned_runs", "schema_version", "items", "workers", "reservations", "holds"];
  // What a server knows of a thread stays with that server.
  notOfRun.push("chunks", "threads", "thread_labels", "turns", "assistants", "assistant_versions");

  for (const table of TABLES.filter((name) => !notOfRun.includes(name))) {
    const stored = sqlite.pragma(`table_info(${table})`).map(({ name }) => name);
    expect(columnsOf(table).filter((name) => name !== "queued")).toEqual(stored.filter((name) => !local.test(name)));
  }
});

describe("a flawed archive is refused and adds nothing", () => {
  /** A finished run with checkpoints and a blob, as lines. */
  let made: Promise<string>;
  async function sample() {
    made ??= (async () => {
      const { json, folder } = project({ files: { "flow.ts": WORKFLOW, "files/a": "" } });
      await json("run", "flow.ts", "--run-name", "r", "--workspace", "files");
      return String(gunzipSync(await archiveOf(await open(join(folder, ".meta-harness/state.db")), "r")));
    })();
    return (await made)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  }
  const pack = (lines) => gzipSync(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  const first = (lines, table) => lines.find((line) => line[0] === table)[1];
  const changing = (table, change) => (lines, other) => {
    Object.assign(first(lines, table), typeof change === "function" ? change(lines, other) : change);
    return pack(lines);
  };

  test.for([
    ["cut short", (lines) => pack(lines).subarray(0, -100), "unexpected end"],
    ["without its end", (lines) => pack(lines.slice(0, -1)), "cut short"],
    ["some other gzip file", () => gzipSync('{"task_id": 1}\n'), "not made by"],
    ["of a newer version", ([header, ...rest]) => pack([{ ...header, version: 99 }, ...rest]), "Upgrade"],
    ["with an unknown column", changing("events", { "data) VALUES (1); --": 1 }), "events is not valid"],
    ["with a gap in its events", changing("events", { seq: 2 }), "event 1 is missing"],
    ["with a false hash", changing("blobs", { hash: hashOf("other bytes") }), "does not match its hash"],
    ["with a path for a name", changing("runs", { name: "../up" }), "name"],
    ["with an event of another run", changing("events", (_, other) => ({ branch_id: other.branchId })), "lacks"],
    [
      "with a history that loops",
      changing("branches", (lines) => ({ base_id: first(lines, "checkpoints").id })),
      "itself",
    ],
    [
      "with a row twice",
      (lines) => pack(lines.flatMap((line) => (line[0] === "children" ? [line, line] : [line]))),
      "twice",
    ],
    [
      "with another run's id for a branch",
      (lines, other) => pack(JSON.parse(JSON.stringify(lines).replaceAll(first(lines, "branches").id, other.branchId))),
      "belongs to another run",
    ],
  ])("%s", async ([, spoil, reason]) => {
    const client = await open();
    const other = await client.importRun({ runName: "other", result: null, branches: [] });
    const events = await client.events("other");

    await expect(client.importArchive(Readable.from([spoil(await sample(), other)]))).rejects.toMatchObject({
      name: "InputError",
      message: expect.stringContaining(reason),
    });

    expect(await client.runs()).toEqual([other]);
    expect(await client.events("other")).toEqual(events);
  });

  test("a run that is there already, and an export onto an existing file", async () => {
    const { folder, cli } = project();
    writeFileSync(join(folder, "r.archive"), pack(await sample()));
    expect((await cli("import", "r.archive")).exitCode).toBe(0);

    const again = await cli("import", "r.archive", "--run-name", "again");
    const onto = await cli("export", "r", "-o", "r.archive");

    expect([again.exitCode, again.stderr]).toEqual([2, expect.stringContaining('already, as "r"')]);
    expect([onto.exitCode, onto.stderr]).toEqual([2, expect.stringContaining("exists already")]);
  });
});

test("an export fails if the run moves on meanwhile", async () => {
  const client = await open();
  const draft = client.draft();
  // More than the streams buffer, so that the export has not ended when its first bytes arrive.
  await draft.blobs.put(randomBytes(2 ** 21));
  await client.start({ draft, workflow: "benchmark", runName: "r" });

  const cancelling = async (count) => count === 1 && client.cancel("r");

  await expect(archiveOf(client, "r", cancelling)).rejects.toThrow("moved on");
});
