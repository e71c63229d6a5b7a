import { readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { actionsOf } from "../../src/diagnose/actions/read-actions.ts";
import { openAgentFiles } from "../../src/evaluators/program/agent/files.ts";
import { Replay } from "../../src/evaluators/program/agent/replay.ts";
import { eventsOfExchanges } from "../../src/traces/exchanges.ts";
import { confinedDisk } from "../../src/workspace/confined-disk.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { tempFolder } from "../support/folders.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { needs } from "../support/needs.ts";

const user = (content) => ({ role: "user", content });
const callOf = (request) => ({
  api: "chat",
  model: "openai/m",
  request: typeof request === "string" ? { messages: [user(request)] } : request,
});
const replyOf = (text) => ({ result: { text, toolCalls: [] }, http: { streamed: false } });

/** Asks each request in turn. Gives the replies, with `live` for those that were not replayed, and the new record. */
function pass(record, requests, marks = {}) {
  const replay = new Replay(record);
  const all = [...record];
  const replies = requests.map((request, at) => {
    const decision = replay.decide(callOf(request));
    const call = decision.call ?? { ...decision.own, ...replyOf(`reply ${all.length}`), ...marks[at] };
    replay.noteReply(call);
    if (!decision.call) all.push(call);
    return decision.call ? call.result.text + (decision.restores ? " with files" : "") : "live";
  });
  return { replies, record: all };
}

describe("which requests are replayed", () => {
  const parallel = { overlapped: true };

  test("a request of another form is never given a reply that its client could not read", () => {
    const { record } = pass([], ["a", "b"]);
    const streamed = { stream: true, messages: [user("a")] };
    expect(pass(record, [streamed, "a 2", "b 2"]).replies).toEqual(["live", "reply 0", "reply 1"]);
  });

  test("a call that went live beside the record does not shift a later replay", () => {
    const first = pass([], ["a", "p", "q", "b"], { 1: parallel, 2: parallel });
    const second = pass(first.record, ["a", "q 2", "p", "b 2", "c"]);
    expect(second.replies).toEqual(["reply 0", "live", "reply 1", "reply 3 with files", "live"]);
    const third = pass(second.record, ["a 3", "p", "q 3", "b 3", "c 3"]);
    expect(third.replies).toEqual(["reply 0", "reply 1", "live", "reply 3", "reply 5 with files"]);
  });

  test("two conversations that took turns are not given each other's replies", () => {
    const after = (reply, text) => ({ messages: [{ role: "assistant", content: reply }, user(text)] });
    const { record } = pass([], ["a", "b", after("reply 1", "b at 1"), after("reply 0", "a at 1")]);
    const { replies } = pass(record, ["a", "b", after("reply 0", "a at 2"), after("reply 1", "b at 2")]);
    expect(replies.slice(2)).toEqual(["reply 3 with files", "live"]);
  });

  test("a field that changes no reply does not make a request differ", () => {
    const keyed = (key) => ({ messages: [user("p")], prompt_cache_key: key });
    expect(pass(pass([], [keyed("1")], { 0: parallel }).record, [keyed("2")]).replies).toEqual(["reply 0"]);
  });
});

describe("the trace", () => {
  const exchange = (messages, text = "Fine.") => ({ ...callOf({ messages }), ...replyOf(text) });

  test("of an agent that writes commands as text has their results", () => {
    const wrote = "```bash\ncat missing\n```";
    const told = [user("Go."), { role: "assistant", content: wrote }, user("<returncode>1</returncode>\nNo such file")];
    const events = eventsOfExchanges([exchange(told.slice(0, 1), wrote), exchange(told)]);
    expect(actionsOf(events.map((event, seq) => ({ ...event, seq })))).toMatchObject([
      { text: "cat missing", failed: true },
    ]);
  });

  test("of an agent that drops a reply and complains holds only the complaint", () => {
    const events = eventsOfExchanges([exchange([user("Go.")]), exchange([user("Go."), user("Call a tool.")])]);
    expect(events[1].data.input).toEqual([user("Call a tool.")]);
  });

  test("of an agent whose history is one growing message holds each part once", () => {
    const start = "step\n".repeat(400);
    const events = eventsOfExchanges([exchange([user(`${start}Next?`)]), exchange([user(`${start}more\nNext?`)])]);
    expect(events[1].data.input).toEqual([user("[1999 characters as in the request before]\nmore\nNext?")]);
  });
});

describe("the files of a running agent", () => {
  test("become any other tree in place", async () => {
    const file = fc.oneof(
      fc.constantFrom("", "x", "y"),
      fc.constant({ link: "a" }),
      fc.constant({ content: "x", mode: 0o500 }),
    );
    const files = fc.dictionary(fc.constantFrom("a", "b", "a/a", "a/b", "b/c/d"), file);
    const property = fc.asyncProperty(files, files, async (first, second) => {
      const blobs = memoryBlobs();
      const [before, after] = [await buildTree(blobs, first), await buildTree(blobs, second)];
      const own = await openAgentFiles(blobs, before);
      const differed = await own.putInPlace(after);
      expect([await own.snapshot(), differed > 0]).toEqual([after, before !== after]);
      await own.remove();
    });
    await fc.assert(property, { seed: 16, numRuns: 60 });
  });

  test("are not read or written through a folder that has become a link", (context) => {
    needs(context, process.platform === "linux", "Linux");
    const root = tempFolder({ "work/inner/file": "own", "outside/file": "other" });
    renameSync(join(root, "work/inner"), join(root, "work/moved"));
    symlinkSync(join(root, "outside"), join(root, "work/inner"));
    const [folder, file, bytes] = [join(root, "work/inner"), join(root, "work/inner/file"), Buffer.from("x")];
    const uses = [
      () => confinedDisk.list(folder),
      () => [...confinedDisk.read(file, 5, 5)],
      () => confinedDisk.append(file, bytes),
      () => confinedDisk.createFile(`${file}-2`, 0o600, bytes),
      () => confinedDisk.setMode(file, 0o777),
      () => confinedDisk.remove(file),
    ];
    for (const use of uses) expect(use).toThrow("changed while it was in use");
    confinedDisk.remove(folder);
    expect([readdirSync(join(root, "outside")), readFileSync(join(root, "outside/file"), "utf8")]).toEqual([
      ["file"],
      "other",
    ]);
  });
});
