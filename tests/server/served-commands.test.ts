// What the commands for runs do with a served thread.
import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { prune } from "../../src/runtime/client/prune.ts";
import { POSTGRES_URL, STORES } from "../support/databases.ts";
import { needs } from "../support/needs.ts";
import { ourServer, sdk } from "./apps.ts";
import { refusal } from "./scenarios.ts";

const keys = { auth: { path: "./auth.mjs:auth" } };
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
