import { describe, expect, test } from "vitest";
import { MetaHarnessError } from "../../src/base/errors.ts";
import { currentBranch, hostBranch } from "../../src/runtime/branch-context.ts";
import { builtinName, defineWorkflow } from "../../src/runtime/workflow.ts";
import { STORES } from "../support/databases.ts";
import { runtime } from "../support/runtime.ts";

const spawnAll = (host, inputs) => Promise.all(inputs.map((input) => host.spawn(`child-${input}`, "child", input)));
const PARENTS = {
  "its function": defineWorkflow(async (inputs, ctx) => ctx.join(await spawnAll(ctx, inputs))),
  "a step": defineWorkflow((inputs, ctx) =>
    ctx.step("fan", async () => currentBranch().join(await spawnAll(currentBranch(), inputs))),
  ),
};

describe.each(STORES.flatMap((store) => Object.keys(PARENTS).map((where) => [where, store])))(
  "children spawned in %s, on %s",
  (where, store) => {
    const parent = PARENTS[where];

    test("a parent waits on 50 children with one worker slot", async (context) => {
      const child = defineWorkflow((n, ctx) => ctx.step("square", () => n * n));
      const { start, drive, client } = await runtime(context, store, { parent, child });
      const inputs = Array.from({ length: 50 }, (_, n) => n);
      const done = await drive(start("parent", inputs), { concurrency: 1 });
      expect(done.result).toEqual(inputs.map((n) => n * n));
      expect(await client.branchSummaries(done.runId)).toHaveLength(51);
    });

    test("a fork of a waiting parent shares finished children, and has its own of the rest after a cancel", async (context) => {
      const ran = [];
      const child = defineWorkflow(async (name, ctx) => {
        await ctx.step("work", () => ran.push(name));
        return name === "quick" ? "shared" : ctx.ask("value");
      });
      const { run, drive, client } = await runtime(context, store, { parent, child });
      const original = await run("parent", ["quick", "slow"]);
      const [fork] = await client.fork(original.headCheckpointId);
      await client.cancel(original.branchId);
      await drive(fork);
      expect((await drive(client.answer(fork.branchId, "own"))).result).toEqual(["shared", "own"]);
      expect(ran.sort()).toEqual(["quick", "slow"]);
      const children = (await client.branchSummaries(fork.runId)).filter(({ kind }) => kind === "child");
      expect(children.map(({ parentBranchId, status }) => [parentBranchId, status])).toEqual([
        [original.branchId, "completed"],
        [original.branchId, "cancelled"],
        [fork.branchId, "completed"],
      ]);
    });

    test("a fork from before the spawn has fresh children", async (context) => {
      let runs = 0;
      const child = defineWorkflow((_, ctx) => ctx.step("count", () => ++runs));
      const { run, drive, client } = await runtime(context, store, { parent, child });
      const original = await run("parent", ["a"]);
      expect([original.result, (await drive(client.fork(`${original.branchId}@0`))).result]).toEqual([[1], [2]]);
    });

    test("resuming a parent that a child brought down tries that child again, and no other", async (context) => {
      const ran = [];
      const child = defineWorkflow((name, ctx) =>
        ctx.step("work", () => {
          ran.push(name);
          if (name === "flaky" && ran.length <= 2) throw new Error("no luck");
          return name;
        }),
      );
      const { run, drive, client } = await runtime(context, store, { parent, child });
      const failed = await run("parent", ["sound", "flaky"]);
      expect(failed.error).toContain("no luck");
      expect((await drive(client.resume(failed.branchId))).result).toEqual(["sound", "flaky"]);
      expect(ran.sort()).toEqual(["flaky", "flaky", "sound"]);
    });
  },
);

test("a built-in learns the code of the error that brought its child down", async (context) => {
  const child = defineWorkflow((_, ctx) =>
    ctx.step("work", () => Promise.reject(new MetaHarnessError("full", "No room."))),
  );
  const parent = defineWorkflow((_, ctx) =>
    ctx.step("fan", async () => hostBranch().settle([await hostBranch().spawn("one", builtinName("child"), null)])),
  );
  const { run, client } = await runtime(context, "sqlite", { parent, child });
  const [outcome] = (await run("parent")).result;
  expect(outcome).toMatchObject({ status: "failed", error: "No room.", code: "full" });
  expect((await client.status(outcome.branchId)).error).toBe("No room.");
});

test.for(STORES)(
  "on %s, cancelling a parent that has ended cancels what is still live below it",
  async (store, context) => {
    const spawner = (name) => defineWorkflow((_, ctx) => ctx.spawn(name, name, null));
    const workflows = {
      parent: spawner("child"),
      child: spawner("leaf"),
      leaf: defineWorkflow((_, ctx) => ctx.ask("?")),
    };
    const { start, client } = await runtime(context, store, workflows);
    const { runId } = await start("parent", null, { runName: "p" });
    await client.work({ exitWhenIdle: true });
    await client.cancel("p");
    expect((await client.branches(runId)).map(({ status }) => status)).toEqual(["completed", "completed", "cancelled"]);
    await expect(client.cancel("p")).rejects.toMatchObject({ code: "already_ended" });
  },
);
