import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { execa } from "execa";
import { describe, expect, onTestFinished, test } from "vitest";
import { cuttingProxy } from "../../scripts/soak/cutting-proxy.mjs";
import { freePort, postgresBin, startPostgres, unprivileged } from "../../scripts/soak/postgres-server.mjs";
import { currentBranch } from "../../src/runtime/branch-context.ts";
import { check } from "../../src/runtime/client/check.ts";
import { defineWorkflow } from "../../src/runtime/workflow.ts";
import { databaseLocation } from "../../src/store/open.ts";
import { claim, findWork } from "../../src/store/operations/claim.ts";
import { eventually, project } from "../support/cli.ts";
import { freshDatabase, postgresQuery } from "../support/databases.ts";
import { tempFolder } from "../support/folders.ts";
import { hasProgram, needs } from "../support/needs.ts";
import { clientFor, gate, runtime } from "../support/runtime.ts";

const STEPS = 6;

/** Counts to six, and calls `midway` in its third step. */
const counting = (midway = () => {}) => ({
  job: defineWorkflow(async (_, ctx) => {
    for (let n = 0; n < STEPS; n++)
      await ctx.step("count", () => currentBranch().emit("counted", n) ?? (n === 2 ? midway() : null));
  }),
});

const startMany = (client, count) =>
  Promise.all(Array.from({ length: count }, () => client.start({ workflow: "job" })));

async function expectEachStepOnce(client, branches) {
  for (const { branchId, runId } of branches) {
    expect((await client.settled(branchId)).status).toBe("completed");
    expect((await client.events(runId, { types: ["counted"] })).map(({ data }) => data)).toEqual([0, 1, 2, 3, 4, 5]);
  }
  expect((await check(client)).violations).toEqual([]);
}

async function throughProxy(context, workflows) {
  const { db, client } = await runtime(context, "postgres", workflows);
  const proxy = await cuttingProxy(db);
  onTestFinished(proxy.close);
  return { db, client, proxy, remote: await clientFor(proxy.url, workflows) };
}

test("eight workers wait out another process that holds SQLite's write lock for 10 s", async (context) => {
  const locked = gate();
  let arrived = 0;
  const workflows = counting(() => ++arrived && locked);
  const { db, client } = await runtime(context, "sqlite", workflows);
  const branches = await startMany(client, 8);
  const logs = [];
  const log = (_level, message, fields) => logs.push(`${message} ${fields?.reason}`);
  const working = Promise.all(
    branches.map(async () => (await clientFor(db, workflows)).work({ concurrency: 1, exitWhenIdle: true, log })),
  );
  await eventually(() => arrived === 8);
  const holder = execa(process.execPath, [
    "-e",
    'new (require("better-sqlite3"))(process.argv[1]).exec("BEGIN IMMEDIATE"); console.log(); setTimeout(() => {}, 10_000)',
    db,
  ]);
  holder.stdout.once("data", () => locked.open(null));
  await Promise.all([holder, working]);
  await expectEachStepOnce(client, branches);
  expect(logs).toContainEqual(expect.stringContaining("waiting for the database Another process holds the write lock"));
});

test("connections cut in a step, and between COMMIT and its reply, lose and repeat nothing", async (context) => {
  let cut = () => {};
  const { client, proxy, remote } = await throughProxy(
    context,
    counting(() => cut()),
  );
  cut = () => {
    proxy.cutAll();
    proxy.repliesToLose += 2;
  };
  proxy.repliesToLose = 3;
  const branches = await startMany(remote, 5);
  await remote.work({ exitWhenIdle: true });
  await expectEachStepOnce(client, branches);
  expect([(await client.runs()).length, proxy.repliesLost > 5]).toEqual([5, true]);
});

test("with its listening connection cut, a worker finds new work and a follower sees each event once", async (context) => {
  const { db, client, remote } = await throughProxy(context, {
    job: defineWorkflow(async (_, ctx) => ctx.step("use", () => 1) && ctx.ask("go")),
  });
  const { runId, branchId } = await client.start({ workflow: "job" });
  const stopper = new AbortController();
  const working = remote.work({ signal: stopper.signal });
  const seen = [];
  const following = (async () => {
    for await (const { seq, type } of remote.follow(runId)) if (seen.push(seq) && type === "completed") return;
  })();
  const cutListeners =
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'";
  await client.settled(branchId);
  await eventually(async () => (await postgresQuery(db, cutListeners)).length > 1);
  await client.answer(branchId, 1);
  await following;
  stopper.abort();
  await working;
  expect(seen).toEqual((await client.events(runId)).map(({ seq }) => seq));
});

test("Postgres restarts while 20 branches are being taken over, and all finish unaided", async (context) => {
  needs(context, postgresBin, "Postgres's initdb");
  const server = await startPostgres();
  onTestFinished(server.remove);
  let restarted: Promise<unknown>;
  const client = await clientFor(
    server.url,
    counting(() => {
      restarted ??= server.restart();
    }),
  );
  const branches = await startMany(client, 20);
  const doomed = { workerId: "dead", process: "dead", leaseMs: 0, token: "t", alone: true };
  expect(
    await client.store.write(claim, doomed, await client.store.read(findWork, { knows: ["job@1"] }, 20)),
  ).toHaveLength(20);
  await Promise.all([1, 2].map(() => client.work({ concurrency: 3, leaseMs: 2000, exitWhenIdle: true })));
  await restarted;
  await expectEachStepOnce(client, branches);
});

test("workers run behind PgBouncer in transaction mode, with our tables in their own schema", async (context) => {
  needs(context, hasProgram("pgbouncer"), "pgbouncer");
  const direct = new URL(await freshDatabase(context, "postgres"));
  const port = await freePort();
  const folder = tempFolder({
    "pool.ini": `[databases]\npooled = host=${direct.hostname} port=${direct.port} user=${direct.username} dbname=${direct.pathname.slice(1)}
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n`,
  });
  await execa("chmod", ["755", folder]);
  const bouncer = execa("pgbouncer", [join(folder, "pool.ini")], { ...unprivileged(), reject: false });
  onTestFinished(() => void bouncer.kill("SIGKILL"));
  const url = `postgres://postgres@127.0.0.1:${port}/pooled`;
  await eventually(() => postgresQuery(url, "SELECT 1"));
  const client = await clientFor(url, counting());
  const branches = await startMany(client, 10);
  await Promise.all([client, await clientFor(url, counting())].map((each) => each.work({ exitWhenIdle: true })));
  await expectEachStepOnce(client, branches);
  const schemas = await postgresQuery(direct.href, "SELECT DISTINCT schemaname FROM pg_stat_user_tables");
  expect(schemas).toEqual([{ schemaname: "meta_harness" }]);
});

describe("a database that cannot be used gives exit 2 and stays untouched", () => {
  const MAKERS = {
    "a text file": [(path) => writeFileSync(path, "my notes, which are not a database\n".repeat(9)), "not a database"],
    "another program's database": [
      (path) => new Sqlite(path).exec("CREATE TABLE runs (x)").close(),
      "another program's",
    ],
    "a newer schema": [
      async (path, cli) =>
        (await cli("runs", "--db", path)) && new Sqlite(path).exec("UPDATE schema_version SET version = 99").close(),
      "Upgrade meta-harness",
    ],
  };
  test.for(Object.keys(MAKERS))("%s", async (kind) => {
    const { folder, cli } = project();
    const [make, message] = MAKERS[kind];
    const path = join(folder, "given");
    await make(path, cli);
    const before = readFileSync(path);
    expect(await cli("--db", path, "runs")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
    expect(readFileSync(path).equals(before)).toBe(true);
  });

  test("a newer schema on Postgres", async (context) => {
    const { db } = await runtime(context, "postgres");
    await postgresQuery(db, "UPDATE meta_harness.schema_version SET version = 99");
    expect(await project({ db }).cli("runs")).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("Upgrade meta-harness"),
    });
    expect(await postgresQuery(db, "SELECT version FROM meta_harness.schema_version")).toEqual([{ version: "99" }]);
  });

  test.for([
    "postgres://me:hunter2@127.0.0.1:PORT/db",
    "postgres://me:hunter2/#@127.0.0.1:PORT/db",
    "mysql://me:hunter2@127.0.0.1:PORT/db",
  ])("%s, without showing the password", async (url) => {
    const { exitCode, stderr } = await project().cli("runs", "--db", url.replace("PORT", await freePort()));
    expect([exitCode, stderr.includes("hunter2"), stderr.split("\n").length]).toEqual([2, false, 1]);
  });
});

test.for([
  "host=db password=hunter2",
  "me:hunter2@db/app",
  " postgres://me:hunter2@db/app",
  "jdbc:postgresql://db/app",
])("the connection string %j is not taken for a file's name", (given) =>
  expect(() => databaseLocation(given)).toThrow("a URL like postgres://"),
);
