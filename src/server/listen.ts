import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Services } from "../api/remote/services.ts";
import { InputError, messageOf } from "../base/errors.ts";
import { createApi } from "./api.ts";
import { type Access, guardsFor } from "./guards.ts";

const MAX_CONNECTIONS = 10_000;

export interface Listening {
  url: string;
  close(): Promise<void>;
}

export async function listen(
  services: Services,
  { port, chaos, ...access }: Access & { port: number; chaos: boolean },
): Promise<Listening> {
  const { app, log } = services;
  const stopper = new AbortController();
  // It loads LangGraph, which a project without an app need not wait for.
  const langGraph = app && (await import("./langgraph/routes.ts")).langGraphRoutes(app, stopper.signal, log);
  const api = createApi(services, { guards: guardsFor(access, app?.auth), chaos, langGraph });
  // Hono's clean-up would drop a connection whose body was not read, under the client's next request. Node reads it away.
  const server = createServer(
    getRequestListener(api.fetch, { overrideGlobalObjects: false, autoCleanupIncoming: false }),
  );
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, access.host), "listening").catch((cause: unknown) => {
    stopper.abort();
    throw new InputError("cannot_listen", `${messageOf(cause)}. Give another --port or --host.`, { cause });
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${isIPv6(bound.address) ? `[${bound.address}]` : bound.address}:${bound.port}`,
    async close() {
      stopper.abort();
      const closed = once(server.close(), "close");
      // A stream never ends by itself; its reader comes back with Last-Event-ID.
      server.closeAllConnections();
      await closed;
    },
  };
}
