import { InputError, MetaHarnessError, messageOf } from "../../base/errors.ts";

/** Makes one request of the API, in this process or over the network. */
export type Backend = (path: string, init: RequestInit) => Response | Promise<Response>;

/** Starting a search runs its tasks' setups, which can be slow. */
const TIMEOUT_MS = 280_000;

export function remoteBackend(address: string, token: string | undefined): Backend {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new InputError("bad_url", "META_HARNESS_API_URL must be the URL that serve printed: http://HOST:PORT.");
  const base = url.origin + url.pathname.replace(/\/+$/, "");
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  return (path, init) =>
    fetch(base + path, { ...init, headers, redirect: "error", signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
      (error: Error) => {
        throw new MetaHarnessError(
          "server_unreachable",
          `The server at ${base} did not answer (${messageOf(error.cause ?? error)}). ` +
            "Start it with `meta-harness serve`, or unset META_HARNESS_API_URL to use the database.",
        );
      },
    );
}

export type Reply = Record<string, unknown>;

/** Throws the API's error, with its code. */
export async function call(backend: Backend, path: string, body?: object): Promise<Reply> {
  const response = await backend(path, body ? { method: "POST", body: JSON.stringify(body) } : {});
  const reply = (await response.json().catch(() => null)) as Reply | null;
  if (response.ok && reply) return reply;
  const {
    code = "bad_reply",
    message = `The reply (HTTP ${response.status}) is not from meta-harness. Check META_HARNESS_API_URL.`,
  } = (reply?.error ?? {}) as { code?: string; message?: string };
  throw new MetaHarnessError(code, message);
}
