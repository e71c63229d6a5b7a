// Reads the Agent Server's requests. As there, a field that is null counts as absent, and an unknown one is passed over,
// since newer SDKs send more. A field that would change what happens, and that we do not serve, is refused by name.
import type { Context } from "hono";
import { z } from "zod";
import { jsonObject, parsed } from "../../api/remote/input.ts";
import { InputError } from "../../base/errors.ts";
import { apiJson } from "../../runtime/served/wire.ts";
import { bodyOf } from "../router.ts";

const UNSERVED_FIELDS = ["webhook", "after_seconds", "feedback_keys", "langsmith_tracer", "ttl", "extract"];

export const notServed = (what: string): InputError =>
  new InputError("not_served", `This server does not serve ${what}. See "What is left out" in docs/langgraph.md.`);

const withoutNulls = (value: unknown): unknown =>
  typeof value === "object" && value !== null && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null))
    : value;

export const fields = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> =>
  z.preprocess(withoutNulls, z.object(shape));

export function readFields<Output>(schema: z.ZodType<Output>, given: unknown): Output {
  const isSet = (key: string): boolean => {
    const value = (given as Record<string, unknown> | null)?.[key];
    return Array.isArray(value) ? value.length > 0 : Boolean(value);
  };
  const unserved = UNSERVED_FIELDS.find(isSet);
  if (unserved) throw notServed(`the field ${unserved}`);
  return parsed(schema, given, "The body");
}

export const readBody = async <Output>(context: Context, schema: z.ZodType<Output>): Promise<Output> =>
  readFields(schema, await bodyOf(context));

export const readQuery = <Output>(context: Context, schema: z.ZodType<Output>): Output =>
  parsed(schema, context.req.query(), "The query");

/** A list in a query is the parameter repeated, or one JSON list. */
export const listIn = (context: Context, name: string): string[] =>
  (context.req.queries(name) ?? []).flatMap((text) => text.match(/[^[\]",\s]+/g) ?? []);

export const uuid = z.guid("Give a UUID").toLowerCase();
export const idIn = (context: Context, name: string): string => parsed(uuid, context.req.param(name), name);

export const flag = z.union([z.boolean(), z.stringbool()]).default(false);

export const page = (limit = 10): { limit: z.ZodType<number>; offset: z.ZodType<number> } => ({
  limit: z.coerce.number().int().min(0).max(1_000).default(limit),
  offset: z.coerce.number().int().min(0).default(0),
});

export const metadata = jsonObject.optional();
export const sortOrder = z.enum(["asc", "desc"]).optional();
export const select = z.array(z.string()).optional();
export const ifExists = z.enum(["raise", "do_nothing"]).optional();

export const Config = z.preprocess(
  withoutNulls,
  z.looseObject({
    configurable: jsonObject.optional(),
    tags: z.array(z.string()).optional(),
    recursion_limit: z.int().min(1).optional(),
    max_concurrency: z.int().min(1).optional(),
  }),
);

export const Checkpoint = fields({ checkpoint_id: z.string().optional(), checkpoint_ns: z.string().optional() });

const Target = z.union([z.string(), z.object({ node: z.string(), input: z.unknown().optional() })]);

export const Command = fields({
  resume: z.unknown().optional(),
  update: z.union([jsonObject, z.array(z.tuple([z.string(), z.unknown()]))]).optional(),
  goto: z.union([Target, z.array(Target)]).optional(),
});

export const reply = (value: unknown, headers: Record<string, string> = {}): Response =>
  new Response(apiJson(value), { headers: { "content-type": "application/json", ...headers } });

export const noContent = (status = 204): Response => new Response(null, { status });

/** `rows` holds one more than the limit if a page follows. */
export const pageReply = (rows: readonly unknown[], { limit, offset }: { limit: number; offset: number }): Response =>
  reply(rows.slice(0, limit), {
    "x-pagination-total": String(offset + rows.length),
    ...(rows.length > limit && { "x-pagination-next": String(offset + limit) }),
  });

export const selected = (row: object, keys: readonly string[] | undefined): object =>
  keys?.length ? Object.fromEntries(Object.entries(row).filter(([key]) => keys.includes(key))) : row;
