import { type OpenAPIHono, z } from "@hono/zod-openapi";
import type { Context } from "hono";
import { only, parsed } from "../api/remote/input.ts";
import { InputError, messageOf } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import { decodeText } from "../base/text.ts";
import { toJson } from "../store/wire.ts";
import { Failure } from "./shapes.ts";

type Parsed<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

interface Route<Query, Body> {
  summary: string;
  query?: Query;
  body?: Body;
  reply: z.ZodType;
  status?: 201;
  mediaType?: string;
  /** Needs no token. */
  open?: boolean;
}

type Handler<Query extends z.ZodRawShape, Body extends z.ZodRawShape> = (request: {
  /** The path's `{id}`. */
  id: string;
  query: Parsed<Query>;
  body: Parsed<Body>;
  context: Context;
}) => Promise<unknown>;

const JSON_TYPE = "application/json";
export const MAX_BODY_BYTES = 32 * 1024 * 1024;
/** As deep as the store takes. */
const MAX_BODY_DEPTH = 500;

/** `toJson`, because a state may hold values that JSON has no form for. */
export const jsonReply = (value: unknown, status = 200): Response =>
  new Response(toJson(value), { status, headers: { "content-type": JSON_TYPE } });

/** The rest of a body that is too large is thrown away as it comes, so that the client gets the reply and can send again. */
async function bytesOf({ headers, body }: Request): Promise<Uint8Array> {
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  const isTooLarge = (): boolean => Math.max(bytes, Number(headers.get("content-length"))) > MAX_BODY_BYTES;
  for await (const piece of body?.values({ preventCancel: true }) ?? []) {
    bytes += piece.length;
    if (isTooLarge()) break;
    pieces.push(piece);
  }
  if (!isTooLarge()) return Buffer.concat(pieces);
  body?.pipeTo(new WritableStream()).catch(() => {});
  throw new InputError("too_large", `A body may have at most ${MAX_BODY_BYTES} bytes.`);
}

const isDeeperThan = (most: number, value: unknown): boolean =>
  typeof value === "object" &&
  value !== null &&
  (most === 0 || Object.values(value).some((part) => isDeeperThan(most - 1, part)));

/** A body is JSON whatever its Content-Type says, so that `curl -d` works and no field is dropped in silence. */
export async function bodyOf(context: Context): Promise<unknown> {
  const bytes = await bytesOf(context.req.raw);
  try {
    const text = decodeText(bytes, "The body");
    const body = text.trim() === "" ? {} : parseJson(text, "The body");
    if (isDeeperThan(MAX_BODY_DEPTH, body)) throw new Error(`A body may be nested at most ${MAX_BODY_DEPTH} deep.`);
    return body;
  } catch (cause) {
    throw new InputError("bad_request", messageOf(cause), { cause });
  }
}

/** One declaration gives a route its checks and its place in the OpenAPI document. */
export class Router {
  constructor(private readonly app: OpenAPIHono) {}

  add<Query extends z.ZodRawShape = Record<never, never>, Body extends z.ZodRawShape = Record<never, never>>(
    method: "get" | "post",
    path: string,
    route: Route<Query, Body>,
    handle: Handler<Query, Body>,
  ): void {
    const { summary, reply, status = 200, mediaType = JSON_TYPE } = route;
    const query = only(route.query ?? ({} as Query));
    const body = route.body && only(route.body);
    this.app.openAPIRegistry.registerPath({
      method,
      path,
      summary,
      security: route.open ? [] : [{ token: [] }],
      request: {
        params: path.includes("{id}") ? z.object({ id: z.string() }) : undefined,
        query,
        body: body && { content: { [JSON_TYPE]: { schema: body } } },
      },
      responses: {
        [status]: { description: summary, content: { [mediaType]: { schema: reply } } },
        default: { description: "The cause, and what to do", content: { [JSON_TYPE]: { schema: Failure } } },
      },
    });
    this.app.on(method, path.replace("{id}", ":id"), async (context) => {
      const result = await handle({
        id: context.req.param("id") ?? "",
        query: parsed(query, context.req.query(), "The query") as Parsed<Query>,
        body: (body && parsed(body, await bodyOf(context), "The body")) as Parsed<Body>,
        context,
      });
      return result instanceof Response ? result : jsonReply(result, status);
    });
  }
}
