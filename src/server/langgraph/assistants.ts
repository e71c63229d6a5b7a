import type { Context, Hono } from "hono";
import { z } from "zod";
import type { Assistants } from "../../api/served/assistants.ts";
import { schemasOf } from "../../api/served/schemas.ts";
import { compiledGraph, type ServedApp } from "../../api/served/served-app.ts";
import type { Threads } from "../../api/served/threads.ts";
import type { Graph } from "../../runtime/graph/topology.ts";
import {
  Config,
  fields,
  flag,
  ifExists,
  metadata,
  page,
  pageReply,
  readBody,
  readQuery,
  reply,
  select,
  selected,
  sortOrder,
  uuid,
} from "./requests.ts";

const changeable = {
  graph_id: z.string().optional(),
  config: Config.optional(),
  context: z.unknown().optional(),
  metadata,
  name: z.string().optional(),
  description: z.string().optional(),
};

const Search = fields({
  graph_id: z.string().optional(),
  name: z.string().optional(),
  metadata,
  sort_by: z.enum(["assistant_id", "graph_id", "name", "created_at", "updated_at"]).optional(),
  sort_order: sortOrder,
  select,
  ...page(),
});
const Create = fields({ ...changeable, graph_id: z.string(), assistant_id: uuid.optional(), if_exists: ifExists });
const Drawing = fields({ xray: z.union([z.string().regex(/^\d+$/).transform(Number), flag]).optional() });

export function assistantRoutes(routes: Hono, app: ServedApp, assistants: Assistants, threads: Threads): void {
  async function graphIn(c: Context): Promise<{ graph_id: string; graph: Graph }> {
    const { graph_id, config } = await assistants.get(c.var.caller, c.req.param("id") as string);
    return { graph_id, graph: await compiledGraph(app, graph_id, { configurable: config.configurable ?? {} }) };
  }

  routes.post("/assistants", async (c) => reply(await assistants.create(c.var.caller, await readBody(c, Create))));

  routes.post("/assistants/search", async (c) => {
    const query = await readBody(c, Search);
    const found = (await assistants.search(c.var.caller, query)).slice(query.offset, query.offset + query.limit + 1);
    return pageReply(
      found.map((one) => selected(one, query.select)),
      query,
    );
  });

  routes.post("/assistants/count", async (c) =>
    reply((await assistants.search(c.var.caller, await readBody(c, Search))).length),
  );

  routes.get("/assistants/:id", async (c) => reply(await assistants.get(c.var.caller, c.req.param("id"))));

  routes.patch("/assistants/:id", async (c) =>
    reply(await assistants.update(c.var.caller, c.req.param("id"), await readBody(c, fields(changeable)))),
  );

  routes.delete("/assistants/:id", async (c) => {
    const { delete_threads } = readQuery(c, fields({ delete_threads: flag }));
    const assistant_id = await assistants.delete(c.var.caller, c.req.param("id"));
    const doomed = delete_threads ? await threads.all(c.var.caller, { metadata: { assistant_id } }) : [];
    for (const { id } of doomed) await threads.delete(c.var.caller, id);
    return reply([assistant_id]);
  });

  routes.post("/assistants/:id/versions", async (c) => {
    const query = await readBody(c, fields({ metadata, ...page() }));
    const versions = await assistants.versions(c.var.caller, c.req.param("id"), query.metadata);
    return reply(versions.slice(query.offset, query.offset + query.limit));
  });

  routes.post("/assistants/:id/latest", async (c) => {
    const { version } = await readBody(c, fields({ version: z.int() }));
    return reply(await assistants.setLatest(c.var.caller, c.req.param("id"), version));
  });

  routes.get("/assistants/:id/graph", async (c) => {
    const { graph } = await graphIn(c);
    return reply((await graph.getGraphAsync(readQuery(c, Drawing))).toJSON());
  });

  routes.get("/assistants/:id/schemas", async (c) => {
    const { graph_id, graph } = await graphIn(c);
    const { input, output, state, config } = schemasOf(graph);
    const schemas = { input_schema: input, output_schema: output, state_schema: state, config_schema: config };
    return reply({ graph_id, ...schemas, context_schema: config });
  });

  routes.get("/assistants/:id/subgraphs/:namespace?", async (c) => {
    const { graph } = await graphIn(c);
    const found = graph.getSubgraphs(c.req.param("namespace"), readQuery(c, fields({ recurse: flag })).recurse);
    return reply(Object.fromEntries([...found].map(([name, subgraph]) => [name, schemasOf(subgraph as Graph)])));
  });
}
