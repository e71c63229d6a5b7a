// Faults that the simulator found. What a seed does shifts as the code changes, so each is also pinned here by name.
import { expect, test } from "vitest";
import { check } from "../../src/runtime/client/check.ts";
import { prune } from "../../src/runtime/client/prune.ts";
import { defineWorkflow } from "../../src/runtime/workflow.ts";
import { queueTurn } from "../../src/sim/world/threads.ts";
import { cancel } from "../../src/store/operations/control.ts";
import { branchRow } from "../../src/store/operations/rows.ts";
import { Unavailable } from "../../src/store/store.ts";
import { STORES } from "../support/databases.ts";
import { intercept, realRandom, runtime } from "../support/runtime.ts";

test.for(STORES)("a start whose reply was lost does not bring back its pruned run, on %s", async (store, context) => {
  const { client, start } = await runtime(context, store, { job: defineWorkflow(() => "done") });
  intercept(client, async (call, attempt, leave) => {
    leave();
    await attempt(call);
    await client.cancel("once");
    await prune(client.store);
    throw new Unavailable("The reply was lost.");
  });

  await expect(start("job", null, { runName: "once" })).rejects.toThrow("has since ended and been pruned");
  expect(await client.runs()).toEqual([]);
});

test.for(STORES)("a run's cancel that meets its resume still ends its children, on %s", async (store, context) => {
  const parent = defineWorkflow(async (_, ctx) => {
    await ctx.spawn("child", "child", null);
    throw new Error("It fails.");
  });
  const child = defineWorkflow((_, ctx) => ctx.ask("never"));
  const { client, run } = await runtime(context, store, { parent, child });
  const { runId, branchId } = await run("parent");
  await client.resume(branchId);

  // As a caller who looked the run up before the resume.
  await client.store.write(cancel, runId, branchId, true);

  expect((await client.branches(runId)).map(({ status }) => status)).toEqual(["failed", "cancelled", "cancelled"]);
});

test.for(STORES)("a rollback forgets a served turn that `resume` began, on %s", async (store, context) => {
  let isBroken = true;
  const job = defineWorkflow(async (_, ctx) => {
    if (isBroken) throw new Error("It fails.");
    await ctx.step("unwanted", () => 1);
    await ctx.ask("never");
  });
  const { client, drive } = await runtime(context, store, { job });
  const world = { ids: realRandom, builtins: [{ name: "job", version: 1 }], turns: { strategies: new Map() } };
  const request = { runName: "thread", workflow: "job", input: null };
  const failed = await drive({ branchId: await queueTurn(world, client, request, "enqueue", client.draft()) });
  isBroken = false;
  const resumed = await drive(client.resume(failed.branchId));

  const next = await client.status(await queueTurn(world, client, request, "rollback"));

  expect(resumed.headCheckpointId).not.toBe(failed.headCheckpointId);
  expect(next.headCheckpointId).toBe(failed.headCheckpointId);
});

/** Runs `meanwhile` just before the client's first write. */
function beforeWrite(client, meanwhile) {
  intercept(client, async (call, attempt, leave) => {
    if (call.mode === "write") {
      leave();
      await meanwhile();
    }
    return attempt(call);
  });
}

test.for(STORES)("a resume with changes is refused if another got there first, on %s", async (store, context) => {
  const job = defineWorkflow(async (_, ctx) => {
    await ctx.step("text", () => "first");
    throw new Error("It fails.");
  });
  const { client, run } = await runtime(context, store, { job });
  const { branchId, runId } = await run("job");
  beforeWrite(client, () => client.resume(branchId));

  await expect(client.resume(branchId, { mods: { "steps.text": "other" } })).rejects.toThrow("nothing was changed");

  expect((await client.branches(runId)).map(({ status }) => status)).toEqual(["failed", "created"]);
});

test.for(STORES)("a move to new code is refused if the branch has ended meanwhile, on %s", async (store, context) => {
  const { client } = await runtime(context, store, {}, { audited: false });
  const codeAt = (code) => ({ code: code.repeat(64), export: "default", file: "job.ts" });
  const { branchId } = await client.start({ workflow: codeAt("a"), input: null });
  const seen = await client.store.read(branchRow, branchId);
  await client.cancel(branchId);

  await expect(client.move(seen, codeAt("b"))).rejects.toMatchObject({ code: "still_running" });
});

const REQUESTS = {
  fork: (client, { headCheckpointId }) => client.fork(headCheckpointId, { mods: { "steps.text": "other" } }),
  show: (client, { headCheckpointId }) => client.show(headCheckpointId),
  status: (client, { branchId }) => client.status(branchId),
  input: (client, { branchId }) => client.input(branchId),
  check: async (client) => expect((await check(client)).violations).toEqual([]),
};

test.for(STORES.flatMap((store) => Object.keys(REQUESTS).map((request) => [request, store])))(
  "a prune in the middle of %s is not taken for damaged data, on %s",
  async ([request, store], context) => {
    const job = defineWorkflow((text, ctx) => ctx.step("text", () => text));
    const { client, run } = await runtime(context, store, { job });
    let calls = 0;
    let pruneAt = 0;
    intercept(client, async (call, attempt) => {
      if (++calls === pruneAt) await prune(client.store);
      return attempt(call);
    });

    let turn = 0;
    do {
      pruneAt = 0;
      const finished = await run("job", "large enough for a blob ".repeat(1000));
      [calls, pruneAt] = [0, ++turn];
      await REQUESTS[request](client, finished).catch((error) => {
        if (!/^unknown_(run|branch|checkpoint)$/.test(error.code) || request === "check") throw error;
      });
    } while (calls >= turn);
    pruneAt = 0;
    expect(turn).toBeGreaterThan(2);
  },
);
