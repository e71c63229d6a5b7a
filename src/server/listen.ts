import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { InputError, messageOf } from "../base/errors.ts";
import { createApi } from "./api.ts";
import { type Access, guardsFor } from "./guards.ts";
import type { Services } from "./services.ts";

const MAX_CONNECTIONS = 1_000;

export interface Listening {
  url: string;
  close(): Promise<void>;
}

export async function listen(
  services: Services,
  { port, chaos, ...access }: Access & { port: number; chaos: boolean },
): Promise<Listening> {
  const api = createApi(services, { guards: guardsFor(access), chaos });
  const server = createServer(getRequestListener(api.fetch, { overrideGlobalObjects: false }));
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, access.host), "listening").catch((cause: unknown) => {
    throw new InputError("cannot_listen", `${messageOf(cause)}. Give another --port or --host.`, { cause });
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${isIPv6(bound.address) ? `[${bound.address}]` : bound.address}:${bound.port}`,
    async close() {
      const closed = once(server.close(), "close");
      // A stream never ends by itself; its reader comes back with Last-Event-ID.
      server.closeAllConnections();
      await closed;
    },
  };
}
