import { once } from "node:events";
import { get } from "node:http";
import { expect, test } from "vitest";
import { readRegistrations } from "../../src/api/remote/registrations.ts";
import { startWorkflow } from "../../src/api/start-workflow.ts";
import { MEMORY_NAMESPACE } from "../../src/search/memory.ts";
import * as shapes from "../../src/server/shapes.ts";
import { STORES } from "../support/databases.ts";
import { AUTHORIZED, caller, served } from "./support.ts";

const MOCK = { workload: "mock-loop", run_name: "one", config: { budget: 2 } };
const APPROVAL = `import { defineWorkflow } from "meta-harness";
export default defineWorkflow(async (input, ctx) => {
  const draft = await ctx.step("draft", () => input.topic);
  return { draft, approved: await ctx.ask("approve", { draft }), big: 10n };
});`;

const keysOf = (value) => Object.keys(value).filter((key) => key !== "http");
const expectShape = (value, shape) => {
  shape.parse(value);
  expect(Object.keys(shape.shape)).toEqual(expect.arrayContaining(keysOf(value)));
};

test.for(STORES)("a search is started, read, forked, cancelled and run on over REST (%s)", async (store, context) => {
  const { api, client } = await served(context, { store });
  const root = await api("/runs", MOCK);
  expect(root).toMatchObject({ http: 201, status: "created", notice: expect.stringContaining("meta-harness worker") });
  expect(await api("/runs", MOCK)).toMatchObject({ http: 409, error: { code: "run_name_in_use" } });
  await client.drive("one");

  const done = await api(`/branches/${root.branch_id}`);
  expect(done).toMatchObject({ status: "completed", notice: null });
  const found = await api("/runs/one/candidates");
  expect(found.fixture).toBe(true);
  expect(found.candidates.map(({ score }) => score.accuracy)).toEqual([0.4, 0.6, 0.8]);

  const checkpoints = [];
  for (let offset = 0; offset !== null; ) {
    const page = await api(`/runs/one/checkpoints?limit=4&offset=${offset}`);
    checkpoints.push(...page.checkpoints);
    offset = page.next_offset;
  }
  expect(checkpoints.map(({ step }) => step)).toEqual([...Array(done.step + 1).keys()]);
  const page = await api("/runs/one/events?after=2&limit=3");
  expect([page.events.map(({ seq }) => seq), page.next_after]).toEqual([[3, 4, 5], 5]);
  expect((await api("/runs/one/events?types=candidate_scored")).events).toHaveLength(3);

  const fork = await api("/runs/one/fork", { checkpoint_id: "one@5", mods: { hint: "shorter" }, name: "a" });
  await api("/runs/one/fork", { checkpoint_id: "one@5", name: "b" });
  await api("/runs/one/fork", { checkpoint_id: fork.head_checkpoint_id, name: "below-a" });
  expect((await api(`/checkpoints/${fork.head_checkpoint_id}`)).state.hint).toBe("shorter");
  const tree = (await api("/runs/one/tree")).branches;
  expect(tree.slice(1).map(({ name, depth }) => `${depth} ${name}`)).toEqual(["1 a", "2 below-a", "1 b"]);
  expect(await api(`/branches/${fork.branch_id}/cancel`, "")).toMatchObject({ http: 200, status: "cancelled" });
  expect(await api(`/runs/${fork.branch_id}/resume`, "")).toMatchObject({ http: 409, error: { code: "cancelled" } });

  const longer = await api("/runs/one/resume", { budget: 3 });
  expect((await client.drive(longer.branch_id)).result.iteration).toBe(3);

  expectShape(done, shapes.Branch);
  expectShape((await api("/runs/one/branches")).branches[0], shapes.Branch);
  expectShape((await api("/runs")).runs[0], shapes.Run);
  expectShape(tree[0], shapes.TreeNode);
  expectShape(checkpoints[0], shapes.Checkpoint);
  expectShape(page.events[0], shapes.Event);
  expectShape(found.candidates[1], shapes.Candidate);

  for (const path of ["/runs/nope", "/runs/%00/tree", "/branches/%00", "/runs/one/events?branch_id=%00"])
    expect((await api(path)).http, path).toBe(404);
  for (const query of ["?limit=0", "?limit=1001", "?offset=-1", "?offset=1e30", "?limit=x", "?page=2"])
    expect((await api(`/runs${query}`)).http, query).toBe(400);
});

test("no code, path, URL or command gets in through a search's config or mods", async (context) => {
  const { api, client } = await served(context, {
    search: { maxCost: 2 },
    config: { workloads: { "harness-search": { models: ["openai/listed"] } } },
  });
  const keys = ["proposer", "evaluator", "harness", "tasks", "holdout", "base_url", "skill", "image", "model"];
  for (const workload of ["mock-loop", "harness-search"]) {
    for (const key of [...keys, "runsFolder", "sandbox", "fresh", "__proto__"]) {
      const { http, error } = await api("/runs", { workload, config: { [key]: "command:true" } });
      expect([http, error?.message], key).toEqual([400, expect.stringContaining(key)]);
    }
  }
  expect((await api("/runs", { workload: "./flow.ts" })).error.message).toContain("mock-loop, harness-search");
  expect((await api("/runs", { workload: "harness-search", config: { max_cost: 3 } })).http).toBe(403);
  expect(await client.runs()).toEqual([]);

  await api("/runs", MOCK);
  const { result } = await client.drive("one");
  const closed = Object.keys(result).filter((key) => !["budget", "trials", "hint"].includes(key));
  for (const key of [...closed, "hint.x", "candidates.0.harness"]) {
    const { error } = await api("/runs/one/fork", { checkpoint_id: "one@3", mods: { [key]: "openai/other" } });
    expect(error?.code, key).toBe("mod_not_allowed");
  }
  expect((await api("/runs/one/fork", { checkpoint_id: "one@3", workflow: "./flow.ts" })).http).toBe(400);
  expect((await api("/runs/one/resume", { max_cost: 3 })).http).toBe(403);
  expect(await client.branches("one")).toHaveLength(1);
  expect((await api("/runs/one/fork", { checkpoint_id: "one@3", mods: { model: "openai/listed" } })).http).toBe(201);

  await api("/runs", { ...MOCK, run_name: "two" });
  expect((await api("/runs/two/fork", { checkpoint_id: "one@3" })).http).toBe(404);
});

test("harness-search takes the server's settings, and its trials cannot be changed", async (context) => {
  const { api, client } = await served(context, { search: { limit: 1, maxTokens: 5_000_000, fresh: true } });
  const request = { workload: "harness-search", run_name: "real", config: { budget: 0 } };
  await api("/runs", request);
  expect((await api("/runs", request)).http).toBe(409);
  const { result } = await client.drive("real");
  expect(result.candidates[0].score.tasks).toHaveLength(1);
  expect((await api("/runs/real")).max_tokens).toBe(5_000_000);

  const children = (await api("/runs/real/branches")).branches.slice(1);
  expect(children.map(({ workflow }) => workflow)).toEqual(["benchmark", "trial"]);
  for (const { head_checkpoint_id: checkpoint_id } of children) {
    const reply = await api("/runs/real/fork", { checkpoint_id, mods: { hint: "x" } });
    expect(reply).toMatchObject({ http: 403, error: { message: expect.stringContaining("without mods") } });
  }
});

test("a registered workflow takes input, answers and the mods that it lists", async (context) => {
  const { api, client } = await served(context, {
    files: { "flow.ts": APPROVAL, "other.ts": APPROVAL },
    config: { workloads: { approval: { file: "./flow.ts", mods: ["steps.draft"], "step-timeout": 60 } } },
  });
  expect((await api("/workloads")).workloads.at(-1)).toMatchObject({ name: "approval", mods: ["steps.draft"] });
  expect((await api("/runs", { workload: "approval", config: { lg_name: "Command", goto: "x" } })).http).toBe(400);
  await api("/runs", { workload: "approval", run_name: "one", config: { topic: "tides" } });
  const { headCheckpointId: checkpoint_id } = await client.drive("one");
  expect(await api("/branches/one")).toMatchObject({ waiting: { requests: [{ value: { draft: "tides" } }] } });

  expect((await api("/branches/one/answer", {})).http).toBe(400);
  expect((await api("/branches/one/answer", { value: false })).http).toBe(200);
  expect((await api("/branches/one/answer", { value: true })).http).toBe(409);
  await client.drive("one");
  expect((await api("/branches/one")).result).toEqual({ draft: "tides", approved: false, big: "10" });
  expect((await api("/runs/one/candidates")).error.code).toBe("not_a_search");

  for (const key of ["steps", "input.topic", "steps.drafts"])
    expect((await api("/runs/one/fork", { checkpoint_id, mods: { [key]: {} } })).http, key).toBe(403);
  const mods = { "steps.draft": "waves" };
  expect((await api("/runs/one/fork", { checkpoint_id, mods })).http).toBe(201);
  await startWorkflow(client, "other.ts", { topic: "x" }, { runName: "other" });
  const other = await client.drive("other");
  expect((await api("/runs/other/fork", { checkpoint_id: other.headCheckpointId, mods })).http).toBe(403);

  const deep = `{"workload":"approval","config":${"[".repeat(100_000)}${"]".repeat(100_000)}}`;
  expect((await api("/runs", deep)).http).toBe(400);
});

test.for([
  [{ a: { file: "missing.ts" } }, "there is no file missing.ts"],
  [{ a: { file: "package.json", mod: [] } }, '"mod" cannot be set'],
  [{ "mock-loop": { file: "package.json" } }, "built in"],
  [{ a: "flow.ts" }, "[workloads.a]"],
])("a bad registration is refused by name: %j", ([workloads, message]) => {
  expect(() => readRegistrations({ workloads })).toThrow(message);
});

test("a request needs the token, this server's name and origin, and a small JSON body", async (context) => {
  const { api, url } = await served(context, { access: { allowHost: ["Harness.example"] } });
  async function statusWith(headers, path = "/runs") {
    const [response] = await once(get(url + path, { headers }), "response");
    response.resume();
    return response.statusCode;
  }
  const { paths } = await caller(url, "")("/openapi.json");
  expect(Object.keys(paths)).toEqual(expect.arrayContaining(["/runs/{id}/stream", "/branches/{id}", "/memory"]));
  for (const [path, methods] of Object.entries(paths)) {
    for (const method of Object.keys(methods)) {
      const { status } = await fetch(url + path.replace("{id}", "x"), { method });
      expect(status, path).toBe(path === "/health" ? 200 : 401);
    }
  }
  expect(await statusWith({ authorization: "Bearer wrong" })).toBe(401);
  for (const host of ["elsewhere.example", "localhost.elsewhere.example", "192.0.2.1"])
    expect(await statusWith({ ...AUTHORIZED, host }), host).toBe(403);
  for (const host of ["localhost:1", "[::1]", "harness.example"])
    expect(await statusWith({ ...AUTHORIZED, host }), host).toBe(200);
  for (const origin of ["https://elsewhere.example", "null", "http://127.0.0.1:1"])
    expect(await statusWith({ ...AUTHORIZED, origin }), origin).toBe(403);
  expect(await statusWith({ ...AUTHORIZED, origin: url })).toBe(200);

  expect((await api("/runs", "{nope")).error.message).toContain("not valid JSON");
  expect((await api("/runs", `\uFEFF${JSON.stringify(MOCK)}\r\n`)).http).toBe(201);
  expect((await api("/debug/workers")).error.message).toContain("META_HARNESS_CHAOS=1");
  expect((await api("/debug/kill-worker/x", "")).http).toBe(404);
  expect((await api("/runs", { workload: "x".repeat(32 * 1024 * 1024) })).http).toBe(413);
});

test("memory is listed and searched", async (context) => {
  const { api, client } = await served(context);
  for (const text of ["run the tests first", "keep prompts short"])
    await client.putItem(MEMORY_NAMESPACE, text, { text, run_id: null, fixture: false, task_ids: [] });
  expect((await api("/memory?limit=1")).next_offset).toBe(1);
  const { memories } = await api("/memory?query=prompts");
  expect(memories.map(({ text }) => text)).toEqual(["keep prompts short"]);
  expectShape(memories[0], shapes.Memory);
});
