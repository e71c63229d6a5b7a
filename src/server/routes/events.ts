import { z } from "@hono/zod-openapi";
import { parsed } from "../../api/remote/input.ts";
import type { Services } from "../../api/remote/services.ts";
import { InputError } from "../../base/errors.ts";
import { toJson, toWire } from "../../store/wire.ts";
import { longBody, SSE_HEADERS } from "../event-stream.ts";
import { PAGE, wholeNumber } from "../paging.ts";
import type { Router } from "../router.ts";
import * as shapes from "../shapes.ts";

const after = wholeNumber.default(0).describe("Only events past this seq");

export function eventRoutes(router: Router, { client, log }: Services): void {
  router.add(
    "get",
    "/runs/{id}/events",
    {
      summary: "A run's events, in order",
      query: {
        after,
        limit: PAGE.limit,
        branch_id: z.string().optional(),
        types: z
          .string()
          .regex(/^\P{Cc}+$/u, "Give event types, with commas between them")
          .optional()
          .describe("Event types, with commas between them"),
      },
      reply: z.object({
        events: z.array(shapes.Event),
        next_after: z.int().nullable().describe("Null on the last page"),
      }),
    },
    async ({ id, query: { after, limit, branch_id, types } }) => {
      const filter = { branchId: branch_id, types: types?.split(",").map((type) => type.trim()) };
      const events = await client.events(id, { ...filter, after, limit: limit + 1 });
      const nextAfter = events.length > limit ? events[limit - 1]?.seq : null;
      return { events: events.slice(0, limit).map(toWire), next_after: nextAfter };
    },
  );

  router.add(
    "get",
    "/runs/{id}/stream",
    {
      summary: "Server-sent events: id is the seq and data is the Event. Last-Event-ID wins over after",
      query: { after },
      reply: shapes.Event,
      mediaType: "text/event-stream",
    },
    async ({ id, query, context }) => {
      const seen = parsed(wholeNumber, context.req.header("last-event-id") || query.after, "Last-Event-ID");
      const { runId, lastSeq } = await client.run(id);
      if (seen > lastSeq) {
        throw new InputError(
          "bad_request",
          `Run ${runId} has only ${lastSeq} events, so ${seen} is the seq of another run. Start again from 0.`,
        );
      }
      async function* frames(signal: AbortSignal): AsyncIterable<string> {
        yield "retry: 1000\n\n";
        for await (const event of client.follow(runId, { after: seen, signal }))
          yield `id: ${event.seq}\ndata: ${toJson(toWire(event))}\n\n`;
      }
      return new Response(longBody(frames, { filler: ":\n\n", log }), { headers: SSE_HEADERS });
    },
  );
}
