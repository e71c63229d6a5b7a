import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkHarness } from "../../src/agent/harness/load.ts";
import { replay } from "../../src/agent/replay.ts";
import { cutAt } from "../../src/agent/state.ts";
import { assetPath } from "../../src/base/assets.ts";
import { VARIANTS } from "../../src/demo/variants.ts";
import { blobs, fixtureTask, harnessOf, runAgent, variantText, withVariants } from "./run-agent.ts";

const runs = new Map();

/** A scripted trial from scratch. Each is run once for the whole file. */
async function scratch(id, ...variants) {
  const key = [id, ...variants].join();
  if (!runs.has(key))
    runs.set(key, await runAgent({ ...(await fixtureTask(id)), harness: await withVariants(...variants) }));
  return runs.get(key);
}

const asked = ({ effects }) => effects.map(({ shared, ...effect }) => effect);
const told = ({ events }) => events.map(({ type, data: { shared, input, ...data } }) => ({ type, ...data }));

test.for([
  ["clamp", "read-tests"],
  ["clamp", "probe-initial-context"],
  ["parse-query", "more-verify-runs"],
  ["word-count", "more-turns"],
])("the scripted model fails %s until the harness has %s", async ([id, name]) => {
  expect((await scratch(id)).outcome.verified).toBe(false);
  expect((await scratch(id, name)).outcome.verified).toBe(true);
});

test("every prepared variant loads, and the planted harness is two of them", async () => {
  for (const { name, hook } of VARIANTS) {
    expect(await checkHarness(blobs, await withVariants("compact-results", name)), name).toBeNull();
    expect(variantText("compact-results", name).split(hook), name).toHaveLength(2);
  }
  expect(new Set(VARIANTS.filter(({ kind }) => kind === "probe").map(({ hook }) => hook)).size).toBe(11);
  const planted = readFileSync(assetPath("fixtures/harnesses/hides-errors/harness.ts"), "utf8");
  expect(planted).toBe(variantText("read-tests", "hide-errors"));
});

test("a trial is the same whether or not each node starts from the stored state", async () => {
  const harness = await withVariants("probe-call-model");
  const resumed = await runAgent({ ...(await fixtureTask("format-duration")), harness, forget: true });
  const straight = await scratch("format-duration", "probe-call-model");
  expect([resumed.effects, resumed.events, resumed.outcome]).toEqual([
    straight.effects,
    straight.events,
    straight.outcome,
  ]);
});

test.for([
  ["parse-query", "more-verify-runs", 0.5],
  ["format-duration", "probe-next-phase", 0.4],
  ["word-count", "probe-overflow", 0.6],
  ["clamp", "probe-initial-context", 0],
])("%s under %s: a shared prefix gives the trial that a run from scratch gives", async ([id, name, leastShared]) => {
  const candidate = { ...(await fixtureTask(id)), harness: await withVariants(name) };
  const { effects, workspace, divergedAt } = await replay(blobs, candidate, (await scratch(id)).effects);
  const reused = await runAgent({ ...candidate, effects, workspace });
  const fresh = await scratch(id, name);
  expect(divergedAt).toBe(effects.length);
  expect([asked(reused), told(reused), reused.tree]).toEqual([asked(fresh), told(fresh), fresh.tree]);
  expect({ ...reused.outcome, shared: null }).toEqual({ ...fresh.outcome, shared: null });
  expect(reused.outcome.shared.tokens / reused.outcome.tokens).toBeGreaterThanOrEqual(leastShared);
});

test("a rewrite that makes the same requests shares the whole trial", async () => {
  const task = await fixtureTask("format-duration");
  const parent = await scratch("format-duration");
  const wrapped = `systemPrompt: ${JSON.stringify(parent.events[0].data.input[0].content)}, callModel: (request, { model }) => model(request)`;
  for (const harness of [await withVariants("reworded"), await harnessOf(wrapped)]) {
    const { divergedAt, effects, workspace } = await replay(blobs, { ...task, harness }, parent.effects);
    const { outcome } = await runAgent({ ...task, harness, effects, workspace });
    expect([divergedAt, outcome.shared.tokens, outcome.tokens]).toEqual([
      null,
      parent.outcome.tokens,
      parent.outcome.tokens,
    ]);
  }
});

test("another harness takes over at a failure although its earlier requests would have differed", async () => {
  const parent = await scratch("chunk", "hide-errors");
  const patches = parent.events.filter(({ type, data }) => type === "tool_call" && data.name === "apply_patch");
  expect(patches.map(({ data }) => data.arguments)).toEqual(Array(4).fill(patches[0].data.arguments));
  expect(parent.outcome.verified).toBe(false);

  const prefix = cutAt(parent.effects, patches[1].data.effect);
  const harness = await withVariants("read-tests", "probe-initial-context", "probe-call-model");
  const fork = await runAgent({ ...(await fixtureTask("chunk")), ...prefix, harness });
  expect(fork.effects.slice(0, prefix.effects.length)).toEqual(prefix.effects);
  expect(fork.outcome.verified).toBe(true);
});
