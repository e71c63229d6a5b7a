import { z } from "@hono/zod-openapi";
import { listMemories, searchMemories } from "../../search/memory.ts";
import { systemClock } from "../../store/clock.ts";
import { listWorkers } from "../../store/operations/workers.ts";
import { Store } from "../../store/store.ts";
import { PAGE, paged, pageOf } from "../paging.ts";
import type { Router } from "../router.ts";
import type { Services } from "../services.ts";
import * as shapes from "../shapes.ts";
import { isAlive } from "../shared-worker.ts";

export function projectRoutes(router: Router, { client, workloads }: Services): void {
  // Other requests wait for the database to come back; a health check must say that it is away.
  const impatient = new Store(client.store.database, systemClock, { forMs: 1_000 });
  router.add(
    "get",
    "/health",
    {
      summary: "Whether the database answers, and how many workers are alive",
      reply: z.object({ status: z.literal("ok"), workers: z.int() }),
      open: true,
    },
    async () => ({ status: "ok", workers: (await impatient.read(listWorkers)).filter(isAlive).length }),
  );

  router.add(
    "get",
    "/workloads",
    { summary: "What this server can start", reply: z.object({ workloads: z.array(shapes.Workload) }) },
    async () => ({
      workloads: workloads.all.map(({ name, description, config, mods }) => {
        const { $schema: _, ...schema } = z.toJSONSchema(config);
        return { name, description, config_schema: schema, mods };
      }),
    }),
  );

  router.add(
    "get",
    "/memory",
    {
      summary: "What earlier searches learned: newest first, or the best matches first",
      query: { ...PAGE, query: z.string().max(1_000).optional().describe("Words to look for") },
      reply: pageOf("memories", shapes.Memory),
    },
    async ({ query: { query, ...page } }) => {
      const memories = await listMemories(client);
      return paged("memories", page, query ? searchMemories(memories, query) : memories);
    },
  );
}
