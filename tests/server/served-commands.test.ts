// A served app with users: graphs that are made for each of them, and what the commands for runs do with their threads.
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { resumeOn } from "../../src/api/move.ts";
import { startWorkflow } from "../../src/api/start-workflow.ts";
import { prunable, prune } from "../../src/runtime/client/prune.ts";
import { sql } from "../../src/store/sql.ts";
import { POSTGRES_URL, STORES } from "../support/databases.ts";
import { needs } from "../support/needs.ts";
import { ourServer, sdk } from "./apps.ts";
import { refusal } from "./scenarios.ts";

const keys = {
  graphs: { approve: "./graphs.mjs:approve", personal: "./graphs.mjs:makePersonal" },
  auth: { path: "./auth.mjs:auth" },
  store: { index: { embed: "./graphs.mjs:embed", dims: 2 } },
};
const server = await ourServer("sqlite", { keys });
afterAll(() => server.close());

const as = (name, { url } = server) =>
  sdk(url, { apiKey: null, defaultHeaders: { authorization: `Bearer user-${name}` } });
const ada = as("ada");

async function waitingThread() {
  const { thread_id } = await ada.threads.create({ metadata: { title: "Mine" } });
  await ada.runs.wait(thread_id, "approve", { input: {} });
  return thread_id;
}

async function archiveOf(thread) {
  const pipe = new PassThrough();
  return (await Promise.all([buffer(pipe), server.client.exportArchive(thread, pipe)]))[0];
}

test.for(STORES)("an exported thread is its owner's again on %s, and takes its answer", async (store, context) => {
  needs(context, store === "sqlite" || POSTGRES_URL, "Postgres");
  const thread = await waitingThread();
  const stale = { command: { resume: { ["a".repeat(32)]: "yes" } }, strictResume: true };
  await expect(ada.runs.wait(thread, "approve", stale)).rejects.toThrow("UnknownInterruptError");
  const seenBy = ({ threads, runs }) =>
    Promise.all([threads.search({ ids: [thread] }), threads.getHistory(thread), runs.list(thread)]);
  const before = await seenBy(ada);
  expect(before[0]).toMatchObject([{ status: "interrupted", metadata: { title: "Mine" } }]);
  const archive = await archiveOf(thread);
  await prune(server.client.store, { runs: [thread] });
  expect(await refusal(ada.threads.get(thread))).toBe(404);

  const target = store === "sqlite" ? server : await ourServer(store, { keys });
  if (target !== server) onTestFinished(() => target.close());
  await target.client.importArchive(Readable.from([archive]));
  expect(await seenBy(as("ada", target))).toEqual(before);
  expect(await refusal(as("bob", target).threads.get(thread))).toBe(404);
  const answer = (resume) => as("ada", target).runs.wait(thread, "approve", { command: { resume } });
  await answer("a");
  expect((await answer("b")).log).toEqual(["draft", "first: a", "second: b", "send"]);
});

test("an archive can neither take the id of another thread nor add to one", async () => {
  const [thread, other] = [await waitingThread(), await waitingThread()];
  const archive = await archiveOf(thread);
  await ada.threads.delete(thread);
  for (const table of ["thread_labels", "turns"]) {
    const lines = gunzipSync(archive).toString().split("\n");
    const changed = lines.map((line) => (line.startsWith(`["${table}"`) ? line.replace(thread, other) : line));
    await expect(server.client.importArchive(Readable.from([gzipSync(changed.join("\n"))]))).rejects.toThrow(
      `it names thread ${other}, which it lacks`,
    );
  }
  await as("bob").threads.create({ threadId: thread });
  await expect(server.client.importArchive(Readable.from([archive]))).rejects.toMatchObject({ code: "id_in_use" });
  expect((await as("bob").threads.getState(thread)).values).toEqual({});
});

test("answer, resume --workflow and run --thread say what to do instead, and leave the thread as it was", async () => {
  const thread = await waitingThread();
  const { client } = server;
  const file = join(import.meta.dirname, "app/graphs.mjs:approve");
  await expect(client.answer(thread, "yes")).rejects.toThrow(/served LangGraph app.*command has resume/);
  await expect(resumeOn(client, thread, file)).rejects.toThrow(/served LangGraph app.*Restart serve/);
  await expect(startWorkflow(client, file, {}, { thread })).rejects.toThrow(/served LangGraph app.*fork it/);
  expect((await ada.threads.get(thread)).status).toBe("interrupted");

  const [{ branchId }] = await client.fork((await client.status(thread)).headCheckpointId);
  await client.settled(branchId);
  await client.answer(branchId, "yes");
  await client.settled(branchId);
  expect((await startWorkflow(client, file, {}, { thread: branchId })).kind).toBe("successor");
});

test("a graph's function gets the user, context and thread of the run also when the state is read or updated", async () => {
  const { thread_id: thread } = await ada.threads.create();
  await ada.runs.wait(thread, "personal", { input: { log: "hello" }, context: { role: "admin" } });
  // The holder of the token is no user.
  await sdk(server.url).threads.updateState(thread, { values: { log: "edited" }, asNode: "__start__" });
  const refused = { input: {}, config: { configurable: { refuse: true } } };
  await expect(ada.runs.wait(thread, "personal", refused)).rejects.toThrow("No graph for you");
  for (const id of [thread, (await ada.threads.copy(thread)).thread_id]) {
    const state = { values: { log: ["hello", "edited"] }, next: ["ada-admin-36"] };
    expect(await ada.threads.getState(id)).toMatchObject(state);
    expect(await ada.threads.getHistory(id, { limit: 1 })).toMatchObject([state]);
    expect((await ada.threads.get(id)).values).toEqual(state.values);
  }
});

test("a thread whose graph cannot be made is listed among the others", async () => {
  const [good, { thread_id: bad }] = [await waitingThread(), await ada.threads.create()];
  await ada.runs.wait(bad, "personal", { input: {}, config: { configurable: { refuse: true } }, raiseError: false });
  const found = await ada.threads.search({ ids: [good, bad], sortBy: "status" });
  expect(found.map(({ status, values }) => [status, values])).toEqual([
    ["interrupted", { log: ["draft"] }],
    ["error", undefined],
  ]);
});

test("an item that must not be embedded is refused, not embedded", async () => {
  for (const index of [false, ["title"]])
    expect(await refusal(ada.store.putItem(["ada"], "diary", { text: "private" }, { index }))).toBe(501);
  await ada.store.putItem(["ada"], "note", { text: "public" });
  expect((await ada.store.searchItems(["ada"], { query: "any" })).items).toMatchObject([{ key: "note" }]);
});

test.for(STORES)("on %s, pruning by age spares a thread that waits for an answer", async (store, context) => {
  needs(context, store === "sqlite" || POSTGRES_URL, "Postgres");
  const own = await ourServer(store);
  onTestFinished(() => own.close());
  const { threads, runs } = sdk(own.url);
  const [asking, idle] = [(await threads.create()).thread_id, (await threads.create()).thread_id];
  await runs.wait(asking, "approve", { input: {} });
  await runs.wait(idle, "steps", { input: {} });
  await own.client.store.write(function* () {
    yield sql`UPDATE branches SET ended_at = 0`;
  });

  expect(await prunable(own.client.store, { olderThanMs: 1_000 })).toMatchObject([{ name: idle }]);
});
