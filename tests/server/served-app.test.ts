// What a served app does beyond the replies that LangGraph's own server gives.
import { once } from "node:events";
import { Agent, request } from "node:http";
import { channelProjection, StreamController } from "@langchain/langgraph-sdk/stream";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { Threads } from "../../src/api/served/threads.ts";
import { MEMORY_NAMESPACE } from "../../src/search/memory.ts";
import { MAX_BODY_BYTES } from "../../src/server/router.ts";
import { all, one, sql } from "../../src/store/sql.ts";
import { eventually } from "../support/cli.ts";
import { ourServer, sdk } from "./apps.ts";
import { collect, followed, refusal } from "./scenarios.ts";
import { AUTHORIZED } from "./support.ts";

const server = await ourServer("sqlite");
const client = sdk(server.url);
afterAll(() => server.close());

const newThread = async () => (await client.threads.create()).thread_id;

test("what is left out answers 501 by name", async () => {
  const thread = await newThread();
  const calls = {
    crons: () => client.crons.createForThread(thread, "chat", { schedule: "* * * * *" }),
    webhook: () => client.runs.create(thread, "chat", { webhook: "/hook" }),
    after_seconds: () => client.runs.create(thread, "chat", { afterSeconds: 5 }),
    ttl: () => client.store.putItem(["a"], "k", {}, { ttl: 5 }),
    keep_latest: () => client.threads.prune([thread], { strategy: "keep_latest" }),
    "agent.getTree": () => client.threads.stream(thread, { assistantId: "chat" }).agent.getTree(),
    "PATCH /langgraph/threads/": () => client.threads.patchState(thread, {}),
  };
  for (const [name, call] of Object.entries(calls))
    await expect(call()).rejects.toMatchObject({ status: 501, message: expect.stringContaining(name) });
  expect(await client.runs.list(thread)).toEqual([]);
});

test("without auth handlers the token is required, as x-api-key or as a bearer", async () => {
  expect(await refusal(sdk(server.url, { apiKey: "wrong" }).threads.search())).toBe(401);
  expect(await refusal(sdk(server.url, { apiKey: null }).threads.search())).toBe(401);
  expect(await refusal(sdk(server.url, { apiKey: null, defaultHeaders: AUTHORIZED }).threads.search())).toBe("allowed");
});

test("searches and their memories are not among the threads and items", async () => {
  const name = crypto.randomUUID();
  await server.client.importRun({ runName: name, result: {}, branches: [] });
  await server.client.putItem(MEMORY_NAMESPACE, "note", { text: "ours" });
  expect(await client.threads.search({ ids: [name] })).toEqual([]);
  expect(await refusal(client.runs.wait(name, "chat", { input: {}, ifNotExists: "create" }))).toBe(409);
  expect(await client.store.searchItems([])).toEqual({ items: [] });
  expect(await client.store.listNamespaces()).toEqual({ namespaces: [] });
  expect(await refusal(client.store.deleteItem([...MEMORY_NAMESPACE], "note"))).toBe(403);
});

test("an image of 20 MB gets in, and goes with its thread", async () => {
  const url = `data:image/png;base64,${"A".repeat(20_000_000)}`;
  const thread = await newThread();
  const { log } = await client.runs.wait(thread, "steps", { input: { log: url } });
  expect(log[0] === url).toBe(true);
  const blobs = () => server.client.store.read(() => one`SELECT count(*) AS count FROM blobs`);
  const before = await blobs();
  await client.threads.delete(thread);
  expect((await blobs()).count).toBeLessThan(before.count);
  await expect(server.client.run(thread)).rejects.toMatchObject({ code: "unknown_run" });
  expect((await client.runs.wait(null, "made", { input: {} })).greeting).toBe("hello");
});

test("after a 413, or any reply before the body was read, the next request on the connection is served", async () => {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  async function post(size, headers) {
    const sent = request(`${server.url}/threads/search`, { method: "POST", agent, headers }).on("error", () => {});
    sent.end(Buffer.alloc(size, " "));
    const [response] = await once(sent, "response");
    await once(response.resume(), "end");
    return response.statusCode;
  }
  const chunked = { ...AUTHORIZED, "transfer-encoding": "chunked" };
  for (const [size, headers, status] of [
    [MAX_BODY_BYTES + 1, AUTHORIZED, 413],
    [2 * MAX_BODY_BYTES, chunked, 413],
    [5_000_000, {}, 401],
  ]) {
    expect(await post(size, headers)).toBe(status);
    expect([await post(10, AUTHORIZED), await post(10, chunked)]).toEqual([200, 200]);
  }
  agent.destroy();
});

test("a thread is a run to the other commands, and its fork runs as any graph does", async () => {
  const thread = await newThread();
  await client.runs.wait(thread, "approve", { input: {} });
  const [fork] = await server.client.fork((await server.client.status(thread)).headCheckpointId, {
    mods: { log: ["forked"] },
  });
  const { waiting } = await server.client.settled(fork.branchId);
  expect(waiting.requests[0].value).toEqual({ ask: 1 });
  expect((await client.threads.getState(thread)).values.log).toEqual(["draft"]);
  const copy = await client.threads.copy(thread);
  expect(copy).toMatchObject({ status: "interrupted", values: { log: ["draft"] } });
  await client.threads.delete(thread);
  expect(
    (await client.runs.wait(copy.thread_id, "approve", { command: { resume: "a" } })).__interrupt__[0].value,
  ).toEqual({ ask: 2 });
});

test("a bad update, checkpoint or answer is refused, and leaves the thread as it was", async () => {
  const thread = await newThread();
  await client.runs.wait(thread, "approve", { input: {} });
  const before = await client.threads.getState(thread);
  await expect(client.threads.updateState(thread, { values: {}, asNode: "nope" })).rejects.toThrow(/HTTP 400.*nope/);
  expect(await refusal(client.runs.wait(thread, "approve", { checkpointId: crypto.randomUUID() }))).toBe(404);
  expect(await refusal(client.threads.getState(thread, crypto.randomUUID()))).toBe(404);
  expect(await refusal(client.runs.wait(thread, "approve", { input: { lg_name: "Command", goto: "send" } }))).toBe(400);
  expect((await client.threads.get(thread)).status).toBe("interrupted");
  const stale = { command: { resume: { ["a".repeat(32)]: "yes" } }, strictResume: true };
  await expect(client.runs.wait(thread, "approve", stale)).rejects.toThrow("UnknownInterruptError");
  expect(await client.threads.getState(thread)).toEqual(before);
  expect((await client.threads.get(thread)).status).toBe("interrupted");
  expect(await client.threads.getHistory(thread, { before: { configurable: before.checkpoint } })).toHaveLength(2);
});

test("a run's result names only the questions that are still open", async () => {
  const thread = await newThread();
  const asks = async (payload) => (await client.runs.wait(thread, "nested", payload)).__interrupt__;
  const both = await asks({ input: {} });
  const [beside, inner] = [true, false].map((wanted) => both.find(({ value }) => (value === "beside?") === wanted));
  expect(await asks({ command: { resume: { [beside.id]: "yes" } } })).toEqual([inner]);
  expect(await asks({ command: { resume: "yes" } })).toMatchObject([{ value: { ask: 2 } }]);
  expect(await asks({ command: { resume: "yes" } })).toBeUndefined();
});

test("what no store could hold is refused with its cause", async () => {
  const context = JSON.parse("[".repeat(501) + "]".repeat(501));
  await expect(client.assistants.create({ graphId: "chat", context })).rejects.toThrow(/HTTP 400.*nested/);
  await expect(client.store.putItem(["a"], "k".repeat(2_000), {})).rejects.toThrow(/HTTP 400.*2000 bytes/);
  await expect(client.store.putItem(["a\0"], "k", {})).rejects.toThrow(/HTTP 422.*NUL/);
  await expect(client.store.putItem(["urn:a"], "k", {})).rejects.toThrow(/HTTP 422.*colon/);
  await expect(client.store.searchItems(["urn:a"])).rejects.toThrow(/HTTP 422.*colon/);
  await expect(client.store.listNamespaces({ suffix: ["a\0"] })).rejects.toThrow(/HTTP 422.*NUL/);
});

test("runs that come at once take their turns in order, and one wins under reject", async () => {
  const thread = crypto.randomUUID();
  const five = (payload) => Promise.allSettled([1, 2, 3, 4, 5].map(() => client.runs.create(thread, "steps", payload)));
  const queued = await five({ input: {}, ifNotExists: "create" });
  for (const { value } of queued) await client.runs.join(thread, value.run_id);
  expect((await client.threads.getState(thread)).values.log).toHaveLength(15);
  const raced = await five({ input: { mode: "hang" }, multitaskStrategy: "reject" });
  expect(raced.map(({ reason }) => reason?.status).sort()).toEqual([422, 422, 422, 422, undefined]);
  await client.runs.cancelMany({ threadId: thread, status: "all", action: "rollback" });
  expect(await client.threads.get(thread)).toMatchObject({ status: "idle", values: { log: { length: 15 } } });
  expect(await client.runs.list(thread)).toHaveLength(5);
});

test("the controller behind the framework packages' useStream chats, edits, reloads, answers and stops", async () => {
  async function open(assistantId, threadId = null) {
    const controller = new StreamController({ client, assistantId, threadId });
    onTestFinished(() => controller.dispose());
    const { store } = controller.registry.acquire(channelProjection(["lifecycle"], [], { replay: false }));
    await controller.hydrationPromise;
    // The SDK reads a thread over two connections, and takes an ending that the slower one brings after an answer for the
    // ending of that answer's run. This is the connection that `isLoading` does not wait for.
    const hasEnded = (turns) =>
      eventually(() => store.getSnapshot().filter(({ params }) => params.data.event !== "running").length >= turns);
    const now = () => controller.rootStore.getSnapshot();
    const shows = (...texts) =>
      expect.poll(() => now().messages.map(({ text }) => text), { timeout: 60_000 }).toEqual(texts);
    return { controller, now, shows, hasEnded };
  }
  const say = (content) => ({ messages: [{ type: "human", content }] });
  const chat = await open("chat");
  for (const word of ["a", "b"]) await chat.controller.submit(say(word));
  await chat.shows("a", "a!", "b", "b!");
  const { parentCheckpointId } = chat.controller.messageMetadataStore.getSnapshot().get(chat.now().messages[2].id);
  await chat.controller.submit(say("c"), { forkFrom: parentCheckpointId });
  await chat.shows("a", "a!", "c", "c!");
  const reloaded = await open("chat", chat.now().threadId);
  await reloaded.controller.submit(say("d"));
  await client.runs.wait(chat.now().threadId, "chat", { input: say("e") });
  for (const page of [chat, reloaded]) await page.shows("a", "a!", "c", "c!", "d", "d!", "e", "e!");

  const first = await open("approve");
  await first.controller.submit({});
  const asked = await open("approve", first.now().threadId);
  for (const ask of [1, 2]) {
    for (const page of [first, asked]) {
      await page.hasEnded(ask);
      await eventually(() => page.now().interrupt?.value.ask === ask && !page.now().isLoading);
    }
    await asked.controller.respond(`yes ${ask}`);
  }
  await eventually(() => asked.now().values.log.at(-1) === "send" && first.now().interrupts.length === 0);
  expect(asked.now().values.log).toEqual(["draft", "first: yes 1", "second: yes 2", "send"]);

  const hanging = await open("steps");
  const submitted = hanging.controller.submit({ mode: "hang" });
  await eventually(() => hanging.now().values.log?.length === 1);
  await hanging.controller.stop();
  await submitted;
  expect((await client.runs.list(hanging.now().threadId))[0].status).toBe("interrupted");
});

test("a thread's stream tells why a strict answer was refused, and that a deleted thread's run is over", async () => {
  const { thread, turn } = await followed(client, "nested");
  const asked = (await turn(thread.run.start({ input: {} }))).flatMap(({ data }) => data.interrupt_id ?? []);
  const stale = { interrupt_id: "a".repeat(32), response: "yes" };
  const { data } = (await turn(thread.respondInput(stale, { strictResume: true }))).at(-1);
  expect(data).toMatchObject({ event: "failed", reason: "not_pending", interrupt_ids: [stale.interrupt_id] });
  expect(data.pending_ids.sort()).toEqual(asked.sort());
  const bare = { command: { resume: "yes" }, strictResume: true };
  await expect(client.runs.wait(thread.threadId, "nested", bare)).rejects.toThrow("UnknownInterruptError");
  await thread.close();

  const doomed = await followed(client, "steps");
  await doomed.thread.run.start({ input: { mode: "hang" } });
  await eventually(() => doomed.thread.ordering.lastSeenSeq);
  const ending = await doomed.turn(client.threads.delete(doomed.thread.threadId));
  expect(ending.at(-1).data.event).toBe("interrupted");
  await doomed.thread.close();
});

test("a key in an error reaches no stream, stored chunk or reply", async () => {
  vi.stubEnv("LEAKY_API_KEY", "a-key-that-must-not-leak");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { thread, turn } = await followed(client, "leaky");
  const told = [await turn(thread.run.start({ input: {} }))];
  await thread.close();
  const payload = { input: {}, streamMode: ["tasks", "tools", "debug", "events"], streamSubgraphs: true };
  told.push(await collect(client.runs.stream(thread.threadId, "leaky", payload)));
  told.push(await client.threads.getState(thread.threadId, undefined, { subgraphs: true }));
  told.push(await server.client.store.read(() => all`SELECT lines FROM chunks WHERE size < 100000`));
  for (const text of told.map((one) => JSON.stringify(one))) {
    expect(text).toContain("Bad key [LEAKY_API_KEY]");
    expect(text).not.toContain("must-not-leak");
  }
});

test("a stateless run's thread is never listed, and goes once its stream has expired", async () => {
  const { run_id, thread_id } = await client.runs.create(null, "made", { input: {} });
  await client.runs.join(thread_id, run_id);
  expect(await client.threads.search({ ids: [thread_id] })).toEqual([]);
  const threads = new Threads(server.app);
  await threads.removeExpired();
  expect((await collect(client.runs.joinStream(undefined, run_id))).at(-2).data).toEqual({ greeting: "hello" });
  const kept = await newThread();
  await server.client.store.write(function* () {
    yield sql`UPDATE threads SET created_at = 0`;
    yield sql`UPDATE branches SET ended_at = 0 WHERE ended_at IS NOT NULL`;
  });
  await threads.removeExpired();
  expect(await Promise.all([thread_id, kept].map((id) => refusal(client.threads.get(id))))).toEqual([404, "allowed"]);
});
