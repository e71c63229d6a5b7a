// Shows a Unix socket of the host as a loopback port, since HTTP clients take a URL. A socket file crosses a network
// namespace, so a sandbox with no network can reach that one server and nothing else.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { OURS } from "./sandbox.ts";

/** Below the range that the kernel hands out, and no well-known server's. */
const PORT = 18_417;

export const INNER_SOCKET = `${OURS}/gateway.sock`;
export const INNER_ENDPOINT = `http://127.0.0.1:${PORT}`;

/** For a Node inside the sandbox. It prints a line once it listens. */
export const RELAY_ARGUMENTS = [
  "--v8-pool-size=1",
  "-e",
  `const net = require("net");
  net.createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const server = net.connect({ path: "${INNER_SOCKET}", allowHalfOpen: true });
    client.on("error", () => server.destroy()).pipe(server).on("error", () => client.destroy()).pipe(client);
  }).listen(${PORT}, "127.0.0.1", () => console.log("listening"));`,
];

export interface HostRelay {
  endpoint: string;
  close(): void;
}

/** For commands that share the host's network. */
export async function relayOnHost(socket: string): Promise<HostRelay> {
  const clients = new Set<Socket>();
  const listener = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const server = connect({ path: socket, allowHalfOpen: true });
    clients.add(client);
    client.on("error", () => {});
    client.on("close", () => {
      clients.delete(client);
      server.destroy();
    });
    server.on("error", () => client.destroy());
    client.pipe(server).pipe(client);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  return {
    endpoint: `http://127.0.0.1:${(listener.address() as AddressInfo).port}`,
    close() {
      listener.close();
      for (const client of clients) client.destroy();
    },
  };
}
