import { jsonObject } from "../../api/remote/input.ts";
import { ANSWER, answerBranch, withNotice } from "../../api/remote/runs.ts";
import type { Services } from "../../api/remote/services.ts";
import { toWire } from "../../store/wire.ts";
import type { Router } from "../router.ts";
import * as shapes from "../shapes.ts";

export function branchRoutes(router: Router, services: Services): void {
  const { client } = services;

  router.add("get", "/branches/{id}", { summary: "A branch", reply: shapes.Branch }, async ({ id }) =>
    toWire(await withNotice(services, await client.status(id))),
  );

  router.add(
    "post",
    "/branches/{id}/cancel",
    { summary: "Stop a branch and its children for good", reply: shapes.Branch },
    async ({ id }) => toWire(await withNotice(services, await client.cancel(id))),
  );

  router.add(
    "post",
    "/branches/{id}/answer",
    { summary: "Answer a waiting branch", body: ANSWER, reply: shapes.Branch },
    async ({ id, body }) => toWire(await answerBranch(services, id, body)),
  );

  router.add(
    "get",
    "/checkpoints/{id}",
    { summary: "A checkpoint with its state", reply: shapes.Checkpoint.extend({ state: jsonObject }) },
    async ({ id }) => toWire(await client.show(id)),
  );
}
