import { describe, expect, test, vi } from "vitest";
import { hashOf } from "../../src/base/hash.ts";
import { check } from "../../src/runtime/client/check.ts";
import { prune } from "../../src/runtime/client/prune.ts";
import { defineWorkflow } from "../../src/runtime/workflow.ts";
import { PostgresConnection } from "../../src/store/drivers/postgres-connection.ts";
import { toBlobRow } from "../../src/store/operations/blobs.ts";
import { claim, findWork, listRunning, reconcile } from "../../src/store/operations/claim.ts";
import { commit, StaleFenceError, standingAfter } from "../../src/store/operations/commit.ts";
import { itemChange } from "../../src/store/operations/items.ts";
import { branchRow } from "../../src/store/operations/rows.ts";
import { loadBranch } from "../../src/store/operations/state.ts";
import { heartbeat } from "../../src/store/operations/workers.ts";
import { STORES } from "../support/databases.ts";
import { realRandom, runtime } from "../support/runtime.ts";

const big = (seed) => hashOf(seed).repeat(40);
const WORKFLOWS = {
  job: defineWorkflow(async ({ seed = "x", ask = false } = {}, ctx) => [
    await ctx.step("work", () => big(seed)),
    ask && (await ctx.ask("more")),
  ]),
};

const checkpoint = () => ({
  id: realRandom.id(),
  label: "step",
  next: [],
  workspace: null,
  depth: 0,
  credit: 0,
  state: "{}",
});

async function open(context, storeName, options?) {
  const opened = await runtime(context, storeName, WORKFLOWS, options);
  const { store } = opened.client;
  const execute = (text, ...values) =>
    store.write(function* () {
      return yield { text, values, reads: true };
    });
  async function take(workerId, { limit = 1, leaseMs = 60_000, token = realRandom.id() } = {}) {
    const candidates = await store.read(findWork, { knows: ["job@1"] }, limit);
    const claimed = await store.write(claim, { workerId, process: workerId, leaseMs, token, alone: true }, candidates);
    return claimed.map(({ branch }) => ({ runId: branch.run_id, branchId: branch.id, fence: branch.fence }));
  }
  return { ...opened, store, take, execute };
}

describe.each(STORES)("store contract: %s", (storeName) => {
  test("what a writer guesses about its branch never changes what is committed", async (context) => {
    const { start, take, store, client } = await open(context, storeName);
    const { runId, branchId } = await start("job");
    const [lease] = await take("a", { leaseMs: 0, token: "claimed" });
    const claimed = { last_commit: "claimed", head_id: null, head_step: null };
    const first = { id: "1:1", after: claimed, entries: [checkpoint()] };
    const second = { id: "1:2", after: { ...claimed, head_id: "wrong", head_step: 7 }, entries: [checkpoint()] };

    await store.write(commit, lease, first);
    await store.write(commit, lease, first);
    await store.write(commit, lease, second);
    await take("b");
    const late = { id: "1:3", after: standingAfter(standingAfter(claimed, first), second), entries: [checkpoint()] };
    await expect(store.writeTo(runId, commit, lease, late)).rejects.toThrow(StaleFenceError);

    const saved = (await client.events(runId)).filter(({ type }) => type === "checkpoint");
    expect(saved.map((event) => [event.branchId, event.checkpointId, event.data.step])).toEqual([
      [branchId, first.entries[0].id, 0],
      [branchId, second.entries[0].id, 1],
    ]);
  });

  test("I1: an owner that was replaced cannot load a branch whose saved results have moved on", async (context) => {
    const { start, take, store } = await open(context, storeName);
    const { branchId } = await start("job");
    const [first] = await take("a", { leaseMs: 0 });
    await store.write(commit, first, { id: "1:1", entries: [checkpoint()], pendingEdits: '[[["task"],[1]]]' });
    await take("b", { leaseMs: 0 });
    const claimed = await store.read(branchRow, branchId);
    expect((await store.read(loadBranch, claimed, false, false)).state.tree).toEqual({ task: 1 });

    const [current] = await take("c");
    await store.write(commit, current, { id: "3:1", entries: [checkpoint()], absorbs: true });

    await expect(store.read(loadBranch, claimed, false, false)).rejects.toThrow(StaleFenceError);
  });

  test("I5: a reclaimed branch refuses every kind of write from its old owner", async (context) => {
    const { start, take, store, client } = await open(context, storeName);
    const { runId } = await start("job");
    const [stale] = await take("a", { leaseMs: 0 });
    const [current] = await take("b");
    const before = await client.events(runId);
    const blob = Buffer.from("late");

    for (const change of [
      { id: "1:1", entries: [checkpoint()] },
      { id: "1:2", entries: [{ type: "note", data: "1" }], pendingEdits: "[]" },
      { id: "1:3", outcome: { status: "completed", result: "1" } },
      { blobs: [toBlobRow(hashOf(blob), blob)] },
      { item: itemChange(["notes"], "late", 1) },
      { spend: { action: "reserve", id: "r", costUsd: 1, tokens: 1, fromSetAside: false } },
    ]) {
      await expect(store.write(commit, stale, change)).rejects.toThrow(StaleFenceError);
    }

    expect(current.fence).toBe(stale.fence + 1);
    expect(await client.events(runId)).toEqual(before);
    expect(await client.item(["notes"], "late")).toBeUndefined();
    expect((await client.run(runId)).spentTokens).toBe(0);
    await expect(client.blobsOf(runId).get([hashOf(blob)])).rejects.toThrow("holds no blob");
  });

  test("I5: a live lease is not taken, and a heartbeat revives only the current one", async (context) => {
    const { start, take, store } = await open(context, storeName);
    await start("job");
    const [first] = await take("a", { leaseMs: 0 });
    const [second] = await take("b", { leaseMs: 0 });
    await store.write(heartbeat, { workerId: "a", process: "a", leaseMs: 60_000 }, [first]);
    expect(await store.read(findWork, { knows: ["job@1"] }, 1)).toHaveLength(1);
    await store.write(heartbeat, { workerId: "b", process: "b", leaseMs: 60_000 }, [second]);
    expect(await take("c")).toEqual([]);
  });

  test("I1: a commit that is sent again, even one that ended the lease, lands once", async (context) => {
    const { start, take, store, client } = await open(context, storeName);
    const { branchId } = await start("job");
    const [lease] = await take("a");
    const change = { id: "1:1", entries: [checkpoint()], outcome: { status: "completed", result: "7" } };
    await Promise.all([store.write(commit, lease, change), store.write(commit, lease, change)]);
    expect(await client.checkpoints(branchId)).toHaveLength(1);
    expect((await client.status(branchId)).result).toBe(7);
  });

  test("I2: reconciliation queues a branch whose lease expired or whose owner died, and no other", async (context) => {
    const { start, take, store, client } = await open(context, storeName);
    const branches = [await start("job"), await start("job"), await start("job")];
    const [[live], [dead], [expired]] = [await take("live"), await take("dead"), await take("expired", { leaseMs: 0 })];
    for (const orphan of await store.read(listRunning))
      await store.write(reconcile, orphan, orphan.owner_process === "dead");
    const statuses = await Promise.all(
      [live, dead, expired].map(async ({ branchId }) => (await client.status(branchId)).status),
    );
    expect([branches.length, ...statuses]).toEqual([3, "running", "created", "created"]);
  });

  test("I6: a cancel raises the fence, and the branch is never claimed or resumed", async (context) => {
    const { start, take, store, client } = await open(context, storeName);
    const { branchId } = await start("job");
    const [lease] = await take("a", { leaseMs: 0 });
    expect((await client.cancel(branchId)).leaseGeneration).toBe(2);
    await expect(store.write(commit, lease, { id: "1:1", entries: [checkpoint()] })).rejects.toThrow(StaleFenceError);
    expect(await take("b")).toEqual([]);
    await expect(client.resume(branchId)).rejects.toThrow("final");
  });

  test("I7: concurrent writers number a run's events without a gap", async (context) => {
    const { run, take, store, client } = await open(context, storeName);
    const { runId, headCheckpointId } = await run("job");
    await client.fork(headCheckpointId, { count: 6 });
    const leases = await take("a", { limit: 6 });
    await Promise.all(
      leases.map(async (lease) => {
        for (let n = 0; n < 10; n++)
          await store.write(commit, lease, { id: `1:${n}`, leaseMs: 60_000, entries: [{ type: "note", data: "1" }] });
      }),
    );
    const events = await client.events(runId);
    expect(events.filter(({ type }) => type === "note")).toHaveLength(60);
    expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
  });

  test("I5: among commits sent together, only the stale one is refused", async (context) => {
    const { start, take, store, client } = await open(context, storeName);
    for (let n = 0; n < 12; n++) await start("job");
    const leases = await take("a", { limit: 12 });
    await client.cancel(leases[7].branchId);
    const send = (lease) =>
      store.writeTo(lease.runId, commit, lease, { id: "1:1", leaseMs: 60_000, entries: [checkpoint()] });
    const refused = (await Promise.allSettled(leases.map(send))).map(({ reason }) => reason instanceof StaleFenceError);
    const saved = await Promise.all(leases.map(async ({ branchId }) => (await client.checkpoints(branchId)).length));
    expect(refused).toEqual(leases.map((_, index) => index === 7));
    expect(saved).toEqual(leases.map((_, index) => (index === 7 ? 0 : 1)));
  });

  test("runs take turns: a small run is not queued behind a large one", async (context) => {
    const { run, start, take, client } = await open(context, storeName);
    await client.fork((await run("job")).headCheckpointId, { count: 30 });
    const small = await start("job");
    expect((await take("a", { limit: 3 })).map(({ branchId }) => branchId)).toContain(small.branchId);
  });

  test("a worker claims only the versions that it knows, and no more of a run than it allows", async (context) => {
    const { run, take, store, client } = await open(context, storeName);
    await client.fork((await run("job", {}, { maxRunning: 2 })).headCheckpointId, { count: 5 });
    expect(await store.read(findWork, { knows: ["job@2"] }, 9)).toEqual([]);
    expect([...(await take("a", { limit: 9 })), ...(await take("b", { limit: 9 }))]).toHaveLength(2);
  });

  test("a run name in use is refused, and --fresh sets the earlier run aside", async (context) => {
    const { start, client } = await open(context, storeName);
    const first = await start("job", {}, { runName: "night" });
    await expect(start("job", {}, { runName: "night" })).rejects.toThrow("--fresh");
    const second = await start("job", {}, { runName: "night", fresh: true });
    expect((await client.runs()).map(({ runId, name }) => [runId, name])).toEqual([
      [second.runId, "night"],
      [first.runId, `night~${first.runId.slice(0, 8)}`],
    ]);
  });

  test("prune frees finished runs and their blobs, but not what a live fork or another run needs", async (context) => {
    const { run, client, store, stateAt, execute } = await open(context, storeName);
    const [own, twin, forked] = [
      await run("job", { seed: "own" }),
      await run("job", { seed: "same" }),
      await run("job", { seed: "same" }),
    ];
    const [fork] = await client.fork(forked.headCheckpointId);
    const pruned = await prune(store);
    expect(pruned.runs.map(({ id }) => id)).toEqual([own.runId, twin.runId]);
    expect(pruned.blobs).toBeGreaterThan(0);
    expect((await stateAt(fork.headCheckpointId)).steps.work).toBe(big("same"));
    await client.drive(fork.branchId);
    await prune(store);
    for (const table of ["blobs", "holds", "events", "checkpoints", "branches"])
      expect(await execute(`SELECT * FROM ${table}`)).toEqual([]);
  });

  test.for([
    ["I1", "DELETE FROM checkpoints WHERE step = 0"],
    ["I2", "UPDATE branches SET owner = 'ghost', lease_expires_at = 1"],
    ["I3", "UPDATE blobs SET deflated = 0"],
    ["I5", "UPDATE checkpoints SET fence = 0"],
    ["I6", "UPDATE events SET type = 'cancelled' WHERE seq = 2"],
    ["I7", "DELETE FROM events WHERE seq = 1"],
    ["I9", "UPDATE branches SET requests = NULL"],
  ])("check reports damage against %s", async ([invariant, damage], context) => {
    const { run, client, execute } = await open(context, storeName, { audited: false });
    await run("job", { ask: true });
    expect((await check(client)).violations).toEqual([]);
    await execute(damage);
    expect((await check(client)).violations.map((violation) => violation.invariant)).toContain(invariant);
  });
});

test("on Postgres, each further step of a workflow is one round trip", async (context) => {
  const counting = defineWorkflow(async (count, ctx) => {
    for (let n = 0; n < count; n++) await ctx.step("count", () => n);
  });
  const { run } = await runtime(context, "postgres", { counting });
  const sent = vi.spyOn(PostgresConnection.prototype, "sendAll");
  context.onTestFinished(() => sent.mockRestore());

  await run("counting", 20);

  const packets = sent.mock.calls.map(([statements]) => statements.map(({ text }) => text).join("; "));
  const saving = packets.filter((packet) => packet.includes("INSERT INTO checkpoints"));
  expect(saving.filter((packet) => /^BEGIN.*COMMIT$/.test(packet)).length).toBeGreaterThanOrEqual(20);
  expect(saving.length).toBeLessThanOrEqual(21);
});
