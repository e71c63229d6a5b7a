import { existsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { wellFormed } from "../../src/agent/standard.ts";
import { InputError } from "../../src/base/errors.ts";
import { callModel, checkModel } from "../../src/model/call.ts";
import { checkPriced, priceOf } from "../../src/model/prices.ts";
import { resolveModel } from "../../src/model/spec.ts";
import { Throttle } from "../../src/model/throttle.ts";
import { call, harnessOf, inTurn, runAgent } from "../agent/run-agent.ts";
import { modelServer } from "../support/model-server.ts";
import { KEY, ledgerHost, withKeys } from "./support.ts";

const HELLO = { system: "Be brief.", messages: [{ role: "user", content: "Hello" }] };
const WITH_TOOL = { ...HELLO, tools: [{ name: "t", description: "", parameters: { type: "object" } }] };

withKeys();

async function oneCall(id, answer, request = HELLO, { host = ledgerHost(), model = {}, ...options } = {}) {
  const { baseUrl, requests } = await modelServer(answer);
  const calling = callModel(host, { model: { id, baseUrl, ...model }, ...options }, request);
  return { ...(await calling.catch((error) => ({ error }))), ...host, requests };
}

const isPaired = (messages) =>
  messages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => id)).join() ===
  messages
    .filter(({ role }) => role === "tool")
    .map(({ callId }) => callId)
    .join();

describe.for(["anthropic/claude-haiku-4-5", "openai/gpt-4o-mini"])("%s", (id) => {
  async function trial(answer, properties = "") {
    const { baseUrl, requests } = await modelServer(answer);
    const run = await runAgent({ harness: await harnessOf(properties), model: { id, baseUrl } });
    return { ...run, requests: requests.map(({ request }) => request) };
  }

  test("a 503 and a 429 with retry-after are waited out, and cost nothing", async () => {
    const faults = [{ status: 429, headers: { "retry-after": "1.2" } }, { status: 503 }];
    const { result, ledger, notes } = await oneCall(id, () => faults.shift() ?? { text: "Hi" });
    expect(result.text).toBe("Hi");
    expect(notes[0]).toMatch(/HTTP 429.*again in 2 s/);
    expect(ledger.map(({ spent }) => spent.tokens > 0)).toEqual([false, false, true]);
  });

  test("a reply that ignores toolChoice, or that the server could not parse, is a reply and not an outage", async () => {
    const request = {
      ...HELLO,
      tools: [{ name: "t", description: "", parameters: { type: "object" } }],
      toolChoice: "required",
    };
    const { result, requests } = await oneCall(id, () => ({ text: "No." }), request);
    expect([result.text, requests[0].body.tool_choice]).toEqual([
      "No.",
      id.startsWith("openai") ? "required" : { type: "any" },
    ]);
    const garbled = await oneCall(id, () => ({ status: 500, message: "Failed to parse input at pos 12" }), request);
    expect(garbled.result).toMatchObject({ text: "", toolCalls: [] });
  });

  test("a lasting outage is an error of its own, and a request that may have been served stays reserved", async () => {
    vi.stubEnv("META_HARNESS_OUTAGE_SECONDS", "0");
    const { error, ledger } = await oneCall(id, () => ({ drop: true }));
    expect(error.code).toBe("model_outage");
    expect(ledger).toEqual([{ reserved: expect.anything(), spent: ledger[0].reserved }]);
  });

  test.for([
    { status: 401, message: `Incorrect key: ${KEY}` },
    { status: 402, type: "billing_error" },
    { status: 400, message: "Your credit balance is too low" },
    { status: 429, type: "insufficient_quota" },
    { status: 404, message: "No such model" },
  ])("HTTP $status pauses for a person at once, and does not show the key", async (fault) => {
    const { error, requests } = await oneCall(id, () => fault);
    expect(error.reason).toBe("credentials");
    expect(error.message).not.toContain(KEY);
    expect(requests).toHaveLength(1);
  });

  test("the model is told of an empty, cut or bad reply, and the trial goes on", async () => {
    const { outcome, requests, folder } = await trial(
      inTurn(
        {},
        { ...call("write_file", { path: "half.txt", content: "hal" }), finishReason: "length" },
        call("read_file", '{"path": "a'),
        call("read_file", { file: "a" }),
        call("teleport"),
        { text: "Let me think." },
      ),
    );
    expect(requests.slice(2).map(({ messages }) => messages.at(-1).content)).toEqual(
      [/was empty/, /cut_off/, /invalid_arguments/, /invalid_arguments[\s\S]*path/, /unknown_tool/, /no tool/].map(
        (text) => expect.stringMatching(text),
      ),
    );
    expect(existsSync(join(folder, "half.txt"))).toBe(false);
    expect(outcome).toMatchObject({ stop: "submitted", turns: 7 });
  });

  test("a request that is too long is shortened once, with calls and results kept together", async () => {
    const tooLong = { status: 400, message: "prompt is too long" };
    const busy = { toolCalls: [...call("teleport").toolCalls, ...call("levitate").toolCalls] };
    const hook = "summarizeForOverflow: (messages) => [messages[0], ...messages.slice(-5, -1)],";
    for (const properties of ["", hook]) {
      const { outcome, requests, events } = await trial(inTurn(busy, busy, busy, tooLong), properties);
      expect(requests.at(-1).messages.length).toBeLessThan(requests.at(-2).messages.length);
      expect(isPaired(requests.at(-1).messages)).toBe(true);
      expect(events.filter(({ data }) => data.compacted)).toHaveLength(1);
      expect(outcome.stop).toBe("submitted");
    }
    expect((await trial(inTurn(tooLong, tooLong))).outcome).toMatchObject({
      stop: "harness_error",
      error: expect.stringMatching(/overflow/),
    });
  });
});

test("whatever a hook keeps of a history, no call is parted from its result", () => {
  const history = [0, 1, 2, 3].flatMap((turn) => [
    { role: "user", content: "go" },
    { role: "assistant", content: "", toolCalls: [{ id: `a${turn}` }, { id: `b${turn}` }] },
    { role: "tool", callId: `a${turn}`, content: "" },
    { role: "tool", callId: `b${turn}`, content: "" },
  ]);
  expect(wellFormed(history)).toEqual(history);
  const holds = (kept) => isPaired(wellFormed(kept)) && wellFormed(kept)[0].role === "user";
  fc.assert(fc.property(fc.shuffledSubarray(history), holds), { seed: 1 });
});

test("Anthropic is asked to cache the conversation, and cached tokens have their own prices", async () => {
  const usage = { input: 1000, output: 100, cacheRead: 700, cacheWrite: 200 };
  const tools = [{ name: "t", description: "", parameters: { type: "object" } }];
  const request = { ...HELLO, system: "x".repeat(1000), tools };
  const id = "anthropic/claude-haiku-4-5";
  const model = { price: await priceOf({ id }) };
  const { requests, ledger } = await oneCall(id, () => ({ text: "Hi", usage }), request, { model });
  const [{ body, headers }] = requests;
  expect(headers["x-api-key"]).toBe(KEY);
  expect([body.system[0].cache_control, body.messages[0].content[0].cache_control]).toEqual(
    Array(2).fill({ type: "ephemeral" }),
  );
  const [{ reserved, spent }] = ledger;
  expect(spent.tokens).toBe(1100);
  expect(spent.costUsd).toBeCloseTo((100 * 1 + 700 * 0.1 + 200 * 1.25 + 100 * 5) / 1e6, 10);
  expect(reserved.costUsd).toBeGreaterThan((2000 * 1.25 + 4096 * 5) / 1e6);
});

test("an unknown price or token count is never zero", async () => {
  expect((await oneCall("openai/my-own", () => ({ text: "Hi" }))).usage.costUsd).toBeNull();
  const { usage, ledger } = await oneCall("openai/gpt-4o-mini", () => ({ text: "Hi", usage: null }));
  expect(usage).toMatchObject({ estimated: true, costUsd: null });
  expect(ledger[0].spent).toEqual(ledger[0].reserved);
});

test("a long request is priced at its tier, and --price overrides the list", async () => {
  const model = { id: "anthropic/claude-sonnet-4-5" };
  expect([(await priceOf(model, 1000)).input, (await priceOf(model, 300_000)).input]).toEqual([3, 6]);
  const own = await resolveModel({ model: "Anthropic/claude-sonnet-4-5", price: "0.5, 2", maxCost: 1 });
  expect(own).toEqual({ ...model, price: { input: 0.5, output: 2, cacheRead: 0.5, cacheWrite: 0.5 } });
});

test.for([
  [{ model: "gpt-4o" }, /anthropic\/ID, openai\/ID, google\/ID, openrouter\/ID or scripted/],
  [{ model: "anthropic/claude-haiku-4-5" }, /needs ANTHROPIC_API_KEY/],
  [{ model: "openai/gpt-4o" }, /needs OPENAI_API_KEY/],
  [{ model: "openai/my-own", detach: true, maxCost: 1 }, /no known price/],
  [{ model: "openai/m", baseUrl: "localhost:8080" }, /must start with http/],
  [
    { model: "openai/m", baseUrl: "http://me:hunter2@localhost", detach: true },
    /^(?!.*hunter2).*cannot hold a password/,
  ],
  [{ model: "google/gemini-3.8-flash" }, /needs GEMINI_API_KEY/],
  [{ model: "openrouter/openai/gpt-4o" }, /needs OPENROUTER_API_KEY/],
  [{ model: "openai/gpt-4o", baseUrl: "http://127.0.0.1:8000", detach: true, maxCost: 1 }, /no known price/],
  [{ model: "openai/m", reasoningEffort: "lots" }, /one of none, minimal/],
  [{ model: "scripted", price: "3" }, /INPUT,OUTPUT/],
])("%j is refused before any work", async ([options, reason]) => {
  vi.unstubAllEnvs();
  const error = await resolveModel(options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(reason);
});

test("a compatible server needs no key, and its address may be typed in several ways", async () => {
  vi.unstubAllEnvs();
  const { baseUrl } = await modelServer();
  for (const typed of [`${baseUrl}/`, `${baseUrl}/chat/completions`, baseUrl.replace("/v1", "")]) {
    expect(await resolveModel({ model: "openai/org/m", baseUrl: typed })).toEqual({ id: "openai/org/m", baseUrl });
  }
});

test("a price is that of the server's owner, and a cap needs one for every model that it covers", async () => {
  const at = (id, baseUrl) => priceOf({ id, baseUrl });
  expect(await at("openai/gpt-4o", "http://localhost:8000/v1")).toBeNull();
  expect(await at("openai/gpt-4o", "https://api.openai.com/v1")).toEqual(await at("openai/gpt-4o"));
  for (const id of ["google/gemini-3.8-flash", "openrouter/anthropic/claude-haiku-4.5", "openai/gpt-5.6-sol"])
    expect((await at(id)).output).toBeGreaterThan(0);
  await checkPriced({ id: "openai/gpt-4o" }, 1, ["text-embedding-3-small"]);
  await expect(checkPriced({ id: "openai/gpt-4o" }, 1, ["my-own"])).rejects.toThrow(/my-own has no known price/);
});

const gemini = (message) => ({ status: 400, body: [{ error: { code: 400, message, status: "INVALID_ARGUMENT" } }] });
const said = (message, param, status = 400) => ({ status, message, param });

test.for([
  ["waits", gemini("API key not valid. Please pass a valid API key.")],
  ["waits", said('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set')],
  ["waits", said("tools param requires --jinja flag", undefined, 500)],
  ["waits", said("registry/gemma does not support tools")],
  ["waits", said("Unsupported value: 'reasoning_effort' does not support 'max'.", "reasoning_effort")],
  ["waits", said("Invalid schema for function 't'.", "tools[0].function.parameters")],
  [
    "waits",
    said("Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40000.", undefined, 429),
  ],
  ["waits", said("Request too large for model `m` on tokens per minute (TPM): Limit 6000.", undefined, 413)],
  ["waits", { status: 200, body: "<html>Sign in</html>", headers: { "content-type": "text/html" } }],
  ["waits", said("Something that nobody has seen before.")],
  ["overflow", gemini("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).")],
  [
    "overflow",
    { status: 400, body: { error: "This model's maximum prompt length is 131072 but the request has more." } },
  ],
  ["overflow", said("Please reduce the length of the messages or completion.")],
  ["overflow", said("Invalid request: Your request exceeded model token limit: 262144")],
  ["rejected", said("Invalid 'temperature': decimal above maximum value.", "temperature")],
  ["rejected", said("temperature: range: 0..1")],
])("the call %s on %j", async ([outcome, fault]) => {
  const { error, result, requests } = await oneCall("openai/m", () => fault, { ...WITH_TOOL, temperature: 5 });
  expect([result?.failure ?? (error.reason === "credentials" && "waits"), requests.length]).toEqual([outcome, 1]);
  if (fault.message) expect((error ?? result).message).toContain(fault.message);
});

test("a refusal that cannot be placed waits once, and then leaves the trial unscored", async () => {
  const odd = () => said("Something odd.");
  const { key } = (await oneCall("openai/m", odd)).error;
  const { error } = await oneCall("openai/m", odd, HELLO, { host: ledgerHost({ answered: [key] }) });
  expect(error).toMatchObject({ code: "model_outage", message: expect.stringContaining("Something odd.") });
});

test("a 200 that reports an error, a stream that ends early and one that goes silent are tried again", async () => {
  vi.stubEnv("META_HARNESS_SILENCE_SECONDS", "1");
  const faults = [
    { text: "Par", finishReason: "error" },
    { text: "Par", finishReason: "error", unstreamed: true },
    { text: "Par", events: (events) => events.slice(0, 2) },
    { text: "Par", events: (events) => [events[0], () => new Promise(() => {})] },
  ];
  const calls = faults.map((fault) =>
    oneCall("openrouter/m", (_, number) => (number === 1 ? fault : { text: "Whole" })),
  );
  for (const { result, ledger } of await Promise.all(calls)) {
    expect(result.text).toBe("Whole");
    expect(ledger[0].spent).toEqual(ledger[0].reserved);
  }
});

test("a server that will not stream, or that ignores the request to, is read all the same", async () => {
  const refusing = (_request, _number, { body }) =>
    body.stream ? said("Extra inputs: stream_options") : { text: "Hi" };
  for (const answer of [refusing, () => ({ text: "Hi", unstreamed: true })]) {
    const { result, usage } = await oneCall("openai/m", answer);
    expect([result.text, usage.estimated]).toEqual(["Hi", undefined]);
  }
});

test("the output limit rises for a model that turns out to reason, and falls to what a server has room for", async () => {
  const limits = ({ requests }) => requests.map(({ body }) => body.max_tokens);
  const starved = { finishReason: "length", usage: { input: 10, output: 4096 } };
  const reasoner = (_request, _number, { body }) =>
    body.max_tokens < 5000 ? starved : { text: "Hi", usage: { input: 10, output: 5000 } };
  const risen = await oneCall("openai/unheard-of", reasoner);
  expect([limits(risen), risen.result.text, risen.usage.outputTokens]).toEqual([[4096, 32_000], "Hi", 9096]);
  expect(limits(await oneCall("openai/m", reasoner, HELLO, { model: { maxOutputTokens: 4096 } }))).toEqual([4096]);

  const tight = said("'max_tokens' is too large. This model's maximum context length is 16384 tokens.");
  const small = (_request, _number, { body }) => (body.max_tokens > 16_000 ? tight : { text: "Hi" });
  expect(limits(await oneCall("openai/gpt-oss-20b", small))).toEqual([32_000, 16_000]);
});

test("an older Claude gets a budget for thinking within the limit, and Gemini a mark on calls that it did not sign", async () => {
  const model = { reasoningEffort: "medium" };
  const [{ body }] = (await oneCall("anthropic/claude-haiku-4-5", () => ({}), HELLO, { model })).requests;
  expect([body.thinking, body.max_tokens]).toEqual([{ type: "enabled", budget_tokens: 8192 }, 32_000]);

  const toolCalls = [{ id: "a", name: "t", arguments: {} }];
  const result = { role: "tool", callId: "a", name: "t", content: "" };
  const messages = [...HELLO.messages, { role: "assistant", content: "", toolCalls }, result];
  const [forked] = (await oneCall("google/gemini-3.8-flash", () => ({}), { messages })).requests;
  expect(forked.body.messages[1].tool_calls[0].extra_content.google.thought_signature).toMatch(/^skip_/);
});

test("a burst of 429s halves the calls in flight once, and successes bring them back", async () => {
  const throttle = new Throttle();
  const running = [];
  for (let call = 0; call < 200; call++)
    throttle.enter(new AbortController().signal).then((leave) => running.push(leave));
  async function round(status) {
    await new Promise(setImmediate);
    const ended = running.splice(0);
    for (const leave of ended) {
      leave(status);
      throttle.enter(new AbortController().signal).then((next) => running.push(next));
    }
    return ended.length;
  }
  const sizes = [];
  for (const status of [429, 429, 429, 200, 200, 200, 200]) sizes.push(await round(status));
  expect(sizes).toEqual([200, 100, 50, 25, 25, 26, 27]);
});

test("checkModel gives the server's words for a wrong set-up, and lets a busy server pass", async () => {
  const answers = [said("needs --enable-auto-tool-choice"), { status: 429 }, { text: "OK" }];
  const { baseUrl, checks } = await modelServer(undefined, { check: () => answers.shift() });
  const check = () => checkModel({ id: "openai/m", baseUrl }, { tools: true });
  await expect(check()).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringMatching(/auto-tool-choice/),
  });
  await check();
  await check();
  expect(checks.map(({ body }) => [body.max_tokens, body.tools.length])).toEqual(Array(3).fill([16, 1]));
});
