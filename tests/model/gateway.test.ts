import { once } from "node:events";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { describe, expect, test, vi } from "vitest";
import { MAX_REQUEST_BYTES } from "../../src/model/gateway/admit.ts";
import { eventsOfExchanges } from "../../src/traces/exchanges.ts";
import { gatewayTo, KEY, ledgerHost, withKeys } from "./support.ts";

withKeys();

const GPT = "openai/gpt-4o-mini";
const HI = [{ role: "user", content: "Hi" }];
const openai = (env, options = {}) =>
  new OpenAI({ baseURL: env.OPENAI_BASE_URL, apiKey: env.OPENAI_API_KEY, maxRetries: 0, ...options });
const anthropic = (env) =>
  new Anthropic({ baseURL: env.ANTHROPIC_BASE_URL, apiKey: env.ANTHROPIC_API_KEY, maxRetries: 0 });

function deferred() {
  let resolve = () => {};
  const promise = new Promise((done) => {
    resolve = done;
  });
  return { promise, resolve };
}

/** With each official client: a question, the tool call that it gets, that call's result, and the final text. */
const CONVERSATIONS = {
  async chat(env, stream) {
    const { completions } = openai(env).chat;
    const ask = (messages) =>
      stream
        ? completions.stream({ model: "gpt-9", messages }).finalChatCompletion()
        : completions.create({ model: "gpt-9", messages });
    const { message } = (await ask(HI)).choices[0];
    const result = { role: "tool", tool_call_id: message.tool_calls[0].id, content: '{"returncode": 2}' };
    return (await ask([...HI, message, result])).choices[0].message.content;
  },
  async messages(env, stream) {
    const client = anthropic(env).messages;
    const request = (messages) => ({ model: "claude-9", max_tokens: 50, messages });
    const ask = (messages) =>
      stream ? client.stream(request(messages)).finalMessage() : client.create(request(messages));
    const { content } = await ask(HI);
    const result = { type: "tool_result", tool_use_id: content.at(-1).id, content: '{"returncode": 2}' };
    return (await ask([...HI, { role: "assistant", content }, { role: "user", content: [result] }])).content[0].text;
  },
  async responses(env, stream) {
    const client = openai(env).responses;
    const ask = (fields) =>
      stream
        ? client.stream({ model: "gpt-9", ...fields }).finalResponse()
        : client.create({ model: "gpt-9", ...fields });
    const { id, output } = await ask({ input: "Hi" });
    const result = { type: "function_call_output", call_id: output.at(-1).call_id, output: '{"returncode": 2}' };
    return (await ask({ input: [result], previous_response_id: id })).output[0].content[0].text;
  },
};

describe.for([
  ["chat", GPT],
  ["messages", "anthropic/claude-haiku-4-5"],
  ["responses", GPT],
])("the official client for %s", ([api, id]) => {
  const replies = (_request, number) =>
    number % 2
      ? { text: "Listing.", toolCalls: [{ name: "ls", arguments: { path: "é" } }], usage: { input: 30, output: 7 } }
      : { text: "Done.", usage: { input: 50, output: 3, cacheRead: 20 } };

  test.for([false, true])("holds a conversation with tools, recorded and paid for (stream: %s)", async (stream) => {
    const { env, trial, requests, host } = await gatewayTo(id, replies, { model: { price: { input: 1, output: 10 } } });
    const { result, exchanges, usage, refused } = await trial(() => CONVERSATIONS[api](env, stream));
    expect([result, refused]).toEqual(["Done.", undefined]);
    expect(usage).toMatchObject({ inputTokens: 80, outputTokens: 10, cacheReadTokens: 20 });
    expect(host.ledger.map(({ spent }) => spent)).toEqual([
      { tokens: 37, costUsd: 100 / 1e6 },
      { tokens: 53, costUsd: 80 / 1e6 },
    ]);
    for (const { body, headers } of requests) {
      expect(body.model).toBe(id.split("/")[1]);
      expect(body.max_tokens ?? body.max_output_tokens).toBe(api === "messages" ? 50 : 4096);
      expect(headers["x-api-key"] ?? headers.authorization).toContain(KEY);
    }
    expect(JSON.stringify([env, exchanges])).not.toContain(KEY);
    expect(eventsOfExchanges(exchanges)).toMatchObject([
      { type: "model_call", data: { model: id, input: HI, text: "Listing.", finish_reason: "tool-calls" } },
      { type: "tool_call", data: { name: "ls", arguments: { path: "é" } } },
      { type: "tool_result", data: { name: "ls", exit_code: 2, is_error: false } },
      { type: "model_call", data: { input: [{ role: "tool" }], text: "Done.", input_tokens: 50 } },
    ]);
  });

  test("is answered from a record at no cost, streams included", async () => {
    const { env, trial, requests, host } = await gatewayTo(id, replies);
    const record = JSON.parse(JSON.stringify((await trial(() => CONVERSATIONS[api](env, true))).exchanges));
    const again = await trial(() => CONVERSATIONS[api](env, true), { answer: ({ index }) => record[index] });
    expect(again.result).toBe("Done.");
    expect(again.exchanges).toEqual(record.map((exchange) => ({ ...exchange, replayed: true })));
    expect([requests.length, host.ledger.length]).toEqual([2, 2]);
  });

  test("never sees an outage that passes, even one that is reported inside a stream", async () => {
    const error = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
    const failing = { events: ([opening]) => (api === "chat" ? [error] : [opening, error]) };
    const faults = [failing, { status: 503 }];
    const { env, trial } = await gatewayTo(id, (request, number) => faults[number - 1] ?? replies(request, number));
    expect((await trial(() => CONVERSATIONS[api](env, true))).result).toBe("Done.");
  });
});

test("a stream flows as it comes, has no chunk that was not asked for, and ends only once it is recorded", async () => {
  const firstToken = deferred();
  const { env, trial, host } = await gatewayTo(GPT, () => ({
    text: "ab",
    events: (events) => events.toSpliced(2, 0, () => firstToken.promise),
  }));
  const seen = [];
  const record = async () => {
    await fetch(`${env.OPENAI_BASE_URL}/models`);
    seen.push("recorded");
  };
  await trial(
    async () => {
      for await (const { choices } of await openai(env).chat.completions.create({ messages: HI, stream: true })) {
        if (choices[0].delta.content) firstToken.resolve();
        seen.push(choices[0].finish_reason);
      }
    },
    { record },
  );
  expect(seen.slice(-2)).toEqual(["recorded", "stop"]);
  expect(host.ledger[0].spent.tokens).toBeLessThan(100);
});

test("the model is fixed, unless --allow-model lists the one asked for; embeddings need that", async () => {
  const allowModels = ["openai/gpt-4o", "text-embedding-3-small"];
  const { env, trial, requests } = await gatewayTo(GPT, () => ({ text: "Hi" }), { allowModels });
  const client = openai(env);
  const embed = (model) => client.embeddings.create({ model, input: "Hi", encoding_format: "float" });
  const { result, refused, exchanges } = await trial(async () => {
    for (const model of ["gpt-4o", "o3"]) await client.chat.completions.create({ model, messages: HI });
    return [(await embed("text-embedding-3-small")).data[0].embedding, await embed("other").catch((e) => e.status)];
  });
  expect(result).toEqual([[0.5, 0.25], 403]);
  expect(requests.map(({ body }) => body.model)).toEqual(["gpt-4o", "gpt-4o-mini", "text-embedding-3-small"]);
  expect(exchanges.map(({ model }) => model)).toEqual(requests.map(({ body }) => `openai/${body.model}`));
  expect(refused).toMatchObject({ code: "model_not_allowed", message: expect.stringContaining("--allow-model other") });
});

test("a client of the other provider is a fault of the set-up, with the remedy", async () => {
  const { env, trial, requests } = await gatewayTo("anthropic/claude-haiku-4-5");
  const { refused, result } = await trial(() => CONVERSATIONS.chat(env).catch((error) => error.message));
  expect(refused).toMatchObject({ name: "InputError", code: "wrong_client" });
  expect(result).toMatch(/OpenAI client.*Give --model openai\/ID/);
  expect(requests).toEqual([]);
});

test("what is malformed, too large, for another route or a way out is refused and not forwarded", async () => {
  const { trial, post, requests, host, env } = await gatewayTo(GPT);
  const chat = (fields) => ["/chat/completions", typeof fields === "string" ? fields : { messages: HI, ...fields }];
  const image = (url) => [{ role: "user", content: [{ type: "image_url", image_url: { url } }] }];
  const cases = [
    [chat("{"), 400, /not JSON/],
    [chat("[]"), 400, /not a JSON object/],
    [chat(`{"messages": ${"[".repeat(5000)}${"]".repeat(5000)}}`), 400, /nested/],
    [chat({ messages: [] }), 400, /needs .*messages/],
    [chat({ max_tokens: -1 }), 400, /max_tokens.*whole number/],
    [chat({ n_predict: -1 }), 400, /n_predict/],
    [chat({ n: "9" }), 400, /whole number/],
    [chat({ Model: "o3" }), 400, /lower case/],
    [chat({ models: ["o3"] }), 400, /would not hold/],
    [chat({ service_tier: "priority" }), 400, /would not hold/],
    [chat(" ".repeat(MAX_REQUEST_BYTES + 1)), 413, /larger than 32 MB/],
    [["/files", {}], 404, /does not serve POST \/files/],
    [["/fine_tuning/jobs?/chat/completions", { messages: HI }], 404, /does not serve/],
    [chat({ web_search_options: {} }), 403, /needs --network/],
    [chat({ messages: image("https://example.invalid/a.png") }), 403, /remote URL/],
    [["/responses", { input: "Hi", tools: [{ type: "web_search" }] }], 403, /hosted tool/],
    [["/responses", { input: "Hi", previous_response_id: "resp_1" }], 400, /in this trial/],
  ];
  for (const [request, status, words] of cases) {
    const { result, refused } = await trial(() => post(...request));
    expect(result).toEqual({ status, text: expect.stringMatching(words) });
    expect(refused.message).toMatch(words);
  }
  expect(await post(...chat({}))).toEqual({ status: 403, text: expect.stringContaining("No trial is running") });
  expect((await fetch(new URL("/v1/models", env.OPENAI_BASE_URL))).status).toBe(401);
  expect([requests, host.ledger]).toEqual([[], []]);

  const open = await gatewayTo(GPT, undefined, { network: true });
  const remote = await open.trial(() => open.post(...chat({ web_search_options: {} })));
  const inline = await trial(() => post(...chat({ messages: image("data:image/png;base64,AAAA") })));
  expect([remote.result.status, inline.result.status]).toEqual([200, 200]);
});

test("all n replies are reserved for, and usage that is missing or impossible leaves the worst case counted", async () => {
  const usages = [
    { prompt_tokens: 9 },
    { prompt_tokens: 9, completion_tokens: -5 },
    { prompt_tokens: 0, completion_tokens: 0 },
    { prompt_tokens: 9, completion_tokens: 1, prompt_tokens_details: { cached_tokens: 99 } },
    "none",
  ];
  const { trial, post, host } = await gatewayTo(GPT, (_, number) => ({ wireUsage: usages[number - 1] }));
  for (const _ of usages) {
    const { exchanges } = await trial(() => post("/chat/completions", { messages: HI, n: 3, max_tokens: 10_000 }));
    expect(exchanges[0].usage).toMatchObject({ estimated: true, costUsd: null });
  }
  for (const { reserved, spent } of host.ledger) expect([reserved.tokens > 30_000, spent]).toEqual([true, reserved]);
});

describe("a failed call", () => {
  const swallowing = (client, fields) => () =>
    client.chat.completions
      .create({ messages: HI, ...fields })
      .then(async (reply) => {
        if (fields?.stream) for await (const _ of reply);
      })
      .catch((error) => error.status ?? "broken");

  test("that the program caused reaches it as the server sent it, and costs nothing", async () => {
    const refusal = { status: 400, param: "temperature", message: "Too high." };
    const { env, trial, host } = await gatewayTo(GPT, () => refusal);
    const { result, exchanges } = await trial(swallowing(openai(env), { temperature: 9 }));
    expect([result, exchanges[0].result.failure, host.ledger[0].spent.tokens]).toEqual([400, "rejected", 0]);
  });

  test("is never scored if the key was refused or the outage lasted, though the program swallows the error", async () => {
    vi.stubEnv("META_HARNESS_OUTAGE_SECONDS", "0");
    const faults = [{ status: 401, message: `Bad key ${KEY}` }, { drop: true }];
    const { env, trial, host } = await gatewayTo(GPT, () => faults.shift());
    const refused = await trial(swallowing(openai(env)));
    expect(refused.error).toMatchObject({ reason: "credentials", message: expect.stringContaining("Bad key [key]") });
    expect((await trial(swallowing(openai(env)))).error.code).toBe("model_outage");
    expect(host.ledger[1].spent).toEqual(host.ledger[1].reserved);
  });

  test("whose stream broke leaves the trial unscored, unless the program asked again", async () => {
    const broken = { text: "ab", events: (events) => events.slice(0, 2) };
    const { env, trial } = await gatewayTo(GPT, (_, number) => (number < 3 ? broken : { text: "ab" }));
    const ask = swallowing(openai(env), { stream: true });
    expect((await trial(ask)).error.code).toBe("model_outage");
    expect((await trial(async () => [await ask(), await ask()])).result).toEqual(["broken", undefined]);
  });
});

test("a trial's time limit leaves out waits for the cap, and a server that hangs is no time-out", async () => {
  const arrived = deferred();
  const { gateway, trial, post } = await gatewayTo(GPT, () => new Promise(arrived.resolve));
  const ask = () => post("/chat/completions", { messages: HI }).catch(() => {});
  let served = null;
  const reserve = async () => {
    const limit = served.countdown(1);
    await once(AbortSignal.timeout(30), "abort");
    throw new Error(`Still in time: ${!limit.aborted}`);
  };
  const waiting = gateway.serve({ ...ledgerHost(), reserve }, {}, (one) => {
    served = one;
    return ask();
  });
  await expect(waiting).rejects.toThrow("Still in time: true");

  const hung = await trial(({ countdown }) => Promise.all([ask(), arrived.promise.then(() => countdown(20))]));
  expect(hung.error).toMatchObject({ code: "model_outage", message: expect.stringContaining("--trial-timeout") });
});
