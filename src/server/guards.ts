import { createHash, timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { failure } from "./failures.ts";

const MAX_BODY_BYTES = 1024 * 1024;

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"];
const OPEN_PATHS = ["/health", "/openapi.json"];

export interface Access {
  token: string;
  /** The address that the server listens on. */
  host: string;
  allowHost: readonly string[];
}

export const isLoopback = (host: string): boolean => LOOPBACK_NAMES.includes(host) || /^127\.[\d.]+$/.test(host);

const urlOf = (text: string): URL | undefined => (URL.canParse(text) ? new URL(text) : undefined);

/** A web page can point a name of its own at this machine, or send a request across origins. Neither gets in. */
function sameSite({ host, allowHost }: Access): MiddlewareHandler {
  const names = new Set([...LOOPBACK_NAMES, host, ...allowHost].map((name) => name.toLowerCase()));
  return async ({ req }, next) => {
    const target = urlOf(`http://${req.header("host") ?? ""}`);
    const name = target?.hostname.replace(/^\[|\]$/g, "") ?? "";
    if (!names.has(name) && (isLoopback(host) || !isIP(name)))
      return failure(403, "bad_host", "The Host header does not name this server. Add a name with --allow-host.");
    const origin = req.header("origin");
    if (origin !== undefined && urlOf(origin)?.host !== target?.host)
      return failure(403, "bad_origin", "Pages of another origin cannot call this server.");
    return next();
  };
}

/** Digests have one length, so the comparison's time says nothing of the token. */
const digestOf = (text: string): Buffer => createHash("sha256").update(text).digest();

function bearer(token: string): MiddlewareHandler {
  const expected = digestOf(token);
  return async ({ req }, next) => {
    const given = /^bearer +(.+)$/i.exec(req.header("authorization") ?? "")?.[1] ?? "";
    if (OPEN_PATHS.includes(req.path) || timingSafeEqual(digestOf(given), expected)) return next();
    const refusal = failure(
      401,
      "bad_token",
      "Send the header Authorization: Bearer TOKEN, with the server's META_HARNESS_TOKEN or the token that it printed.",
    );
    refusal.headers.set("www-authenticate", "Bearer");
    return refusal;
  };
}

export const guardsFor = (access: Access): MiddlewareHandler[] => [
  sameSite(access),
  bearer(access.token),
  bodyLimit({
    maxSize: MAX_BODY_BYTES,
    onError: () => failure(413, "too_large", `A body may have at most ${MAX_BODY_BYTES} bytes.`),
  }),
];
