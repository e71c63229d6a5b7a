import { killWorker } from "../../api/chaos.ts";
import type { Services } from "../../api/remote/services.ts";
import { isAlive } from "../../api/remote/shared-worker.ts";
import { toWire } from "../../store/wire.ts";
import { PAGE, paged, pageOf } from "../paging.ts";
import type { Router } from "../router.ts";
import * as shapes from "../shapes.ts";

export function chaosRoutes(router: Router, { client }: Services): void {
  router.add(
    "get",
    "/debug/workers",
    { summary: "Workers", query: PAGE, reply: pageOf("workers", shapes.Worker) },
    async ({ query }) =>
      paged("workers", query, await client.workers(), (worker) => toWire({ ...worker, alive: isAlive(worker) })),
  );

  router.add(
    "post",
    "/debug/kill-worker/{id}",
    { summary: "Send SIGKILL to a worker on the server's host", reply: shapes.Worker },
    async ({ id }) => toWire({ ...(await killWorker(client, id)), alive: false }),
  );
}
