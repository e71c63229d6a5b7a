// Databases as each release wrote them: see scripts/compat-databases.mjs. Their code is inside them.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, onTestFinished, test } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { check } from "../../src/runtime/client/check.ts";
import { prune } from "../../src/runtime/client/prune.ts";
import { freshDatabase, postgresQuery, STORES } from "../support/databases.ts";

const VERSIONS = readdirSync(import.meta.dirname).flatMap((name) => /^v(\d+)\.sqlite\.sql$/.exec(name)?.[1] ?? []);

describe.for(VERSIONS.flatMap((version) => STORES.map((store) => ({ version, store }))))(
  "a version $version database on $store",
  ({ version, store }) => {
    async function open(context) {
      const db = await freshDatabase(context, store);
      const dump = readFileSync(join(import.meta.dirname, `v${version}.${store}.sql`), "utf8");
      if (store === "sqlite") new Sqlite(db).exec(dump).close();
      else await postgresQuery(db, dump);
      const client = await openClient({ db });
      onTestFinished(() => client.close());
      expect((await check(client)).violations).toEqual([]);
      return client;
    }

    async function finish(client, waiting, answer) {
      expect(waiting.status).toBe("waiting");
      await client.answer(waiting.branchId, answer);
      const ended = await client.drive(waiting.branchId);
      expect(ended).toMatchObject({ status: "completed", error: null });
      expect((await check(client)).violations).toEqual([]);
      return ended.result;
    }

    async function columnsOf(db) {
      if (store === "postgres") {
        const columns = "table_name, column_name, data_type FROM information_schema.columns";
        return postgresQuery(db, `SELECT ${columns} WHERE table_schema = 'meta_harness' ORDER BY 1, 2`);
      }
      const handle = new Sqlite(db);
      onTestFinished(() => void handle.close());
      return handle
        .prepare(
          "SELECT t.name AS owner, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c ORDER BY 1, 2",
        )
        .all();
    }

    const forkOf = async (client, run) => (await client.branches(run)).find(({ name }) => name === "retitled");

    test("once opened, it has the columns of a new database", async (context) => {
      const fresh = await openClient({ db: await freshDatabase(context, store) });
      await fresh.close();

      expect(await columnsOf((await open(context)).location)).toEqual(await columnsOf(fresh.location));
    });

    test("a worker of that version which is still running can no longer write", async (context) => {
      const { store } = await open(context);
      // Each claim, checkpoint and ending of version 1 sends this statement.
      const text =
        "INSERT INTO events (run_id, seq, branch_id, checkpoint_id, type, data, at) VALUES ('r', 1, 'b', NULL, 'claimed', '{}', 0)";
      const write = store.write(function* () {
        yield { text, values: [], reads: false };
      });

      await expect(write).rejects.toThrow(/column.* "?at\b/);
    });

    test("its named runs count as threads, which a prune of everything spares", async (context) => {
      const client = await open(context);
      for (const { branchId, waiting } of await client.branches("steps")) if (waiting) await client.cancel(branchId);

      expect((await prune(client.store)).runs).toEqual([]);
      expect((await prune(client.store, { runs: ["steps"] })).runs).toHaveLength(1);
    });

    test("a step workflow and its fork go on with their values and files", async (context) => {
      const client = await open(context);
      const main = await client.status("steps");
      // `by` would be another id if the fork ran the step again.
      const kept = { by: main.branchId, at: new Date(0), tags: new Set(["a"]), body: "ü\0".repeat(5_000) };
      const published = (title, answer) => ({ ...kept, title, answer, file: "All about tides." });

      expect(await finish(client, main, "yes")).toEqual(published("First", "yes"));
      expect(await finish(client, await forkOf(client, "steps"), "no")).toEqual(published("Second", "no"));
    });

    test("a graph and its fork go on with their messages", async (context) => {
      const client = await open(context);
      const main = await client.status("graph");
      const ended = (title, answer) => ({
        title,
        by: main.branchId,
        messages: ["Write.", "ü".repeat(5_000), answer].map((content) => ({ content })),
      });

      expect(await finish(client, main, "yes")).toMatchObject(ended("First", "yes"));
      expect(await finish(client, await forkOf(client, "graph"), "no")).toMatchObject(ended("Second", "no"));
    });

    test("an old checkpoint can be forked again", async (context) => {
      const client = await open(context);
      const { branchId } = await client.status("graph");

      const [fork] = await client.fork("graph@1", { mods: { title: "Third" } });

      const result = await finish(client, await client.drive(fork.branchId), "yes");
      expect(result).toMatchObject({ title: "Third", by: branchId });
    });
  },
);
