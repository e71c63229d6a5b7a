// What a request must pass before any route sees it: its Host, its Origin, and who it is from.
import { createHash, timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import type { MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import { type AuthHandlers, Caller } from "../api/served/caller.ts";
import { InputError } from "../base/errors.ts";
import { failure } from "./failures.ts";

export const LANGGRAPH_PATH = "/langgraph";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"];
const OPEN_PATHS = ["/health", "/openapi.json", `${LANGGRAPH_PATH}/ok`];

export interface Access {
  token: string;
  /** The address that the server listens on. */
  host: string;
  allowHost: readonly string[];
  /** As `originOf` gives them. */
  allowOrigin: readonly string[];
}

declare module "hono" {
  interface ContextVariableMap {
    caller: Caller;
  }
}

export const isLoopback = (host: string): boolean => LOOPBACK_NAMES.includes(host) || /^127\.[\d.]+$/.test(host);

const urlOf = (text: string): URL | undefined => (URL.canParse(text) ? new URL(text) : undefined);

/** An `--allow-origin` as browsers send it. */
export function originOf(text: string): string {
  const url = urlOf(text);
  if (url && /^https?:$/.test(url.protocol) && !text.includes("*") && url.href === `${url.origin}/`) return url.origin;
  throw new InputError(
    "bad_usage",
    `--allow-origin takes one origin, such as http://localhost:5173, with no path or wildcard. It got ${JSON.stringify(text)}.`,
  );
}

/** A web page can point a name of its own at this machine, or send a request across origins. Neither gets in. */
function sameSite({ host, allowHost, allowOrigin }: Access): MiddlewareHandler {
  const names = new Set([...LOOPBACK_NAMES, host, ...allowHost].map((name) => name.toLowerCase()));
  const acrossOrigins = cors({
    origin: [...allowOrigin],
    credentials: true,
    exposeHeaders: ["content-location", "location", "x-pagination-next", "x-pagination-total"],
    maxAge: 600,
  });
  return async (context, next) => {
    const target = urlOf(`http://${context.req.header("host") ?? ""}`);
    const name = target?.hostname.replace(/^\[|\]$/g, "") ?? "";
    if (!names.has(name) && (isLoopback(host) || !isIP(name)))
      return failure(403, "bad_host", "The Host header does not name this server. Add a name with --allow-host.");
    const origin = context.req.header("origin");
    if (origin === undefined || urlOf(origin)?.host === target?.host) return next();
    if (allowOrigin.includes(origin)) return acrossOrigins(context, next);
    return failure(403, "bad_origin", "Pages of another origin cannot call this server. Add one with --allow-origin.");
  };
}

/** Digests have one length, so the comparison's time says nothing of the token. */
const digestOf = (text: string): Buffer => createHash("sha256").update(text).digest();

/** The token opens every route. The project's own users get in under `/langgraph` alone, where its handlers rule. */
function identify(token: string, auth: AuthHandlers | undefined): MiddlewareHandler {
  const expected = digestOf(token);
  return async (context, next) => {
    const { req } = context;
    if (OPEN_PATHS.includes(req.path)) return next();
    const bearer = /^bearer +(.+)$/i.exec(req.header("authorization") ?? "")?.[1];
    if ([bearer, req.header("x-api-key")].some((given = "") => timingSafeEqual(digestOf(given), expected))) {
      context.set("caller", new Caller());
      return next();
    }
    if (auth && req.path.startsWith(`${LANGGRAPH_PATH}/`)) {
      context.set(
        "caller",
        await Caller.of(auth, new Request(req.url, { method: req.method, headers: req.raw.headers })),
      );
      return next();
    }
    const refusal = failure(
      401,
      "bad_token",
      "Send the server's META_HARNESS_TOKEN, or the token that it printed, as Authorization: Bearer TOKEN or as x-api-key.",
    );
    refusal.headers.set("www-authenticate", "Bearer");
    return refusal;
  };
}

export const guardsFor = (access: Access, auth: AuthHandlers | undefined): MiddlewareHandler[] => [
  sameSite(access),
  identify(access.token, auth),
];
