import { existsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { wellFormed } from "../../src/agent/standard.ts";
import { InputError } from "../../src/base/errors.ts";
import { callModel } from "../../src/model/call.ts";
import { priceOf, resolveModel } from "../../src/model/spec.ts";
import { modelServer } from "../support/model-server.ts";
import { call, harnessOf, inTurn, runAgent } from "./run-agent.ts";

const KEY = "made-up-key-for-this-test";
const HELLO = { system: "Be brief.", messages: [{ role: "user", content: "Hello" }] };

beforeEach(() => {
  vi.stubEnv("ANTHROPIC_API_KEY", KEY);
  vi.stubEnv("OPENAI_API_KEY", KEY);
});
afterEach(() => vi.unstubAllEnvs());

async function oneCall(id, answer, request = HELLO) {
  const { baseUrl, requests } = await modelServer(answer);
  const ledger = [];
  const notes = [];
  const branch = {
    signal: new AbortController().signal,
    progress: (text) => notes.push(text),
    pause: (reason, message) => Promise.reject(Object.assign(new Error(message), { reason })),
    async reserve(reserved) {
      const entry = { reserved };
      ledger.push(entry);
      return { settle: async (spent) => Object.assign(entry, { spent }) };
    },
  };
  const answered = await callModel(branch, { model: { id, baseUrl } }, request).catch((error) => ({ error }));
  return { ...answered, ledger, requests, notes };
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
    expect(ledger).toEqual([{ reserved: expect.anything() }]);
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
  const { requests, ledger } = await oneCall("anthropic/claude-haiku-4-5", () => ({ text: "Hi", usage }), request);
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
  expect(ledger[0].spent).toBeUndefined();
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
