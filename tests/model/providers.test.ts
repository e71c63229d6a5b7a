import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { call, harnessText } from "../agent/run-agent.ts";
import { project } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { forever, gate } from "../support/runtime.ts";
import { STRICT_PROVIDERS, USAGE } from "./strict-providers.ts";
import { KEY, withKeys } from "./support.ts";

withKeys();

const PRICE = { input: 2, output: 10, cacheRead: 0.2, cacheWrite: 2.5 };

/** Five turns of two calls each, then `task_complete`. The third turn hangs once, and the fifth is once too long. */
async function strictServer(id) {
  const provider = STRICT_PROVIDERS[id];
  const issued = new Map();
  const refusals = [];
  const hanging = gate();
  const once = new Set([2, 4]);
  const server = await modelServer(({ tools, messages }, number, entry) => {
    const refusal = provider.refuse(entry, issued);
    if (refusal) refusals.push(refusal.message);
    if (refusal) return refusal;
    const turn = Number(messages.findLast(({ role }) => role === "tool")?.callId.split("_")[1] ?? -1) + 1;
    if (once.delete(turn)) return turn === 4 ? provider.tooLong : Promise.resolve(hanging.open()).then(forever);
    const callId = `call_${turn}_${number}`;
    issued.set(callId, entry.body);
    const { onFirstCall, ...reply } = provider.reply(callId, entry);
    if (!tools) return { ...reply, text: "A plan." };
    const [first] = (turn < 5 ? call("teleport", { to: turn }) : call("task_complete")).toolCalls;
    const toolCalls = [
      { ...first, id: callId, attached: onFirstCall },
      { id: `${callId}b`, name: "levitate", arguments: {} },
    ];
    return { ...reply, text: turn % 2 ? "Next." : "", toolCalls };
  });
  return { ...server, refusals, hanging };
}

test.for(Object.keys(STRICT_PROVIDERS))(
  "%s accepts a trial that is stopped, resumed, shortened and forked, and its count is ours",
  async (id) => {
    const { baseUrl, requests, refusals, hanging } = await strictServer(id);
    const client = await openClient({ db: join(tempFolder(), "state.db") });
    onTestFinished(() => client.close());
    const draft = client.draft();
    // This hook rebuilds every message and reply from the fields that it knows.
    const hook = `async callModel(request, { model }) {
      const messages = request.messages.map(({ role, content, toolCalls, callId, name }) => ({ role, content, toolCalls, callId, name }));
      const { text, toolCalls } = await model({ ...request, messages });
      return { text, toolCalls };
    }`;
    const input = {
      harness: await buildTree(draft.blobs, { "harness.ts": harnessText("") }),
      model: { id, baseUrl, price: PRICE, reasoningEffort: "low" },
      assignment: { instruction: "Do it.", testCommand: null },
    };
    const workspace = await buildTree(draft.blobs, { log: "" });
    const { branchId, runId } = await client.start({ draft, workflow: "solve", input, workspace });
    const stop = new AbortController();
    await Promise.all([client.drive(branchId, { signal: stop.signal }), hanging.then(() => stop.abort())]);
    const { outcome } = (await client.drive(branchId)).result ?? { outcome: refusals };

    const paid = requests.filter(({ status }) => status === 200);
    const { cacheWrite = 0 } = STRICT_PROVIDERS[id];
    const each = ((400 - cacheWrite) * 2 + 600 * 0.2 + cacheWrite * 2.5 + 50 * 10) / 1e6;
    expect(outcome).toMatchObject({ stop: "submitted", turns: 6, tokens: 7 * (USAGE.input + USAGE.output) });
    expect([paid.length, outcome.usage.costUsd]).toEqual([7, expect.closeTo(7 * each, 12)]);
    expect(paid.at(-1).request.messages.filter(({ role }) => role === "tool").length).toBeLessThan(10);
    expect(paid.map(({ body }) => [body.stream, body.max_tokens ?? body.max_output_tokens]).at(-1)).toEqual([
      true,
      32_000,
    ]);

    const checkpoint = (await client.checkpoints(branchId)).filter(({ next }) => next.includes("act"))[3];
    const other = harnessText(`systemPrompt: "Be quick.", ${hook}`);
    const harness = await buildTree(client.blobsFor(runId), { "harness.ts": other });
    const [fork] = await client.fork(checkpoint.checkpointId, { mods: { harness } });
    expect((await client.drive(fork.branchId)).result?.outcome ?? refusals).toMatchObject({
      stop: "submitted",
      turns: 6,
    });
    expect(requests.at(-1).request.system).toBe("Be quick.");
    // OpenAI's own address is known to need Responses. At another, these two refusals tell us so.
    expect(refusals).toEqual(
      id.includes("gpt-5") ? [/max_completion_tokens/, /responses/].map((words) => expect.stringMatching(words)) : [],
    );
  },
);

test("reasoning goes back to the server after the process is killed", async () => {
  const id = "anthropic/claude-opus-5-5";
  const { baseUrl, refusals, hanging } = await strictServer(id);
  const env = { ANTHROPIC_API_KEY: KEY, META_HARNESS_SANDBOX: "subprocess" };
  const { cli, json } = project({ env, files: { "a.txt": "" } });
  const flags = ["--model", id, "--base-url", baseUrl, "--reasoning-effort", "low", "--run-name", "fix"];
  const solving = cli("solve", "Do it.", ...flags);
  await Promise.race([hanging, solving.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
  solving.kill("SIGKILL");
  await solving;
  expect((await json("resume", "fix")).result.outcome).toMatchObject({ stop: "submitted", turns: 6, tokens: 7350 });
  expect(refusals).toEqual([]);
});
