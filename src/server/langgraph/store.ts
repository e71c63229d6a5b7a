import type { Hono } from "hono";
import { z } from "zod";
import { jsonObject } from "../../api/remote/input.ts";
import type { Items } from "../../api/served/items.ts";
import type { ServedApp } from "../../api/served/served-app.ts";
import { fields, noContent, notServed, page, readBody, readQuery, reply } from "./requests.ts";

const labels = z.array(z.string());
const key = z.string();

const Get = fields({ namespace: z.string().transform((text) => (text === "" ? [] : text.split("."))), key });
const Put = fields({
  namespace: labels.min(1),
  key,
  value: jsonObject,
  index: z.union([z.literal(false), labels]).optional(),
});
const Search = fields({
  namespace_prefix: labels,
  filter: jsonObject.optional(),
  query: z.string().optional(),
  ...page(),
});
const Namespaces = fields({
  prefix: labels.optional(),
  suffix: labels.optional(),
  max_depth: z.int().min(1).optional(),
  ...page(100),
});

export function storeRoutes(routes: Hono, app: ServedApp, items: Items): void {
  routes.get("/store/items", async (c) => reply(await items.get(c.var.caller, readQuery(c, Get))));

  routes.put("/store/items", async (c) => {
    const { index, ...item } = await readBody(c, Put);
    // The item would be ranked, and sent to the embedding model, by the very fields that the caller has ruled out.
    if (index !== undefined && app.index) throw notServed("an item's own index");
    await items.put(c.var.caller, item);
    return noContent();
  });

  routes.delete("/store/items", async (c) => {
    await items.delete(c.var.caller, await readBody(c, fields({ namespace: labels, key })));
    return noContent();
  });

  routes.post("/store/items/search", async (c) => {
    const { namespace_prefix: namespace, ...search } = await readBody(c, Search);
    return reply({ items: await items.search(c.var.caller, { namespace, ...search }) });
  });

  routes.post("/store/namespaces", async (c) => {
    const { prefix: namespace, ...query } = await readBody(c, Namespaces);
    return reply({ namespaces: await items.namespaces(c.var.caller, { namespace, ...query }) });
  });
}
