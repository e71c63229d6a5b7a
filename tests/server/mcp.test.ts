import fc from "fast-check";
import { expect, test } from "vitest";
import { abridge } from "../../src/server/mcp/abridge.ts";
import { eventually, project } from "../support/cli.ts";
import { freshDatabase, STORES } from "../support/databases.ts";
import { mcpIn, serveIn, TOKEN } from "./support.ts";

const until = (tool, branch_id, holds) =>
  eventually(async () => {
    const branch = await tool("get_branch_status", { branch_id });
    return holds(branch) && branch;
  });
const completed = ({ status }) => status === "completed";

test.for(STORES)("a fork whose worker is killed completes one fence higher (%s)", async (store, context) => {
  const db = await freshDatabase(context, store);
  const home = project({ db });
  const workers = Object.fromEntries(
    ["a", "b"].map((id) => [id, home.cli("worker", "--worker-id", id, "--lease-ttl", "3")]),
  );
  const { tool } = await mcpIn(home, { META_HARNESS_DB: db }, "--no-worker");
  const root = await tool("start_run", { workload: "mock-loop", config: { budget: 2, mock_delay: 0.3 } });
  const { run_id } = root;
  await until(tool, root.branch_id, completed);

  const { checkpoints } = await tool("list_checkpoints", { run_id });
  const { checkpoint_id } = checkpoints[checkpoints.length >> 1];
  const fork = await tool("fork_from_checkpoint", { run_id, checkpoint_id, mods: { budget: 6 } });
  const held = await until(tool, fork.branch_id, ({ status, step }) => status === "running" && step > fork.step);
  workers[held.lease_owner].kill("SIGKILL");

  const done = await until(tool, fork.branch_id, completed);
  expect(done.lease_generation).toBe(held.lease_generation + 1);
  expect(done).toMatchObject({ parent_checkpoint_id: checkpoint_id, result: { iteration: 6 } });
  const { events } = await tool("list_events", { run_id, branch_id: fork.branch_id, types: ["claimed"] });
  expect(events).toHaveLength(2);
  expect((await tool("list_branches", { run_id })).branches.map(({ kind }) => kind)).toEqual(["root", "fork"]);
  expect((await home.json("check")).violations).toEqual([]);
});

const NOISY = `import { defineWorkflow } from "meta-harness";
export default defineWorkflow(async (input, ctx) => {
  await ctx.step("print", () => console.log('{"not": "a message"}'));
  if (input.stall) await ctx.step("stall", () => new Promise(() => {}));
  return { small: "kept", large: "x".repeat(1_000_000) };
});`;

test("with no worker alive, mcp starts one for that run alone, and stops it on leaving", async (context) => {
  const db = await freshDatabase(context, "sqlite");
  const home = project({
    db,
    files: { "noisy.ts": NOISY, "meta-harness.toml": '[workloads.noisy]\nfile = "noisy.ts"' },
  });
  await home.json("run", "noisy.ts", "--run-name", "bystander", "--detach");
  const { client, tool, errors } = await mcpIn(home, { META_HARNESS_DB: db });

  const started = await tool("start_run", { workload: "noisy", config: {} });
  expect(started.notice).toContain("starting one");
  const done = await until(tool, started.branch_id, completed);
  expect(done.result).toEqual({ small: "kept", large: expect.stringMatching(/^x+… \[cut from 1000000 characters\]$/) });
  expect(JSON.stringify(done).length).toBeLessThanOrEqual(12_000);
  expect(await tool("get_branch_status", { branch_id: "bystander" })).toMatchObject({
    lease_generation: 0,
    notice: expect.stringContaining("Resume it"),
  });

  expect((await tool("list_branches", { run_id: "nope" })).failure).toContain("list_runs");
  expect((await tool("get_branch_status", { branch_id: ".." })).failure).toContain("Give a name or an id");
  expect((await tool("start_run", { workload: "nope" })).failure).toContain("mock-loop, harness-search, noisy");
  expect((await tool("cancel_branch", { branch_id: "bystander" })).status).toBe("cancelled");
  expect((await tool("resume_run", { run_id: "bystander" })).failure).toContain("fork_from_checkpoint");
  const { tools } = await client.listTools();
  const changing = tools.filter(({ annotations }) => !annotations.readOnlyHint).map(({ name }) => name);
  expect(changing).toEqual(["start_run", "fork_from_checkpoint", "cancel_branch", "resume_run"]);

  await tool("start_run", { workload: "noisy", config: { stall: true }, run_name: "stalled" });
  await until(tool, "stalled", ({ status }) => status === "running");
  expect(errors).toEqual([]);
  await client.close();
  await eventually(async () => (await home.json("status", "stalled")).status === "created");
});

test("through a server, a worker that the chaos route kills is replaced", async (context) => {
  const home = project({
    db: await freshDatabase(context, "sqlite"),
    env: { META_HARNESS_TOKEN: TOKEN, META_HARNESS_CHAOS: "1" },
    files: { "meta-harness.toml": "[worker]\nlease-ttl = 3\n[loop]\nmax-tokens = 1000" },
  });
  const { api, url, child } = await serveIn(home, "--port", "0");
  const { tool } = await mcpIn(project(), { META_HARNESS_API_URL: `${url}/`, META_HARNESS_TOKEN: TOKEN });
  const refused = await tool("start_run", { workload: "harness-search", config: { max_tokens: 1001 } });
  expect(refused.failure).toContain("at most 1000");

  const { branch_id } = await tool("start_run", { workload: "mock-loop", config: { budget: 3, mock_delay: 0.4 } });
  const held = await until(tool, branch_id, ({ status }) => status === "running");
  expect((await api("/debug/workers")).workers).toMatchObject([{ worker_id: held.lease_owner, alive: true }]);
  expect((await api("/debug/kill-worker/nobody", "")).http).toBe(404);
  expect((await api(`/debug/kill-worker/${held.lease_owner}`, "")).http).toBe(200);
  expect((await until(tool, branch_id, completed)).lease_generation).toBe(held.lease_generation + 1);

  child.kill("SIGTERM");
  expect((await child).exitCode).toBe(0);
  expect((await tool("list_runs")).failure).toContain("meta-harness serve");
});

test("an abridged value fits its room, and a page keeps every row's id", () => {
  const values = fc.jsonValue({ maxDepth: 2, stringUnit: "binary" });
  const large = fc.tuple(values, fc.integer({ min: 1, max: 80 })).map(([value, times]) => Array(times).fill(value));
  fc.assert(
    fc.property(fc.array(large, { maxLength: 50, size: "max" }), fc.integer({ min: 40, max: 5_000 }), (data, room) => {
      expect(JSON.stringify(abridge({ ...data }, room)).length).toBeLessThanOrEqual(room);
      const page = abridge({ events: data.map((one, seq) => ({ data: one, seq })), next_after: 7 }, 40_000);
      expect(JSON.stringify(page).length).toBeLessThanOrEqual(40_000);
      expect([page.events.map(({ seq }) => seq), page.next_after]).toEqual([[...data.keys()], 7]);
    }),
    { seed: 1, numRuns: 20 },
  );
});
