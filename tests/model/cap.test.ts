import { expect, onTestFinished, test } from "vitest";
import { callModel } from "../../src/model/call.ts";
import { hostBranch } from "../../src/runtime/branch-context.ts";
import { defineWorkflow } from "../../src/runtime/workflow.ts";
import { modelServer } from "../support/model-server.ts";
import { runtime } from "../support/runtime.ts";
import { gatewayTo } from "./support.ts";

const PRICE = { input: 1, output: 10 };
const HI = [{ role: "user", content: "Hi" }];
const CAP = 0.1;
const inOneStep = (work) => defineWorkflow((_, ctx) => ctx.step("calls", () => work(hostBranch())));
const billed = (requests) =>
  requests.reduce((usd, { usage }) => usd + (usage.input * PRICE.input + usage.output * PRICE.output) / 1e6, 0);

test.for([
  ["in a tight loop", 1],
  ["with 50 calls at once", 50],
])("a program %s stays under the cap, and the run waits", async ([_, width], context) => {
  const usage = { input: 100, output: 500 };
  const { gateway, post, requests } = await gatewayTo("openai/m", () => ({ usage }), { model: { price: PRICE } });
  const ended = new AbortController();
  onTestFinished(() => ended.abort());
  async function loop() {
    while (!ended.signal.aborted) await post("/chat/completions", { messages: HI, max_tokens: 500 });
  }
  const program = () => Promise.allSettled(Array.from({ length: width }, loop));
  const spender = inOneStep((host) => gateway.serve(host, {}, program));
  const { client, run } = await runtime(context, "sqlite", { spender });

  const branch = await run("spender", null, { maxCostUsd: CAP });
  const { spentCostUsd } = await client.run(branch.runId);
  expect(branch.waiting?.reason).toBe("spend_cap");
  expect(billed(requests)).toBeGreaterThan(0.9 * CAP);
  expect(billed(requests)).toBeLessThanOrEqual(spentCostUsd + 1e-9);
  expect(spentCostUsd).toBeLessThanOrEqual(CAP);
});

test.for([
  ["drops the connection", { drop: true }],
  ["gives no usage", { usage: null }],
  ["leaves out the output count", { wireUsage: { prompt_tokens: 10 } }],
  ["gives a negative count", { wireUsage: { prompt_tokens: 10, completion_tokens: -4000 } }],
  ["counts no output for its text", { text: "Hello", wireUsage: { prompt_tokens: 10, completion_tokens: 0 } }],
])("when a server %s, each call's worst case is spent and the run waits at its cap", async ([_, reply], context) => {
  const { baseUrl, requests } = await modelServer(() => reply);
  const model = { id: "openai/m", baseUrl, price: PRICE };
  const spender = inOneStep(async (host) => {
    for (let call = 0; call < 10; call++) await callModel(host, { model }, { messages: HI });
  });
  const { client, run } = await runtime(context, "sqlite", { spender });

  const branch = await run("spender", null, { maxCostUsd: CAP });
  // A reply of 4,096 tokens costs $0.041, so the cap has room for two.
  expect([branch.waiting?.reason, requests.length]).toEqual(["spend_cap", 2]);
  expect((await client.run(branch.runId)).spentCostUsd).toBeCloseTo(0.084, 2);
});

test("a model with no price that gets under a cap on cost, by a fork or a resume, waits before its first call", async (context) => {
  const { baseUrl, requests } = await modelServer(() => ({ text: "Hello" }));
  const spender = inOneStep(async (host) => {
    await callModel(host, { model: { id: "openai/m", baseUrl } }, { messages: HI });
  });
  const { client, run } = await runtime(context, "sqlite", { spender });

  const branch = await run("spender", null, { maxCostUsd: CAP });

  expect([branch.waiting.requests[0].value, requests]).toEqual([expect.stringContaining("no known price"), []]);
  expect((await client.drive((await client.resume(branch.branchId)).branchId)).status).toBe("completed");
});
