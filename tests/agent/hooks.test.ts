import { expect, test } from "vitest";
import { checkHarness } from "../../src/agent/harness/load.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { modelServer } from "../support/model-server.ts";
import { blobs, call, harnessOf, inTurn, runAgent } from "./run-agent.ts";

async function runWith(properties, answer, input = {}) {
  const { baseUrl, requests } = await modelServer(answer);
  const run = await runAgent({ harness: await harnessOf(properties), model: { id: "openai/m", baseUrl }, ...input });
  return { ...run, requests: requests.map(({ request }) => request) };
}

test.for([
  ["no harness.ts", { "agent.py": "" }, /no harness\.ts/],
  ["a syntax error", { "harness.ts": "\nexport default {{" }, /harness\.ts, line 2/],
  ["no default export", { "harness.ts": "export const a = 1;" }, /must export default/],
  ["a misspelt hook", { "harness.ts": "export default { systemPromt: 'x' };" }, /systemPromt/],
  ["a wrong type", { "harness.ts": "export default { maxActTurns: '9' };" }, /maxActTurns/],
  ["text for a function", { "harness.ts": "export default { nextPhase: 'act' };" }, /nextPhase: must be a function/],
  ["an import of Node's", { "harness.ts": "import 'node:fs';" }, /cannot import "node:fs"/],
  ["an import from outside", { "harness.ts": "import '../package.json';" }, /cannot import/],
  ["an endless loop", { "harness.ts": "for (;;) {}" }, /more than 2 s/],
  [
    "damaged entries",
    { "harness.ts": "export default {};", "harness_state.json": "{" },
    /harness_state\.json.* not valid/,
  ],
])("a harness with %s does not load, and the reason is named", async ([, files, reason]) => {
  expect(await checkHarness(blobs, await buildTree(blobs, files))).toMatch(reason);
});

test("a harness can import its own code and text, saved with a BOM and CRLF", async () => {
  const harness = await buildTree(blobs, {
    "harness.ts": "\ufeffimport { prompt } from './lib/prompt.js';\r\nexport default { systemPrompt: prompt };\r\n",
    "lib/prompt.ts": "import text from '../prompt.md'; export const prompt: string = text.toUpperCase();",
    "prompt.md": "\ufeffbe brief",
  });
  expect((await runWith("", inTurn(), { harness })).requests[0].system).toBe("BE BRIEF");
});

test.for([
  ["throws", "throw new Error('oops')", /^buildInitialContext failed: Error: oops/],
  ["loops for ever, catching errors", "for (;;) try { for (;;) {} } catch {}", /more than 2 s/],
  ["hoards memory", "const all = []; for (;;) all.push(new Uint8Array(1e7))", /out of memory/],
  ["recurses for ever", "const dive = () => 1 + dive(); dive()", /stack/],
  ["never settles", "return new Promise(() => {})", /never settles/],
  ["returns nothing", "", /returned a bad value/],
  ["reads the clock", "return String(Date.now())", /Date/],
  ["draws a random number", "return String(Math.random())", /no randomness/],
  ["looks for keys", "return globalThis.constructor.constructor('return process.env')()", /process/],
  ["calls the host for ever", "for (;;) await exec('')  .catch(() => {})", /more than 50 calls/],
])("a hook that %s fails its trial, and the next trial runs", async ([, body, reason]) => {
  const { outcome } = await runWith(`async buildInitialContext(_, { exec }) { ${body} }`, inTurn());
  expect(outcome).toMatchObject({ stop: "harness_error", error: expect.stringMatching(reason) });
  expect((await runWith("buildInitialContext: () => 'fine'", inTurn())).outcome.stop).toBe("submitted");
});

test("each hook shapes what the model is shown", async () => {
  const { requests, outcome } = await runWith(
    `systemPrompt: "SYSTEM",
    planPrompt: "{instruction}|{context}|{tree}|{lang}|{test_runner}|{tests}|{other}",
    async buildInitialContext(_, { exec }) { return (await exec("cat a.test.py")).stdout; },
    composeActPrompt: ({ context, plan }) => context + "+" + plan,
    formatToolResult: (name, result) => name + "=" + (result.passed ?? result.status),
    shouldLoopBackToAct: (result, { verifyRuns }) => verifyRuns < 2,
    callModel: (request, { model, turns }) => model({ ...request, system: request.system + turns }),`,
    inTurn(),
    { files: { "a.test.py": "CONTEXT" }, assignment: { instruction: "Use {tree} and $&.", testCommand: "true" } },
  );
  expect(requests.map(({ system }) => system)).toEqual(["SYSTEM0", "SYSTEM0", "SYSTEM1"]);
  expect(requests[0].messages[0].content).toBe("Use {tree} and $&.|CONTEXT|a.test.py|python|true|a.test.py|{other}");
  expect(requests[2].messages.map(({ content }) => content)).toEqual([
    "CONTEXT+A plan.",
    "",
    "task_complete=ok",
    expect.stringMatching(/verify=true$/),
  ]);
  expect(outcome).toMatchObject({ stop: "submitted", turns: 2, verified: true });
});

test("nextPhase can skip a phase, but cannot pass the limits", async () => {
  const { requests, outcome } = await runWith(`maxActTurns: 3, nextPhase: () => "act",`, inTurn());
  expect(requests.map(({ tools }) => tools?.length)).toEqual([6, 6, 6]);
  expect(outcome.turns).toBe(3);
  expect((await runWith(`nextPhase: () => "plan",`, inTurn())).outcome.error).toMatch(/more than 10 plans/);
});

test("a model call is the first effect of its checkpoint, and none is made twice, even by a hook", async () => {
  const { updates, requests, events } = await runWith(
    `async formatToolResult(name, _, { model, exec }) {
      const ask = () => model({ messages: [{ role: "user", content: name }] });
      await exec("echo once >> log");
      const [a, b] = await Promise.all([ask(), ask()]);
      return a.text + b.text + (await exec("cat log")).stdout;
    },`,
    inTurn(call("run_bash", { command: "true" })),
    { forget: true },
  );
  expect(updates.flatMap(({ effects }) => effects.slice(1)).filter(({ kind }) => kind === "model")).toEqual([]);
  expect(requests).toHaveLength(7);
  expect(requests[4].messages.at(-1).content).toBe("A plan.A plan.once\n");
  expect(events.filter(({ type, data }) => type === "model_call" && data.by === "formatToolResult")).toHaveLength(4);
});

test("a trial that passes its time limit is stopped", async () => {
  const assignment = { instruction: "Wait.", testCommand: null, timeLimitMs: 300 };
  const { outcome } = await runWith("", () => call("run_bash", { command: "sleep 0.2" }), { assignment });
  expect(outcome.stop).toBe("time_limit");
});
