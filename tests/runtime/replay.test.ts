// A step workflow takes one path, asks only what it waits for, and loses no step.
import { setTimeout as delay } from "node:timers/promises";
import { generateText, streamText } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { describe, expect, test, vi } from "vitest";
import { currentBranch } from "../../src/runtime/branch-context.ts";
import { defineWorkflow } from "../../src/runtime/workflow.ts";
import { STORES } from "../support/databases.ts";
import { forever, gate, runtime } from "../support/runtime.ts";

const openIds = (branch) => branch.waiting.requests.map(({ id }) => id);

describe("a replay that leaves its history's path", () => {
  async function changesItsMind(context, arms) {
    const [effects, mind] = [[], { arm: 0 }];
    const job = defineWorkflow(async (_, ctx) => {
      await ctx.step("first", () => 1);
      const arm = arms[mind.arm];
      if (arm === "return") return "early";
      if (arm) await ctx.step(arm, () => effects.push(arm));
      return ctx.ask("close");
    });
    const made = await runtime(context, "sqlite", { job });
    const waiting = await made.run("job");
    mind.arm = 1;
    return { ...made, effects, mind, waiting };
  }

  test.for([
    [["backorder", "refund"], 'went on to "refund", where it had called "backorder"', ["backorder"]],
    [[null, "refund"], 'went on to "refund", where it had called "close"', []],
    [["backorder", "return"], 'returned, where it had called "backorder"', ["backorder"]],
  ])("by %j stops before a new effect, says where, and can be mended", async ([arms, where, done], context) => {
    const { drive, client, effects, mind, waiting } = await changesItsMind(context, arms);
    const failed = await drive(client.answer(waiting.branchId, true));
    expect([failed.error, effects]).toEqual([expect.stringContaining(where), done]);
    mind.arm = 0;
    expect([(await drive(client.resume(failed.branchId))).result, effects]).toEqual([true, done]);
  });

  test("may do so in a fork with changes", async (context) => {
    const { drive, client, effects, waiting } = await changesItsMind(context, ["backorder", "refund"]);
    const fork = await drive(client.fork(waiting.headCheckpointId, { mods: { "steps.first": 2 } }));
    expect([(await drive(client.answer(fork.branchId, true))).result, effects]).toEqual([
      true,
      ["backorder", "refund"],
    ]);
  });

  test("is not one that does I/O between calls, or retries the failure that it cleaned up after", async (context) => {
    let tries = 0;
    const job = defineWorkflow(async (_, ctx) => {
      await Promise.all([ctx.ask("go"), delay(20).then(() => ctx.step("late", () => 1))]);
      const flaky = ctx.step("flaky", () => (++tries === 1 ? Promise.reject(new Error("no")) : "done"));
      return flaky.catch((error) => ctx.step("clean up", () => 1).then(() => Promise.reject(error)));
    });
    const { run, drive, client } = await runtime(context, "sqlite", { job });
    const failed = await drive(client.answer((await run("job")).branchId, true));
    expect([failed.error, (await drive(client.resume(failed.branchId))).result]).toEqual(["no", "done"]);
  });
});

describe.each(STORES)("questions on %s", (store) => {
  const ROUNDS = [5, 5, 3_600_000];
  const late = (ctx, ms) => ctx.sleep("wait", ms).then(() => "late");
  const RACES = {
    "a new one in each round": [(ctx, ms) => Promise.race([ctx.ask("approve"), late(ctx, ms)]), "approve#3"],
    "one behind then and Promise.all": [
      (ctx, ms) => Promise.any([Promise.all([ctx.ask("approve").then(Boolean)]).then(([got]) => got), late(ctx, ms)]),
      "approve#3",
    ],
    "the same one again and again": [
      (ctx, ms, kept) => {
        kept.question ??= ctx.ask("approve");
        return Promise.race([kept.question, late(ctx, ms)]);
      },
      "approve",
    ],
  };

  test.for(Object.entries(RACES))(
    "racing %s, only the round that waits is listed and answered",
    async ([, [race, id]], context) => {
      const job = defineWorkflow(async (_, ctx) => {
        const kept = {};
        for (const [round, ms] of ROUNDS.entries()) {
          const got = await race(ctx, ms, kept);
          if (got !== "late") return { round, got };
        }
      });
      const { run, drive, client } = await runtime(context, store, { job });
      const waiting = await run("job");
      expect(openIds(waiting)).toEqual([id]);
      expect((await drive(client.answer(waiting.branchId, true))).result).toEqual({ round: 2, got: true });
    },
  );

  test("one with a time limit gives undefined and closes, or gives the answer that came in time", async (context) => {
    const job = defineWorkflow(async (_, ctx) => [
      await ctx.ask("soon", "?", { timeoutMs: 50 }),
      await ctx.ask("later", "?", { timeoutMs: 3_600_000 }),
    ]);
    const { start, drive, client } = await runtime(context, store, { job });
    const { branchId } = await start("job");
    const stopper = new AbortController();
    const working = client.work({ signal: stopper.signal });
    await vi.waitFor(async () => expect(openIds(await client.status(branchId))).toEqual(["later"]), 20_000);
    stopper.abort();
    await working;
    expect((await drive(client.answer(branchId, false))).result).toEqual([undefined, false]);
  });
});

test("a question that is asked early and awaited later stays open meanwhile", async (context) => {
  const job = defineWorkflow(async (_, ctx) => {
    const early = ctx.ask("early");
    return [await ctx.ask("now"), await early];
  });
  expect(openIds(await (await runtime(context, "sqlite", { job })).run("job"))).toEqual(["early", "now"]);
});

test("steps that are not awaited are finished and recorded, and one that lost a race is stopped and reported", async (context) => {
  const returned = gate();
  const signals = [];
  const job = defineWorkflow(async (_, ctx) => {
    void ctx.step("mail", () => returned.then(() => delay(20, "sent"))).then(() => ctx.step("note", () => "noted"));
    const slow = ctx.step("slow", () => signals.push(currentBranch().signal) && forever());
    return Promise.race([slow, ctx.step("quick", () => "first")]).finally(returned.open);
  });
  const { run, stateAt, eventsOf } = await runtime(context, "sqlite", { job });
  const done = await run("job");
  expect([done.result, signals[0].aborted]).toEqual(["first", true]);
  expect((await stateAt(done.headCheckpointId)).steps).toEqual({ quick: "first", mail: "sent", note: "noted" });
  expect((await eventsOf(done, "step_stopped")).map(({ data }) => data)).toEqual([{ step: "slow" }]);
});

test("a key in a caught error or an event is not stored, and the workflow sees the same error each time", async (context) => {
  const key = "not-a-real-key-0123456789";
  vi.stubEnv("SHOP_API_KEY", key);
  const seen = [];
  const job = defineWorkflow(async (_, ctx) => {
    const call = () => currentBranch().emit("calling", { key }) ?? Promise.reject(new Error(`bad key ${key}`));
    await ctx.step("call", call, { retries: 1, backoffMs: 0 }).catch(({ message }) => seen.push(message));
    return ctx.ask("go");
  });
  const { run, drive, client } = await runtime(context, "sqlite", { job });
  const done = await drive(client.answer((await run("job")).branchId, 1));
  vi.unstubAllEnvs();
  expect(seen).toEqual(["bad key [SHOP_API_KEY]", "bad key [SHOP_API_KEY]"]);
  expect(JSON.stringify(await client.events(done.runId))).not.toContain(key);
});

describe("a class instance that a step returns", () => {
  const usage = { inputTokens: { total: 3 }, outputTokens: { total: 2 } };
  const model = () =>
    new MockLanguageModelV3({
      doGenerate: {
        content: [{ type: "text", text: "Tides." }],
        finishReason: { unified: "stop" },
        usage,
        warnings: [],
      },
      doStream: { stream: new ReadableStream() },
    });

  async function seenOf(context, work) {
    const seen = [];
    const job = defineWorkflow(async (_, ctx) => seen.push(await ctx.step("call", work)) && ctx.ask("go"));
    const { run, drive, client } = await runtime(context, "sqlite", { job });
    const first = await run("job");
    if (first.error) throw new Error(first.error);
    await drive(client.answer(first.branchId, 1));
    expect(seen[1]).toStrictEqual(seen[0]);
    return seen[0];
  }

  test("is its data on the first run as on a replay: the AI SDK's result", async (context) => {
    const result = await seenOf(context, () => generateText({ model: model(), prompt: "?" }));
    expect(result).toMatchObject({ text: "Tides.", usage: { totalTokens: 5 }, steps: [{ text: "Tides." }] });
    expect(result.response.timestamp).toBeInstanceOf(Date);
  });

  test("keeps getters' values and what toJSON gives, without methods or references back", async (context) => {
    class Run {
      #output = "done";
      state = { owner: this, agent: { name: "a" }, retry() {} };
      cost = new (class {
        toJSON = () => "1.50";
      })();
      get finalOutput() {
        return this.#output;
      }
    }
    expect(await seenOf(context, () => ({ runs: [new Run()] }))).toStrictEqual({
      runs: [{ state: { agent: { name: "a" } }, cost: "1.50", finalOutput: "done" }],
    });
  });

  class Client {
    apiKey = "not-a-real-key-0123456789";
  }
  test.for([
    ["a stream", () => streamText({ model: model(), prompt: "?" }), "has not finished"],
    ["a response", () => new Response("text"), "steps.call.body"],
    ["an object that shows nothing", () => ({ held: new WeakMap() }), "steps.call.held: this WeakMap shows no data"],
    ["a client with its key", () => new Client(), "holds SHOP_API_KEY"],
  ])("is refused if it is %s", async ([, work, why], context) => {
    vi.stubEnv("SHOP_API_KEY", new Client().apiKey);
    await expect(seenOf(context, work).finally(vi.unstubAllEnvs)).rejects.toThrow(why);
  });
});
