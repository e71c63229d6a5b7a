import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Postgres's CommandComplete message for a commit. */
const COMMITTED = Buffer.from("C\0\0\0\x0bCOMMIT\0", "latin1");

/** Stands between clients and a Postgres server on loopback, and cuts their connections on request. */
export async function cuttingProxy(url) {
  const target = new URL(url);
  const sockets = new Set();
  const proxy = { repliesToLose: 0, repliesLost: 0 };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: Number(target.port), host: target.hostname, noDelay: true });
    const cut = () => {
      sockets.delete(client);
      client.destroy();
      upstream.destroy();
    };
    sockets.add(client);
    for (const socket of [client, upstream]) socket.on("error", cut).on("close", cut);
    client.pipe(upstream);
    upstream.on("data", (reply) => {
      if (proxy.repliesToLose === 0 || !reply.includes(COMMITTED)) return client.write(reply);
      proxy.repliesToLose--;
      proxy.repliesLost++;
      cut();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cutAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  return Object.assign(proxy, {
    url: Object.assign(new URL(url), { port: server.address().port }).href,
    cutAll,
    close() {
      server.close();
      cutAll();
    },
  });
}
