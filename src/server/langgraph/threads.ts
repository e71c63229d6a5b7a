import type { Context, Hono } from "hono";
import { z } from "zod";
import { jsonObject } from "../../api/remote/input.ts";
import type { Runs } from "../../api/served/runs.ts";
import type { Threads } from "../../api/served/threads.ts";
import type { ThreadRow } from "../../store/operations/threads.ts";
import {
  Checkpoint,
  Command,
  fields,
  flag,
  idIn,
  ifExists,
  metadata,
  noContent,
  notServed,
  page,
  pageReply,
  readBody,
  readQuery,
  reply,
  select,
  sortOrder,
  uuid,
} from "./requests.ts";

// A null `values` is not an absent one: as `__end__`, it clears the tasks.
const update = { values: z.unknown().optional(), command: Command.nullish(), as_node: z.string().nullish() };

const Create = fields({
  thread_id: uuid.optional(),
  metadata,
  if_exists: ifExists,
  supersteps: z.array(z.object({ updates: z.array(z.object(update)).min(1) })).optional(),
});

const Search = fields({
  metadata,
  values: jsonObject.optional(),
  ids: z.array(uuid).optional(),
  status: z.enum(["idle", "busy", "interrupted", "error"]).optional(),
  sort_by: z.enum(["thread_id", "status", "created_at", "updated_at"]).optional(),
  sort_order: sortOrder,
  select,
  ...page(),
});

const Update = z.object({ ...update, checkpoint_id: z.string().nullish(), checkpoint: Checkpoint.nullish() });

const Before = z.union([
  z.string(),
  z
    .object({ configurable: z.object({ checkpoint_id: z.string() }) })
    .transform((config) => config.configurable.checkpoint_id),
  z.object({ checkpoint_id: z.string() }).transform((checkpoint) => checkpoint.checkpoint_id),
]);

const History = fields({ limit: page().limit, before: Before.optional(), metadata, checkpoint: Checkpoint.optional() });
const Subgraphs = fields({ subgraphs: flag, checkpoint: Checkpoint.optional() });
const Prune = fields({ thread_ids: z.array(uuid), strategy: z.string().default("delete") });

export function threadRoutes(routes: Hono, threads: Threads, runs: Runs): void {
  const threadIn = (c: Context): Promise<ThreadRow> => threads.open(c.var.caller, idIn(c, "thread_id"));

  routes.post("/threads", async (c) => {
    const { supersteps = [], ...request } = await readBody(c, Create);
    const thread = await threads.create(c.var.caller, request);
    if (supersteps.length === 0) return reply(await threads.present(thread));
    await runs.updateState(c.var.caller, thread.id, supersteps);
    return reply(await threads.present(await threads.open(c.var.caller, thread.id)));
  });

  routes.post("/threads/search", async (c) => {
    const search = await readBody(c, Search);
    const rows = await threads.search(c.var.caller, search, search.limit + 1, search.offset);
    const shown: unknown[] = [];
    for (const row of rows) shown.push(shown.length < search.limit && (await threads.present(row, search.select)));
    return pageReply(shown, search);
  });

  routes.post("/threads/count", async (c) => reply(await threads.count(c.var.caller, await readBody(c, Search))));

  routes.post("/threads/prune", async (c) => {
    const { thread_ids: ids, strategy } = await readBody(c, Prune);
    if (strategy !== "delete") throw notServed(`the prune strategy ${strategy}`);
    const doomed = ids.length > 0 ? await threads.all(c.var.caller, { ids }) : [];
    for (const { id } of doomed) await threads.delete(c.var.caller, id);
    return reply({ pruned_count: doomed.length });
  });

  routes.get("/threads/:thread_id", async (c) => reply(await threads.present(await threadIn(c))));

  routes.patch("/threads/:thread_id", async (c) => {
    const changes = await readBody(c, fields({ metadata }));
    const thread = await threads.update(c.var.caller, idIn(c, "thread_id"), changes.metadata);
    return c.req.header("prefer") === "return=minimal" ? noContent() : reply(await threads.present(thread));
  });

  routes.delete("/threads/:thread_id", async (c) => {
    await threads.delete(c.var.caller, idIn(c, "thread_id"));
    return noContent();
  });

  routes.post("/threads/:thread_id/copy", async (c) =>
    reply(await threads.present(await threads.copy(c.var.caller, idIn(c, "thread_id")))),
  );

  routes.get("/threads/:thread_id/state/:checkpoint_id?", async (c) => {
    const checkpoint_id = c.req.param("checkpoint_id");
    const checkpoint = checkpoint_id === undefined ? {} : { checkpoint_id };
    return reply(await threads.state(await threadIn(c), checkpoint, readQuery(c, Subgraphs).subgraphs));
  });

  routes.post("/threads/:thread_id/state/checkpoint", async (c) => {
    const { checkpoint, subgraphs } = await readBody(c, Subgraphs);
    return reply(await threads.state(await threadIn(c), checkpoint, subgraphs));
  });

  routes.post("/threads/:thread_id/state", async (c) => {
    const { checkpoint_id, checkpoint, ...change } = await readBody(c, Update);
    const at = { ...(checkpoint_id && { checkpoint_id }), ...checkpoint };
    return reply(await runs.updateState(c.var.caller, idIn(c, "thread_id"), [{ updates: [change] }], at));
  });

  routes.on(["GET", "POST"], "/threads/:thread_id/history", async (c) => {
    const query = c.req.method === "POST" ? await readBody(c, History) : readQuery(c, History);
    return reply(await threads.history(await threadIn(c), query));
  });
}
