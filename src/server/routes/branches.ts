import { z } from "@hono/zod-openapi";
import { toWire } from "../../store/wire.ts";
import { jsonObject } from "../input.ts";
import type { Router } from "../router.ts";
import { branchReply, queuedReply, type Services } from "../services.ts";
import * as shapes from "../shapes.ts";

export function branchRoutes(router: Router, services: Services): void {
  const { client } = services;

  router.add("get", "/branches/{id}", { summary: "A branch", reply: shapes.Branch }, async ({ id }) =>
    branchReply(services, await client.status(id)),
  );

  router.add(
    "post",
    "/branches/{id}/cancel",
    { summary: "Stop a branch and its children for good", reply: shapes.Branch },
    async ({ id }) => branchReply(services, await client.cancel(id)),
  );

  router.add(
    "post",
    "/branches/{id}/answer",
    {
      summary: "Answer a waiting branch",
      body: {
        value: z.unknown().refine((value) => value !== undefined, "Give the answer, as any JSON value"),
        id: z.string().max(1_000).optional().describe("The question, if several are open"),
      },
      reply: shapes.Branch,
    },
    async ({ id, body }) => queuedReply(services, await client.answer(id, body.value, { id: body.id })),
  );

  router.add(
    "get",
    "/checkpoints/{id}",
    { summary: "A checkpoint with its state", reply: shapes.Checkpoint.extend({ state: jsonObject }) },
    async ({ id }) => toWire(await client.show(id)),
  );
}
