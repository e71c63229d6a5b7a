import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deltaChannelHistoryTests, validate } from "@langchain/langgraph-checkpoint-validation";
import { describe, test } from "vitest";
import { ClaimedBranch } from "../../src/runtime/claimed-branch.ts";
import { Client } from "../../src/runtime/client/client.ts";
import { BranchThread } from "../../src/runtime/graph/branch-thread.ts";
import { Checkpointer } from "../../src/runtime/graph/checkpointer.ts";
import { WarmThreads } from "../../src/runtime/warm-threads.ts";
import { systemClock } from "../../src/store/clock.ts";
import { openDatabase } from "../../src/store/open.ts";
import { claim } from "../../src/store/operations/claim.ts";
import { branchRow } from "../../src/store/operations/rows.ts";
import { POSTGRES_URL, postgresQuery } from "../support/databases.ts";
import { needs } from "../support/needs.ts";
import { realRandom } from "../support/runtime.ts";

const LEASE_MS = 600_000;

/** Each thread is a claimed branch. It is loaded again for every call, so that all answers come from the database. */
function checkpointerOn(ports, client) {
  const claims = new Map();
  async function claimOne() {
    const { branchId, runId } = await client.start({ workflow: "thread" });
    const claimant = { workerId: "suite", process: "suite", leaseMs: LEASE_MS, token: branchId, alone: true };
    await client.store.write(claim, claimant, [{ id: branchId, run_id: runId, crashes: 0 }]);
    return branchId;
  }
  async function open(threadId) {
    if (!claims.has(threadId)) claims.set(threadId, claimOne());
    const row = await client.store.read(branchRow, await claims.get(threadId));
    const branch = new ClaimedBranch(
      { ports, store: client.store, observer: {}, warm: new WarmThreads(), leaseMs: LEASE_MS },
      { branch: { ...row, kind: "successor" }, now: 0 },
    );
    Object.assign(branch, { commits: Math.floor(Math.random() * 2 ** 48) });
    await branch.load();
    return new BranchThread(branch, { keepsHistory: true });
  }
  return new Checkpointer({ open, ids: () => claims.keys() });
}

function suiteFor(checkpointerName, create, destroy) {
  let [ports, client] = [];
  const initializer = {
    checkpointerName,
    async beforeAll() {
      ports = {
        database: await openDatabase(await create()),
        clock: systemClock,
        random: realRandom,
        builtins: [{ name: "thread", version: 1 }],
      };
      client = new Client(ports);
    },
    async afterAll() {
      await ports.database.close();
      await destroy();
    },
    createCheckpointer: () => checkpointerOn(ports, client),
  };
  describe(checkpointerName, () => {
    beforeAll(initializer.beforeAll);
    afterAll(initializer.afterAll);
    const shared = { checkpointerName, createCheckpointer: initializer.createCheckpointer };
    validate(shared);
    deltaChannelHistoryTests(shared);
  });
}

let folder = "";
suiteFor(
  "meta-harness on SQLite",
  () => {
    folder = mkdtempSync(join(tmpdir(), "mh-test-"));
    return join(folder, "state.db");
  },
  () => rmSync(folder, { recursive: true }),
);

const name = `mh_test_${randomBytes(6).toString("hex")}`;
if (POSTGRES_URL) {
  suiteFor(
    "meta-harness on Postgres",
    () =>
      postgresQuery(POSTGRES_URL, `CREATE DATABASE ${name}`).then(
        () => Object.assign(new URL(POSTGRES_URL), { pathname: name }).href,
      ),
    () => postgresQuery(POSTGRES_URL, `DROP DATABASE ${name} WITH (FORCE)`),
  );
} else
  test("meta-harness on Postgres", (context) =>
    needs(context, false, "a Postgres server in META_HARNESS_TEST_POSTGRES"));
