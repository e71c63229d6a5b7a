import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { applyProposal, proposalFrom, readHistory, rollBack } from "../../src/agent/continual/edit.ts";
import { entriesOf, readState } from "../../src/agent/continual/state-file.ts";
import { modelServer } from "../support/model-server.ts";
import { hasProgram, needs } from "../support/needs.ts";
import { call, harnessOf, inTurn, runAgent } from "./run-agent.ts";

const now = new Date("2026-01-02T03:04:05.006Z");
const refine = (files, ...edits) =>
  applyProposal(files, { summary: "", rationale: "seen twice", expectedOutcome: "", edits }, now).files;
const create = (kind, title, content, more = {}) => ({ action: "create", kind, title, content, ...more });
const contents = (files) => entriesOf(readState(files)).map(({ id, content }) => `${id}: ${content}`);

async function runWith(entries, answer, files = {}) {
  const { baseUrl, requests } = await modelServer(answer);
  const run = await runAgent({
    harness: await harnessOf("", refine({}, ...entries)),
    model: { id: "openai/m", baseUrl },
    files,
  });
  return { ...run, requests: requests.map(({ request }) => request) };
}

test("the agent is shown prompts and memories, runs skills, and asks subagents", async () => {
  const reference = { type: "shell", command: 'echo "hello $who"' };
  const main = inTurn(
    call("run_skill", { id: "greet", arguments: { who: "$(touch pwned)" } }),
    call("run_skill", { id: "greet" }),
    call("delegate", { id: "scout", request: "What is in a.txt?" }),
  );
  const scout = inTurn(call("write_file", { path: "b", content: "" }), call("read_file", { path: "a.txt" }), {
    text: "A word.",
  });
  const { requests, folder, events } = await runWith(
    [
      create("prompt", "Style", "Use tabs."),
      create("memory", "Test command", "Use npm test."),
      create("skill", "Greet", "Says hello.", { reference, arguments: { who: { required: true } } }),
      create("subagent", "Scout", "You only look."),
    ],
    (request) => (request.system === "You only look." ? scout : main)(request),
    { "a.txt": "word" },
  );
  const last = requests.at(-1);
  expect(last.system).toMatch(/Use tabs\.[\s\S]*Use npm test\.[\s\S]*greet[\s\S]*scout/);
  expect(last.messages.filter(({ role }) => role === "tool").map(({ content }) => content)).toEqual(
    ["hello $(touch pwned)", "needs the argument who", "answer: A word."].map((text) => expect.stringContaining(text)),
  );
  expect(requests.at(-2).messages.at(-1).content).toContain("1→word");
  expect(["pwned", "b"].filter((name) => existsSync(join(folder, name)))).toEqual([]);
  expect(events.filter(({ type, data }) => type === "model_call" && data.by === "subagent:scout")).toHaveLength(3);
});

test("a Python skill is called with keyword arguments", async (context) => {
  needs(context, hasProgram("python3"), "python3");
  const reference = { type: "python", import: "textwrap", call_pattern: "textwrap.indent(text, prefix)" };
  const answer = inTurn(call("run_skill", { id: "indent", arguments: { text: "it's", prefix: "> " } }));
  const { requests } = await runWith([create("skill", "Indent", "Indents.", { reference })], answer);
  expect(requests.at(-1).messages.at(-1).content).toContain("> it's");
});

test("edits apply together or not at all, and need evidence", () => {
  const good = create("memory", "A", "a");
  expect(() => refine({}, good, { action: "update", kind: "prompt", id: "constructor", content: "x" })).toThrow(
    /no prompt/,
  );
  expect(() => refine({}, good, good)).toThrow(/exists already/);
  expect(() => refine({}, create("skill", "S", "s"))).toThrow(/needs a reference/);
  expect(() => applyProposal({}, { rationale: " ", edits: [good] }, now)).toThrow(/evidence/);
  expect(() => refine({ "harness_state.json": "{broken" }, good)).toThrow(/not valid/);
});

test("a rollback undoes one refinement, and overwrites later changes only if forced", () => {
  const first = refine({}, create("memory", "A", "one"), create("memory", "B", "two"));
  const update = (content) => ({ action: "update", kind: "memory", id: "local:a", content });
  const second = refine(
    first,
    update("uno"),
    { action: "delete", kind: "memory", id: "b" },
    create("prompt", "C", "three"),
  );
  const third = refine(second, update("eins"));
  const { id } = readHistory(third)[1];
  expect(contents(rollBack(second, "last", { now }).files)).toEqual(contents(first));
  expect(() => rollBack(third, id, { now })).toThrow(/changed since/);
  const forced = rollBack(third, id, { now, force: true }).files;
  expect(contents(forced)).toEqual(contents(first));
  expect(readState(forced).entries.memory.a.version).toBe(4);
  expect(readHistory(forced).map(({ rollbackOf }) => rollbackOf)).toEqual([undefined, undefined, undefined, id]);
});

test("Prime Agent's state file is read, written back with what we do not know, and imported", () => {
  const entry = {
    id: "test_cmd",
    kind: "memory",
    title: "Test command",
    content: "Use npm test.",
    path: "general",
    scope: "global",
    reference: {},
    arguments: {},
    metadata: { by: "x" },
    source: "agent",
    created_at: "2025-01-01T00:00:00Z",
    updated_at: "2025-01-01T00:00:00Z",
    version: 2,
  };
  const theirs = JSON.stringify({
    schema: 1,
    entries: { prompt: {}, memory: { test_cmd: entry }, skill: {}, subagent: {} },
    refinements: [],
    later: true,
  });
  const written = JSON.parse(
    refine({ "harness_state.json": theirs }, create("prompt", "Be brief!", "Say less."))["harness_state.json"],
  );
  expect(written).toMatchObject({
    schema: 1,
    later: true,
    entries: { memory: { test_cmd: entry }, prompt: { be_brief: { kind: "prompt", version: 1 } } },
  });
  expect(written.refinements).toEqual([
    expect.objectContaining({
      id: "refine_20260102030405006",
      changes: ["create prompt:be_brief"],
      evidence: "seen twice",
    }),
  ]);
  expect(contents(applyProposal({}, proposalFrom({}, theirs, "theirs.json"), now).files)).toEqual([
    "test_cmd: Use npm test.",
  ]);
});
