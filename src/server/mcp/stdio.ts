import { once } from "node:events";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Backend } from "./backend.ts";
import { createMcpServer } from "./tools.ts";

/** Serves until the client closes its end, or the signal fires. */
export async function serveMcp(backend: Backend, signal: AbortSignal, log: (text: string) => void): Promise<void> {
  const handle = serveStdio(() => createMcpServer(backend), { onerror: ({ message }) => log(message) });
  // The transport pauses stdin when it gives up, as on a message that is too large.
  const endings = ["end", "close", "pause"].map((event) => once(process.stdin, event, { signal }));
  await Promise.race(endings).catch(() => {});
  await handle.close();
}
