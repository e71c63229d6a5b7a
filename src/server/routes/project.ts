import { z } from "@hono/zod-openapi";
import type { Services } from "../../api/remote/services.ts";
import { countLiveWorkers } from "../../api/remote/shared-worker.ts";
import { listMemories, searchMemories } from "../../search/memory.ts";
import { PAGE, paged, pageOf } from "../paging.ts";
import type { Router } from "../router.ts";
import * as shapes from "../shapes.ts";

export function projectRoutes(router: Router, { client, workloads }: Services): void {
  router.add(
    "get",
    "/health",
    {
      summary: "Whether the database answers, and how many workers are alive",
      reply: z.object({ status: z.literal("ok"), workers: z.int() }),
      open: true,
    },
    async () => ({ status: "ok", workers: await countLiveWorkers(client) }),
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
