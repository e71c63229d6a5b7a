import { z } from "@hono/zod-openapi";
import { InputError } from "../../base/errors.ts";
import type { Reader } from "../../runtime/client-api.ts";
import { readSearch } from "../../search/read.ts";
import type { BranchSummary } from "../../store/records.ts";
import { toWire } from "../../store/wire.ts";
import { jsonObject } from "../input.ts";
import { PAGE, paged, pageOf } from "../paging.ts";
import type { Router } from "../router.ts";
import { queuedReply, type Services } from "../services.ts";
import * as shapes from "../shapes.ts";
import { CAPS } from "../workloads.ts";

const LINE = { ...PAGE, branch_id: z.string().optional().describe("A branch of the run; its main line by default") };

async function requireIn(reader: Reader, run: string, found: { runId: string }, kind: string): Promise<void> {
  if (found.runId === (await reader.run(run)).runId) return;
  throw new InputError(`unknown_${kind}`, `That ${kind} belongs to run ${found.runId}, not to ${JSON.stringify(run)}.`);
}

/** A branch's id also names its run, and then stands for that branch. */
async function lineOf(reader: Reader, run: string, branch: string | undefined): Promise<string> {
  const { runId } = await reader.run(run);
  const found = await reader.status(branch ?? run);
  await requireIn(reader, runId, found, "branch");
  return found.branchId;
}

/** Each branch, then those that were forked from it or spawned by it. Without recursion: forks nest to any depth. */
function depthFirst(branches: readonly BranchSummary[]): (BranchSummary & { depth: number })[] {
  const below = new Map<string | null, BranchSummary[]>();
  for (const branch of branches) {
    const siblings = below.get(branch.parentBranchId) ?? [];
    below.set(branch.parentBranchId, siblings);
    siblings.push(branch);
  }
  const under = (id: string | null, depth: number) => (below.get(id) ?? []).map((one) => ({ ...one, depth })).reverse();
  const [ordered, stack] = [[] as ReturnType<typeof under>, under(null, 0)];
  for (let node = stack.pop(); node; node = stack.pop()) {
    ordered.push(node);
    for (const child of under(node.branchId, node.depth + 1)) stack.push(child);
  }
  return ordered;
}

export function runRoutes(router: Router, services: Services): void {
  const { client, workloads } = services;

  router.add(
    "get",
    "/runs",
    { summary: "Runs, newest first", query: PAGE, reply: pageOf("runs", shapes.Run) },
    ({ query }) => paged("runs", query, (page) => client.runs(page), toWire),
  );

  router.add(
    "post",
    "/runs",
    {
      summary: "Start a registered workload",
      body: {
        workload: z.string().max(200),
        config: z.unknown().optional().describe("See GET /workloads"),
        run_name: z.string().optional(),
      },
      reply: shapes.Branch,
      status: 201,
    },
    async ({ body }) => queuedReply(services, await workloads.start(body.workload, body.config, body.run_name)),
  );

  router.add("get", "/runs/{id}", { summary: "A run", reply: shapes.Run }, async ({ id }) =>
    toWire(await client.run(id)),
  );

  router.add(
    "post",
    "/runs/{id}/resume",
    {
      summary: "Go on after a crash, a failure or a pause",
      body: { ...CAPS, budget: z.int().optional().describe("Runs an ended search on to this many iterations") },
      reply: shapes.Branch,
    },
    async ({ id, body: { budget, ...caps } }) => {
      const branch = await client.status(await lineOf(client, id, undefined));
      const mods = budget === undefined ? {} : { budget };
      workloads.checkMods(branch, mods);
      workloads.checkCaps(caps);
      const request = { mods, maxCostUsd: caps.max_cost, maxTokens: caps.max_tokens };
      return queuedReply(services, await client.resume(branch.branchId, request));
    },
  );

  router.add(
    "post",
    "/runs/{id}/fork",
    {
      summary: "Start a new branch from a checkpoint",
      body: {
        checkpoint_id: z.string().describe("An id, or BRANCH@STEP"),
        mods: jsonObject.default({}).describe("New values for state keys that the server allows"),
        name: z.string().optional(),
      },
      reply: shapes.Branch,
      status: 201,
    },
    async ({ id, body: { checkpoint_id, mods, name } }) => {
      const checkpoint = await client.checkpoint(checkpoint_id);
      await requireIn(client, id, checkpoint, "checkpoint");
      workloads.checkMods(await client.status(checkpoint.branchId), mods);
      const [fork] = await client.fork(checkpoint.checkpointId, { mods, name });
      return fork && queuedReply(services, fork);
    },
  );

  router.add(
    "get",
    "/runs/{id}/checkpoints",
    {
      summary: "A branch's checkpoints, oldest first, inherited ones included",
      query: LINE,
      reply: pageOf("checkpoints", shapes.Checkpoint),
    },
    async ({ id, query }) => {
      const branch = await lineOf(client, id, query.branch_id);
      return paged("checkpoints", query, (page) => client.checkpoints(branch, page), toWire);
    },
  );

  router.add(
    "get",
    "/runs/{id}/branches",
    { summary: "A run's branches, oldest first", query: PAGE, reply: pageOf("branches", shapes.Branch) },
    ({ id, query }) => paged("branches", query, (page) => client.branches(id, page), toWire),
  );

  router.add(
    "get",
    "/runs/{id}/tree",
    { summary: "A run's branches, depth first", query: PAGE, reply: pageOf("branches", shapes.TreeNode) },
    async ({ id, query }) => paged("branches", query, depthFirst(await client.branchSummaries(id)), toWire),
  );

  router.add(
    "get",
    "/runs/{id}/candidates",
    {
      summary: "A search's candidates, in order",
      query: LINE,
      reply: pageOf("candidates", shapes.Candidate).extend({
        frontier: jsonObject.describe("What was observed on the search tasks"),
        promoted: z.string().nullable().describe("The last candidate that passed the gate"),
        fixture: z.boolean().describe("Some score came from a fixture, so none is a measurement"),
      }),
    },
    async ({ id, query }) => {
      const search = await readSearch(client, await lineOf(client, id, query.branch_id));
      if (!search) throw new InputError("not_a_search", "That branch is not a search, so it has no candidates.");
      const { candidates, frontier, promoted, fixture } = search;
      return { ...(await paged("candidates", query, candidates)), frontier, promoted, fixture };
    },
  );
}
