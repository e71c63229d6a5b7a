import { z } from "@hono/zod-openapi";
import { jsonObject } from "../../api/remote/input.ts";
import { depthFirst, FORK, forkRun, lineOf, RESUME, resumeRun, START, startRun } from "../../api/remote/runs.ts";
import type { Services } from "../../api/remote/services.ts";
import { InputError } from "../../base/errors.ts";
import { readSearch } from "../../search/read.ts";
import { toWire } from "../../store/wire.ts";
import { PAGE, paged, pageOf } from "../paging.ts";
import type { Router } from "../router.ts";
import * as shapes from "../shapes.ts";

const LINE = { ...PAGE, branch_id: z.string().optional().describe("A branch of the run; its main line by default") };

export function runRoutes(router: Router, services: Services): void {
  const { client } = services;

  router.add(
    "get",
    "/runs",
    { summary: "Runs, newest first", query: PAGE, reply: pageOf("runs", shapes.Run) },
    ({ query }) => paged("runs", query, (page) => client.runs(page), toWire),
  );

  router.add(
    "post",
    "/runs",
    { summary: "Start a registered workload", body: START, reply: shapes.Branch, status: 201 },
    async ({ body }) => toWire(await startRun(services, body)),
  );

  router.add("get", "/runs/{id}", { summary: "A run", reply: shapes.Run }, async ({ id }) =>
    toWire(await client.run(id)),
  );

  router.add(
    "post",
    "/runs/{id}/resume",
    { summary: "Go on after a crash, a failure or a pause", body: RESUME, reply: shapes.Branch },
    async ({ id, body }) => toWire(await resumeRun(services, id, body)),
  );

  router.add(
    "post",
    "/runs/{id}/fork",
    { summary: "Start a new branch from a checkpoint", body: FORK, reply: shapes.Branch, status: 201 },
    async ({ id, body }) => toWire(await forkRun(services, id, body)),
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
