import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { currentBranch, hostBranch } from "../../src/runtime/branch-context.ts";
import { defineWorkflow } from "../../src/runtime/workflow.ts";
import { buildTree, readTreeFiles } from "../../src/workspace/tree.ts";
import { STORES } from "../support/databases.ts";
import { clientFor, forever, gate, realRandom, runtime } from "../support/runtime.ts";

describe.each(STORES)("step workflows on %s", (store) => {
  test("I1: a committed step is not run again, and a repeated name is numbered", async (context) => {
    const ran = [];
    const job = defineWorkflow(async (_, ctx) => {
      for (const n of [1, 2]) await ctx.step("draft", () => ran.push(n));
      return ctx.ask("approve", { drafts: 2 });
    });
    const { run, drive, client, stateAt } = await runtime(context, store, { job });
    const waiting = await run("job", { topic: "tides" });
    expect(waiting).toMatchObject({
      leaseOwner: null,
      waiting: { reason: "answer", requests: [{ id: "approve", value: { drafts: 2 } }] },
    });
    const done = await drive(client.answer(waiting.branchId, "yes"));
    expect([done.result, ran]).toEqual(["yes", [1, 2]]);
    expect(await stateAt(done.headCheckpointId)).toEqual({
      input: { topic: "tides" },
      steps: { draft: 1, "draft#2": 2, approve: "yes" },
    });
  });

  test("runs and forks that were given no name get one each, however alike their ids", async (context) => {
    let made = 0;
    const ids = vi.spyOn(realRandom, "id").mockImplementation(() => String(++made).padStart(16, "0"));
    onTestFinished(() => ids.mockRestore());
    const job = defineWorkflow((_, ctx) => ctx.step("draft", () => 1));
    const { run, client } = await runtime(context, store, { job });
    const [first, second] = [await run("job"), await run("job")];
    const forks = await client.fork(first.headCheckpointId, { count: 2 });
    expect(new Set([first, second, ...forks].map(({ name }) => name)).size).toBe(4);
  });

  test("a question answered with false gets false, and an answer that races it is refused", async (context) => {
    const job = defineWorkflow((_, ctx) => ctx.ask("approve"));
    const { run, drive, client, db } = await runtime(context, store, { job });
    const waiting = await run("job");
    const rival = await clientFor(db, { job });
    const outcomes = await Promise.allSettled([
      client.answer(waiting.branchId, false),
      rival.answer(waiting.branchId, false),
    ]);
    expect(outcomes.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    await expect(client.answer(waiting.branchId, true)).rejects.toThrow("no open question");
    expect((await drive(waiting)).result).toBe(false);
  });

  test("values keep their type through a resume, also one that looks like a type tag", async (context) => {
    const values = [
      false,
      0,
      -0,
      "",
      null,
      undefined,
      Number.NaN,
      2n ** 70n,
      new Date(5),
      new Map([[1, new Set(["a"])]]),
    ];
    values.push(Buffer.from([0, 255]), new Uint8Array([1]), { $: "Date", v: 5 }, { $: `#${"0".repeat(64)}` });
    const job = defineWorkflow(async (_, ctx) => {
      const made = await Promise.all(values.map((value) => ctx.step("make", () => value)));
      await ctx.ask("go");
      return made;
    });
    const { run, drive, client } = await runtime(context, store, { job });
    expect((await drive(client.answer((await run("job")).branchId, 1))).result).toStrictEqual(values);
  });

  test("NUL and a lone surrogate come back unchanged from input, state, events and errors", async (context) => {
    const odd = "a\0b\ud800c";
    const job = defineWorkflow(async (input, ctx) => {
      await ctx.step(odd, () => currentBranch().emit("note", { [odd]: input }) ?? input.repeat(3000));
      throw new Error(input);
    });
    const { run, client, stateAt, eventsOf } = await runtime(context, store, { job });
    const failed = await run("job", odd);
    expect(failed.error).toBe(odd);
    expect(await client.input(failed.branchId)).toBe(odd);
    expect((await stateAt(failed.headCheckpointId)).steps).toEqual({ [odd]: odd.repeat(3000) });
    expect((await eventsOf(failed, "note"))[0].data).toEqual({ [odd]: odd });
  });

  test("a result that cannot be stored fails the step, naming its path", async (context) => {
    const job = defineWorkflow((_, ctx) => ctx.step("make", () => ({ tools: [() => 1] })));
    const { run } = await runtime(context, store, { job });
    expect((await run("job")).error).toContain("steps.make.tools[0]");
  });

  test("a failed step resumed twice at once gets one successor, with the same idempotency key; a fork gets another", async (context) => {
    const keys = [];
    const job = defineWorkflow((_, ctx) =>
      ctx.step("charge", () => {
        if (keys.push(currentBranch().idempotencyKey) === 1) throw new Error("declined");
      }),
    );
    const { run, drive, client, db } = await runtime(context, store, { job });
    const failed = await run("job", null, { runName: "pay" });
    const rival = await clientFor(db, { job });
    const [first, second] = await Promise.all([client.resume("pay"), rival.resume(failed.branchId)]);
    expect(second.branchId).toBe(first.branchId);
    expect(await drive(first)).toMatchObject({
      status: "completed",
      name: "pay",
      predecessorBranchId: failed.branchId,
    });
    await drive(client.fork("pay@0"));
    expect(keys).toEqual([keys[0], keys[0], expect.not.stringContaining(keys[0])]);
  });

  test("a failure that the workflow got past is not tried again on resume", async (context) => {
    let tries = 0;
    const job = defineWorkflow(async (_, ctx) => {
      const primary = ctx.step("primary", () => Promise.reject(new RangeError(`down ${++tries}`)));
      const got = await primary.catch((error) => ctx.step("fallback", () => `${error.name}: ${error.message}`));
      await ctx.ask("go");
      return got;
    });
    const { run, drive, client } = await runtime(context, store, { job });
    const done = await drive(client.answer((await run("job")).branchId, 1));
    expect([done.result, tries]).toEqual(["RangeError: down 1", 1]);
  });

  test("retries back off, a time-out fires the signal, and both are in the log", async (context) => {
    const signals = [];
    const work = () => (signals.push(currentBranch().signal) < 3 ? forever() : "done");
    const job = defineWorkflow((retries, ctx) => ctx.step("slow", work, { retries, backoffMs: 1, timeoutMs: 20 }));
    const { run, eventsOf } = await runtime(context, store, { job });
    expect((await run("job", 0)).error).toContain('Step "slow" did not finish');
    const done = await run("job", 5);
    expect([done.result, ...signals.slice(0, 2).map((signal) => signal.aborted)]).toEqual(["done", true, true]);
    expect((await eventsOf(done, "step_retry")).map(({ data }) => data.attempt)).toEqual([2]);
  });

  test("a sleep holds no lease, and a race ends the same way on every resume", async (context) => {
    const job = defineWorkflow(async (_, ctx) => {
      const first = await Promise.race([ctx.ask("reply"), ctx.sleep("patience", 1300).then(() => "timed out")]);
      await ctx.ask("then");
      return first;
    });
    const { run, drive, client, eventsOf } = await runtime(context, store, { job });
    const { branchId } = await run("job");
    await client.work({ exitWhenIdle: true });
    await expect(client.answer(branchId, "late", { id: "reply" })).rejects.toThrow("The open ones are: then");
    const done = await drive(client.answer(branchId, 1, { id: "then" }));
    expect(done.result).toBe("timed out");
    expect((await eventsOf(done, "checkpoint")).filter(({ data }) => data.label === "patience")).toHaveLength(1);
  });

  test("parallel chains that repeat a name keep their own results through a resume", async (context) => {
    const job = defineWorkflow(async (_, ctx) => {
      const secondDone = gate();
      const chain = async (item) => {
        await ctx.step("fetch", () => (item === "slow" ? secondDone : null));
        const stored = await ctx.step("store", () => item);
        secondDone.open(null);
        return stored;
      };
      const results = await Promise.all(["slow", "quick"].map(chain));
      await ctx.ask("go");
      return results;
    });
    const { run, drive, client } = await runtime(context, store, { job });
    expect((await drive(client.answer((await run("job")).branchId, 1))).result).toEqual(["slow", "quick"]);
  });

  test("I4: a fork with a mod goes its own way, as does a fork of it, and the parent stays as it was", async (context) => {
    const job = defineWorkflow(async (_, ctx) => {
      const draft = await ctx.step("draft", () => ({ words: ["a"] }));
      return ctx.step("publish", () => draft.words.join());
    });
    const { run, drive, client, stateAt } = await runtime(context, store, { job });
    const parent = await run("job", null, { runName: "p" });
    const before = await stateAt(parent.headCheckpointId);
    const fork = await drive(client.fork("p@1", { mods: { "steps.draft.words.1": "b" } }));
    const again = await drive(client.fork(`${fork.branchId}@2`, { mods: { "steps.draft.words.0": "z" } }));
    expect([parent.result, fork.result, again.result]).toEqual(["a", "a,b", "z,b"]);
    expect(await stateAt(parent.headCheckpointId)).toEqual(before);
    expect((await client.checkpoints(again.branchId)).map(({ step }) => step)).toEqual([0, 1, 2, 3, 4]);
    await expect(client.fork("p@1", { mods: { drafts: 1 } })).rejects.toThrow("Its keys are: input, steps");
  });

  test("turns sent at once run in order, each after the last", async (context) => {
    const job = defineWorkflow((word, ctx) => ctx.step("add", () => [...(ctx.previous ?? []), word]));
    const { start, drive, client } = await runtime(context, store, { job });
    await start("job", "one", { runName: "chat" });
    const [skipped, last] = [
      await client.nextTurn("chat", { input: "never" }),
      await client.nextTurn("chat", { input: "two" }),
    ];
    await client.cancel(skipped.branchId);
    expect((await drive(last)).result).toEqual(["one", "two"]);
  });

  test("I8: steps that overlap in a workspace commit together, and a resume has only their files", async (context) => {
    const [reached, quickDone] = [gate(), gate()];
    let attempts = 0;
    const write = (name) => writeFileSync(join(currentBranch().workspace, name), name);
    const job = defineWorkflow(async (_, ctx) => {
      await Promise.all([
        ctx.step("a", () => quickDone.open(write("a"))),
        ctx.step("b", () => quickDone.then(() => write("b"))),
      ]);
      return ctx.step("c", async () => {
        if (++attempts > 1) return readFileSync(join(currentBranch().workspace, "a"), "utf8");
        writeFileSync(join(currentBranch().workspace, "a"), "torn");
        return reached.open(write("stray")) ?? forever();
      });
    });
    const { client, drive, driveUntil } = await runtime(context, store, { job });
    const draft = client.draft();
    const queued = await client.start({
      workflow: "job",
      draft,
      workspace: await buildTree(draft.blobs, { seed: "0" }),
    });
    await driveUntil(queued, reached);
    expect((await drive(queued)).result).toBe("a");
    const checkpoints = await client.checkpoints(queued.branchId);
    expect(checkpoints.map(({ label }) => label)).toEqual(["start", "a, b", "c"]);
    expect([...(await readTreeFiles(client.blobsOf(queued.runId), checkpoints[2].workspace)).keys()]).toEqual([
      "a",
      "b",
      "seed",
    ]);
  });

  test("at the spend cap a branch waits, and a higher cap lets it go on", async (context) => {
    const call = async () =>
      (await hostBranch().reserve({ costUsd: 0, tokens: 60 })).settle({ costUsd: 0, tokens: 50 });
    const job = defineWorkflow((_, ctx) => Promise.all([ctx.step("call", call), ctx.step("call", call)]));
    const { run, drive, client } = await runtime(context, store, { job });
    const capped = await run("job", null, { maxTokens: 100 });
    expect([capped.waiting.reason, (await client.run(capped.runId)).spentTokens]).toEqual(["spend_cap", 50]);
    expect((await drive(client.resume(capped.branchId, { maxTokens: 110 }))).status).toBe("completed");
  });

  test.for(["a/b", "..", "x".repeat(300), "a\0b", "a@1", " "])(
    "the run name %j is refused before anything is queued",
    async (runName, context) => {
      const { start, client } = await runtime(context, store, { job: defineWorkflow(() => 1) });
      await expect(start("job", null, { runName })).rejects.toMatchObject({ code: "bad_name" });
      const odd = `it's "a b"; --%_`;
      await start("job", null, { runName: odd });
      expect([(await client.runs()).length, (await client.status(odd)).name]).toEqual([1, odd]);
    },
  );
});

test("a caught error that cannot be stored whole keeps its status and cause through a resume", async (context) => {
  const cause = Object.assign(new Error("reset"), { code: "ECONNRESET", retry() {} });
  const error = Object.assign(new Error("gone", { cause }), { status: 404, headers: new Headers() });
  const job = defineWorkflow(async (_, ctx) => {
    const seen = await ctx.step("call", () => Promise.reject(error)).catch((e) => [e.status, e.cause?.code]);
    await ctx.ask("go on");
    return seen;
  });
  const { run, drive, client } = await runtime(context, "sqlite", { job });
  expect((await drive(client.answer((await run("job")).branchId, true))).result).toEqual([404, "ECONNRESET"]);
});

test("a branch's error names the cause, or what was thrown in place of an error", async (context) => {
  const thrown = [new Error("fetch failed", { cause: new Error("no route") }), { code: 7 }];
  const { run } = await runtime(context, "sqlite", { job: defineWorkflow((index) => Promise.reject(thrown[index])) });
  expect([(await run("job", 0)).error, (await run("job", 1)).error]).toEqual([
    "fetch failed (no route)",
    "{ code: 7 }",
  ]);
});

test("a thread cannot take over a built-in's run", async (context) => {
  const { run, client } = await runtime(context, "sqlite", { job: defineWorkflow(() => 1) });
  const workflow = { code: "0".repeat(64), export: "default", file: "chat.ts" };
  await expect(client.nextTurn((await run("job")).branchId, { workflow })).rejects.toThrow("built-in job");
});

test("a second answer to a question does not go to a later one whose name starts alike", async (context) => {
  const job = defineWorkflow(async (_, ctx) => [await ctx.ask("approve"), await ctx.ask("approve")]);
  const { run, drive, client } = await runtime(context, "sqlite", { job });
  const { branchId } = await drive(client.answer((await run("job")).branchId, true, { id: "approve" }));
  await expect(client.answer(branchId, true, { id: "approve" })).rejects.toThrow("The open ones are: approve#2");
});
