import { Auth } from "@langchain/langgraph-sdk/auth";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Caller, handlersOf } from "../../src/api/served/caller.ts";
import { langGraphRoutes } from "../../src/server/langgraph/routes.ts";
import { project } from "../support/cli.ts";
import { POSTGRES_URL, STORES } from "../support/databases.ts";
import { needs } from "../support/needs.ts";
import { ourServer, sdk } from "./apps.ts";
import { collect, refusal } from "./scenarios.ts";
import { mcpIn, TOKEN } from "./support.ts";

const SECRET = "for-ada-alone";
const PAGE = "http://localhost:5173";
const headersOf = (name) => ({ authorization: `Bearer user-${name}` });

describe.for(STORES)("with the project's auth handlers, on %s", (store) => {
  const isAvailable = store === "sqlite" || POSTGRES_URL;
  let server: Awaited<ReturnType<typeof ourServer>>;
  let ada: ReturnType<typeof sdk>, bob: ReturnType<typeof sdk>;
  let thread: string, run: string, stateless: string, assistant: string, checkpoint: string;

  beforeAll(async () => {
    if (!isAvailable) return;
    server = await ourServer(store, {
      keys: { auth: { path: "./auth.mjs:auth" } },
      access: { allowOrigin: [PAGE], chaos: true },
    });
    [ada, bob] = ["ada", "bob"].map((name) => sdk(server.url, { apiKey: null, defaultHeaders: headersOf(name) }));
    const config = { configurable: { tone: SECRET } };
    assistant = (await ada.assistants.create({ graphId: "steps", config })).assistant_id;
    thread = (await ada.threads.create({ metadata: { title: SECRET } })).thread_id;
    await ada.runs.wait(thread, assistant, { input: { log: SECRET } });
    checkpoint = (await ada.threads.getState(thread)).checkpoint.checkpoint_id;
    stateless = (await ada.runs.create(null, "steps", { input: { log: SECRET } })).run_id;
    await ada.store.putItem(["ada", "notes"], "first", { text: SECRET });
    run = (await ada.runs.create(thread, "steps", { input: { mode: "hang" }, streamMode: ["values", "custom"] }))
      .run_id;
    for await (const { event } of ada.runs.joinStream(thread, run)) if (event === "custom") break;
  });
  afterAll(() => server?.close());
  const it = (name, body) =>
    test(name, (context) => needs(context, isAvailable, "a Postgres server in META_HARNESS_TEST_POSTGRES") ?? body());

  const adasThings = async () => ({
    threads: await ada.threads.search({ select: ["thread_id", "metadata", "status", "updated_at"] }),
    runs: await ada.runs.list(thread),
    assistant: await ada.assistants.get(assistant),
    items: await ada.store.searchItems(["ada"]),
  });

  it("no route under /langgraph shows or changes another user's things", async () => {
    const before = await adasThings();
    const item = {
      namespace: ["ada", "notes"],
      key: "first",
      value: { text: "changed" },
      namespace_prefix: ["ada"],
      prefix: ["ada"],
    };
    const aimed = {
      thread_id: thread,
      thread_ids: [thread],
      ids: [thread],
      run_ids: [run],
      graph_id: "steps",
      version: 1,
      ...item,
    };
    const forceful = { multitask_strategy: "rollback", if_not_exists: "create", if_exists: "do_nothing", input: {} };
    const bodies = [
      { assistant_id: "steps", status: "all", namespace_prefix: [] },
      { ...aimed, ...forceful, assistant_id: "steps", metadata: { owner: "ada" }, values: { log: [SECRET] } },
      { ...aimed, ...forceful, assistant_id: assistant, input: { mode: "config" } },
      { ...forceful, assistant_id: "steps", config: { configurable: { thread_id: thread, checkpoint_ns: "" } } },
      ...["run.start", "input.respond", "state.get"].map((method) => ({
        ...{ id: 1, method, channels: ["values"] },
        params: { assistant_id: "steps", input: {}, interrupt_id: "a".repeat(32), multitask_strategy: "rollback" },
      })),
      [{ assistant_id: assistant, input: { mode: "config" } }],
    ];
    // Taken from the router, so that a route which is added later is tried too.
    const routes = langGraphRoutes(server.app, AbortSignal.abort(), () => {}).routes.filter(
      ({ method }) => method !== "ALL",
    );
    expect(routes.length).toBeGreaterThan(40);
    for (const { method, path } of routes) {
      const runId = path.startsWith("/runs/") ? stateless : run;
      const ids = { thread_id: thread, run_id: runId, id: assistant, checkpoint_id: checkpoint, namespace: "inner" };
      const url = `${server.url}${path.replace(/:(\w+)\??/g, (_, name) => ids[name])}?namespace=ada.notes&key=first&delete_threads=true`;
      for (const body of method === "GET" ? [undefined] : bodies) {
        const response = await fetch(url, { method, headers: headersOf("bob"), body: JSON.stringify(body) });
        const text = await response.text();
        expect(text, `${method} ${path}`).not.toContain(SECRET);
        expect(text, `${method} ${path}`).not.toContain('"notes"');
        expect(response.status, `${method} ${path}`).toBeLessThan(500);
        if (path.includes(":")) expect([400, 404], `${method} ${path}`).toContain(response.status);
      }
      if (path !== "/ok") expect((await fetch(url, { method })).status, `${method} ${path}`).toBe(401);
    }
    expect(await adasThings()).toEqual(before);
    expect(await bob.threads.count({ metadata: { title: SECRET } })).toBe(0);
    expect(await collect(ada.runs.joinStream(undefined, stateless)).then(JSON.stringify)).toContain(SECRET);
  });

  it("a stream that was opened before another user made its thread gets nothing", async () => {
    const id = crypto.randomUUID();
    const body = JSON.stringify({ channels: ["values", "lifecycle"] });
    const url = `${server.url}/threads/${id}/stream/events`;
    const early = await fetch(url, { method: "POST", headers: headersOf("bob"), body });
    await ada.runs.wait(id, "steps", { input: { log: SECRET }, ifNotExists: "create" });
    expect([early.status, await early.text()]).toEqual([200, expect.not.stringContaining("event")]);
    await ada.threads.delete(id);
  });

  it("a user gets into no route of REST, SSE or MCP", async () => {
    const { paths } = await (await fetch(`${server.root}/openapi.json`)).json();
    const tried = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => [method, path]),
    );
    expect(tried).toContainEqual(["get", "/runs/{id}/stream"]);
    for (const [method, path] of [
      ...tried.filter(([, path]) => path !== "/health"),
      ["get", "/langgraph/%2e%2e/runs"],
    ]) {
      const response = await fetch(server.root + path.replace("{id}", thread), { method, headers: headersOf("ada") });
      expect(response.status, path).toBe(401);
    }
    if (store !== "sqlite") return;
    const { client, tool } = await mcpIn(project(), {
      META_HARNESS_API_URL: server.root,
      META_HARNESS_TOKEN: "user-bob",
    });
    const ids = { run_id: thread, branch_id: thread, checkpoint_id: `${thread}@1`, workload: "mock-loop" };
    for (const { name, inputSchema } of (await client.listTools()).tools) {
      const input = Object.fromEntries((inputSchema.required ?? []).map((key) => [key, ids[key] ?? "x"]));
      expect((await tool(name, input)).failure, name).toContain("META_HARNESS_TOKEN");
    }
  });

  it("nodes know the real user, whose details stay out of replies, and the token sees every thread", async () => {
    const config = { configurable: { langgraph_auth_user: { identity: "ada" } } };
    const own = crypto.randomUUID();
    const { log } = await bob.runs.wait(own, "steps", { input: { mode: "config" }, config, ifNotExists: "create" });
    expect(log.at(-1).user).toBe("bob");
    expect(JSON.stringify([await bob.threads.get(own), await bob.runs.list(own)])).not.toContain("langgraph_auth");
    expect((await bob.threads.copy(own)).metadata.owner).toBe("bob");
    expect(await refusal(ada.threads.get(own))).toBe(404);
    expect(await sdk(server.url).threads.search({ ids: [own, thread] })).toHaveLength(2);
  });

  it("only an allowed origin's pages may call", async () => {
    const asking = { "access-control-request-method": "POST", "access-control-request-headers": "authorization" };
    const preflight = (origin) => fetch(`${server.url}/threads`, { method: "OPTIONS", headers: { origin, ...asking } });
    expect(Object.fromEntries((await preflight(PAGE)).headers)).toMatchObject({
      "access-control-allow-origin": PAGE,
      "access-control-allow-headers": "authorization",
    });
    for (const origin of ["http://localhost:5174", "null"]) {
      expect((await preflight(origin)).status).toBe(403);
      expect((await fetch(`${server.url}/info`, { headers: { origin, "x-api-key": TOKEN } })).status).toBe(403);
    }
    const refused = await fetch(`${server.url}/info`, { headers: { origin: PAGE } });
    expect([refused.status, refused.headers.get("access-control-allow-origin")]).toEqual([401, PAGE]);
  });
});

test("a handler's answer that cannot be understood lets nobody in", async () => {
  const callerWith = (user, verdict?) =>
    Caller.of(
      handlersOf(
        new Auth().authenticate(() => user).on("*", () => verdict),
        "",
      ),
      new Request("http://localhost"),
    );
  for (const user of [undefined, "", {}, { identity: 7 }, { identity: "ada", is_authenticated: false }])
    await expect(callerWith(user)).rejects.toMatchObject({ status: 401 });
  const permit = async (verdict) => (await callerWith("ada", verdict)).permit("threads:read", {});
  await expect(permit(false)).rejects.toMatchObject({ status: 403 });
  for (const owner of [undefined, {}, ["ada"], { $ne: "bob" }, { $eq: undefined }, { $contains: [] }])
    await expect(permit({ owner })).rejects.toMatchObject({ code: "bad_auth" });
  await expect(permit("ada")).rejects.toMatchObject({ code: "bad_auth" });
  const filter = await permit({ owner: { $eq: "" }, teams: { $contains: ["a", "b"] } });
  const candidates = [
    { owner: "", teams: ["b", "c", "a"] },
    { owner: "x", teams: ["a", "b"] },
    { owner: "", teams: "ab" },
    {},
  ];
  expect(candidates.map((metadata) => filter.admits(metadata))).toEqual([true, false, false, false]);
  expect(() => handlersOf(new Auth(), "langgraph.json")).toThrow("authenticate");
});
