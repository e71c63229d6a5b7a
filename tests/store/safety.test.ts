// Stored data is checked when it is read, and is deleted only on purpose.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { hashOf } from "../../src/base/hash.ts";
import { currentBranch, hostBranch } from "../../src/runtime/branch-context.ts";
import { check } from "../../src/runtime/client/check.ts";
import { prune } from "../../src/runtime/client/prune.ts";
import { defineWorkflow } from "../../src/runtime/workflow.ts";
import { contentOf, readBlobs } from "../../src/store/operations/blobs.ts";
import { countRuns, listRuns } from "../../src/store/operations/look.ts";
import { IN_FLIGHT_MS } from "../../src/store/operations/spend.ts";
import { TABLES } from "../../src/store/schema.ts";
import { SEALED_COLUMNS, seal, unseal } from "../../src/store/values/seal.ts";
import { buildTree, readTreeFile } from "../../src/workspace/tree.ts";
import { eventually, project } from "../support/cli.ts";
import { STORES } from "../support/databases.ts";
import { clientFor, gate, runtime } from "../support/runtime.ts";

const WORKFLOWS = {
  pay: defineWorkflow(async ({ base }, ctx) => {
    const amount = await ctx.step("amount", () => currentBranch().emit("priced", 4100) ?? 4100);
    return base + amount + (await ctx.ask("tip", 4100)) + (await ctx.ask("sure"));
  }),
  quick: defineWorkflow((input) => input),
};

const executeOn =
  (client) =>
  (text, ...values) =>
    client.store.write(function* () {
      return yield { text, values, reads: true };
    });

test("no change to one byte of a sealed text passes for another value", () => {
  const changed = fc.tuple(fc.json({ maxDepth: 2 }), fc.integer({ min: 0, max: 255 }));
  fc.assert(
    fc.property(changed, ([json, byte]) => {
      const stored = Buffer.from(seal(json));
      for (const index of stored.keys()) {
        for (const other of [byte, 0x22, 0x31, 0x20]) {
          let read = json;
          try {
            read = unseal(String(Buffer.from(stored).fill(other, index, index + 1)), "It");
          } catch {}
          if (read !== json) return false;
        }
      }
      return true;
    }),
    { seed: 1, numRuns: 60 },
  );
});

describe.for(STORES)("on %s", (store) => {
  test.for([
    ["checkpoints", "state"],
    ["branches", "input"],
    ["branches", "spec"],
    ["answers", "value"],
  ])("a run does not complete on a changed digit in %s.%s", async ([table, column], context) => {
    const { client, run, drive } = await runtime(context, store, WORKFLOWS, { audited: false });
    const { branchId } = await run("pay", { base: 4100 }, { stepTimeoutMs: 4100 });
    await client.answer(branchId, 4100);
    await drive({ branchId });
    await client.answer(branchId, 0);
    await executeOn(client)(`UPDATE ${table} SET ${column} = replace(${column}, '4100', '9100')`);

    expect(await drive({ branchId })).toMatchObject({ status: "failed", error: expect.stringContaining("damaged") });
  });

  test("a change to any one byte of a patch, a large value, a tree or a file is noticed, or changes nothing", async (context) => {
    const notes = defineWorkflow(async (_, ctx) => {
      await ctx.step("long", () => "a long value ".repeat(2_000));
      await ctx.step("short", () => 4100);
    });
    const { client, run } = await runtime(context, store, { notes }, { audited: false });
    const execute = executeOn(client);
    const draft = client.draft();
    const workspace = await buildTree(draft.blobs, { "docs/a.txt": "tides" });
    const { runId, headCheckpointId } = await run("notes", null, { draft, workspace });
    const blobs = { get: (hashes) => client.store.read(readBlobs, runId, hashes) };
    const read = async () => [await client.show(headCheckpointId), await readTreeFile(blobs, workspace, "docs/a.txt")];
    const sound = await read();

    let noticed = 0;
    for (const [table, key, column] of [
      ["blobs", "hash", "bytes"],
      ["checkpoints", "id", "state"],
    ]) {
      for (const row of await execute(`SELECT * FROM ${table}`)) {
        const put = (value) =>
          execute(`UPDATE ${table} SET ${column} = ? WHERE ${key} = ? RETURNING 1`, value, row[key]);
        const stored = Buffer.from(row[column]);
        for (const [index, byte] of stored.entries()) {
          const changed = Buffer.from(stored).fill(byte ^ 1, index, index + 1);
          await put(column === "bytes" ? changed : String(changed));
          const found = await read().catch(({ code }) => code);
          if (typeof found === "string" && /^corrupt_/.test(found)) noticed++;
          else expect(found, `${table}, byte ${index}`).toEqual(sound);
        }
        await put(row[column]);
      }
    }
    expect(noticed).toBeGreaterThan(300);
  });

  test("a key in the error that fails a run is in no row and no archive", async (context) => {
    const [key, password] = ["not-a-real-key-0123456789", "made-up-password-1"];
    vi.stubEnv("SHOP_API_KEY", key);
    vi.stubEnv("DATABASE_URL", `postgres://app:${password}@db/app`);
    onTestFinished(() => vi.unstubAllEnvs());
    const cause = new Error(`${"padding ".repeat(2_000)}${key}`);
    const failure = new Error(`${key} was refused by ${process.env.DATABASE_URL}`, { cause });
    const job = defineWorkflow((_, ctx) =>
      ctx.step("call", () => Promise.reject(failure), { retries: 1, backoffMs: 0 }),
    );
    const { client, run } = await runtime(context, store, { job });
    const execute = executeOn(client);

    const { runId, error } = await run("job");

    expect(error).toContain("[SHOP_API_KEY] was refused by postgres://app:[DATABASE_URL]@db/app");
    const archive = new PassThrough();
    const [exported] = await Promise.all([buffer(archive), client.exportArchive(runId, archive)]);
    const stored = [gunzipSync(exported), ...(await execute("SELECT * FROM blobs")).map(contentOf)];
    for (const table of TABLES) stored.push(JSON.stringify(await execute(`SELECT * FROM ${table}`)));
    expect(stored.join()).not.toMatch(new RegExp(`${key}|${password}`));
  });

  test("check finds a change in every kind of stored value, and a blob that a value lacks", async (context) => {
    const failing = defineWorkflow((_, ctx) => ctx.step("a", () => Promise.reject(new Error("no"))));
    const { client, run } = await runtime(context, store, { ...WORKFLOWS, failing }, { audited: false });
    const execute = executeOn(client);
    const { branchId } = await run("pay", { base: 1 });
    await client.answer(branchId, 1);
    await run("quick", { long: [{ text: "long ".repeat(5_000) }, "x".repeat(500)] });
    await run("failing");
    await client.putItem(["mine"], "key", 1);
    await execute("INSERT INTO pending_edits (branch_id, edits) VALUES (?, ?)", branchId, seal("[]"));
    expect((await check(client)).violations).toEqual([]);

    for (const [table, columns] of Object.entries(SEALED_COLUMNS)) {
      for (const column of columns) {
        await execute(`UPDATE ${table} SET ${column} = ${column} || ' '`);
        const found = (await check(client)).violations.map(({ invariant }) => invariant);
        expect(found, `${table}.${column}`).toContain("I3");
        await execute(`UPDATE ${table} SET ${column} = rtrim(${column})`);
      }
    }
    // The result names a list, which names the text.
    const text = hashOf(JSON.stringify("long ".repeat(5_000)));
    await execute("DELETE FROM blobs WHERE hash = ?", text);
    expect((await check(client)).violations).toMatchObject([{ message: `the blob ${text} is missing` }]);
  });

  test("prune takes an exact name or id, and a thread only by name or age", async (context) => {
    const { client, run, drive } = await runtime(context, store, WORKFLOWS);
    const once = await run("quick", 1, { runName: "once" });
    await run("quick", 1, { runName: "chat" });
    await drive(client.nextTurn("chat", { input: 2 }));
    const deleted = async (request) => (await prune(client.store, request)).runs.map(({ name }) => name);

    for (const name of [once.runId.slice(0, 2), once.runId.slice(0, 15), once.branchId, ""]) {
      await expect(deleted({ runs: [name] })).rejects.toMatchObject({ code: "unknown_run" });
    }
    expect(await deleted({ runs: [] })).toEqual([]);
    expect(await deleted({ olderThanMs: 60_000 })).toEqual([]);
    expect(await deleted({})).toEqual(["once"]);
    expect(await deleted({ olderThanMs: 0 })).toEqual(["chat"]);
  });

  test("a run does not poll for ever for a reservation that it lost, and its worst case stays counted", async (context) => {
    const worstCase = { costUsd: 0, tokens: 6 };
    const { client, run } = await runtime(context, store, {
      job: defineWorkflow((_, ctx) =>
        ctx.step("call", async () => {
          const { reserve } = hostBranch();
          await (await reserve({ costUsd: 0, tokens: 1 })).settle({ costUsd: Number.NaN, tokens: -5 });
          await reserve(worstCase);
          await executeOn(client)("UPDATE reservations SET reserved_at = reserved_at - ?", IN_FLIGHT_MS);
          await reserve(worstCase);
        }),
      ),
    });

    const { runId, waiting } = await run("job", null, { maxTokens: 10 });

    expect(waiting.reason).toBe("spend_cap");
    expect(await client.run(runId)).toMatchObject({ spentTokens: 7, spentCostUsd: 0 });
  });

  test("a slow call that settles at last wakes the branch that gave up on it", async (context) => {
    const [reserved, mayEnd] = [gate(), gate()];
    const call = defineWorkflow((isSlow, ctx) =>
      ctx.step("call", async () => {
        const reservation = await hostBranch().reserve({ costUsd: 0, tokens: 6 });
        if (isSlow) await (reserved.open() ?? mayEnd);
        await reservation.settle({ costUsd: 0, tokens: 1 });
      }),
    );
    const both = defineWorkflow(async (_, ctx) => {
      const slow = await ctx.spawn("slow", "call", true);
      await ctx.step("age", async () => {
        await reserved;
        await executeOn(client)("UPDATE reservations SET reserved_at = 0");
      });
      await ctx.join([slow, await ctx.spawn("quick", "call", false)]);
    });
    const { client, run } = await runtime(context, store, { call, both });

    const ending = run("both", null, { maxTokens: 10, runName: "r" });
    await reserved;
    await eventually(async () => (await client.branches("r")).some(({ waiting }) => waiting?.reason === "spend_cap"));
    mayEnd.open();

    expect((await ending).status).toBe("completed");
  });

  test("runs are paged, searched and counted in the database", async (context) => {
    const { client, start, run } = await runtime(context, store, WORKFLOWS);
    for (const runName of ["Alpha", "50%", "alps"]) await start("quick", 1, { runName });
    await run("pay", { base: 1 }, { runName: "al_so" });
    const names = async (query) => (await client.store.read(listRuns, query)).map(({ name }) => name);

    expect(await names({ limit: 2, offset: 1 })).toEqual(["alps", "50%"]);
    expect(await names({ words: ["ALP", "created"], offset: 1 })).toEqual(["Alpha"]);
    expect([await names({ words: ["%"] }), await names({ words: ["pay"] })]).toEqual([["50%"], ["al_so"]]);
    expect(await Promise.all([[], ["al"]].map((words) => client.store.read(countRuns, words)))).toEqual([4, 3]);
  });
});

test("prune from a script deletes nothing in bulk without --yes", async (context) => {
  const { db, client, run } = await runtime(context, "sqlite", WORKFLOWS);
  await run("quick", 1);
  const { cli } = project({ db });

  const refused = await Promise.all([cli("prune"), cli("prune", ""), cli("prune", "--older-than", "0")]);
  expect(refused.map(({ exitCode }) => exitCode)).toEqual([2, 2, 2]);
  expect(await client.runs()).toHaveLength(1);

  expect((await cli("prune", "--yes")).exitCode).toBe(0);
  expect(await client.runs()).toEqual([]);
});

test("on SQLite, writes made together share one commit, and one that is refused is undone alone", async (context) => {
  const { db, client, start } = await runtime(context, "sqlite", WORKFLOWS);
  await start("quick", 1, { runName: "taken" });
  const prepare = Sqlite.prototype.prepare;
  let commits = 0;
  const spy = vi.spyOn(Sqlite.prototype, "prepare").mockImplementation(function (text) {
    const statement = prepare.call(this, text);
    return text === "COMMIT" ? { run: () => ++commits && statement.run() } : statement;
  });
  onTestFinished(() => spy.mockRestore());
  const { store } = await clientFor(db, WORKFLOWS);
  function* put(key) {
    yield { text: "INSERT INTO items VALUES ('\"a\",', ?, '1', 0, 0)", values: [`"${key}"`], reads: false };
    if (key === "b") throw new Error("refused");
  }
  commits = 0;

  const outcomes = await Promise.allSettled(["a", "b", "c"].map((key) => store.write(put, key)));

  expect([commits, ...outcomes.map(({ status }) => status)]).toEqual([1, "fulfilled", "rejected", "fulfilled"]);
  expect((await client.items(["a"])).map(({ key }) => key)).toEqual(["a", "c"]);
});

test("an archive of version 1 is imported, and goes on", async (context) => {
  const { client } = await runtime(context, "sqlite");
  const archive = readFileSync(join(import.meta.dirname, "../compat/v1.archive"));

  const { name } = await client.importArchive(Readable.from([archive]));
  await client.answer(name, "yes");

  expect((await client.drive(name)).result).toMatchObject({ title: "First", answer: "yes", file: "All about tides." });
});
