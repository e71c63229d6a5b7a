import { once } from "node:events";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { SharedWorker } from "../../src/api/remote/shared-worker.ts";
import { Workloads } from "../../src/api/remote/workloads.ts";
import { listen } from "../../src/server/listen.ts";
import { CLI } from "../support/cli.ts";
import { freshDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folders.ts";

export const TOKEN = "a-token-for-tests";
export const AUTHORIZED = { authorization: `Bearer ${TOKEN}` };

/** Sends a POST if there is a body. Gives the reply's fields, with its HTTP status as `http`. */
export const caller =
  (url, token = TOKEN) =>
  async (path, body?) => {
    const response = await fetch(url + path, {
      headers: { authorization: `Bearer ${token}` },
      ...(body !== undefined && { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) }),
    });
    return { ...(await response.json()), http: response.status };
  };

/** A server in this process, with no worker, whose project is a fresh folder. */
export async function served(context, { store = "sqlite", files = {}, config = {}, search = {}, access = {} } = {}) {
  const home = process.cwd();
  process.chdir(tempFolder(files));
  onTestFinished(() => process.chdir(home));
  const client = await openClient({ db: await freshDatabase(context, store) });
  onTestFinished(() => client.close());
  const log = () => {};
  const workloads = new Workloads(client, config, search);
  const { url, close } = await listen(
    { client, workloads, worker: new SharedWorker(client, undefined, log), log },
    { port: 0, host: "127.0.0.1", allowHost: [], allowOrigin: [], token: TOKEN, chaos: false, ...access },
  );
  onTestFinished(close);
  return { client, url, api: caller(url) };
}

/** `serve` as a real process of a `project`. */
export async function serveIn({ cli }, ...flags) {
  const child = cli("serve", ...flags);
  const [line] = await Promise.race([
    once(createInterface(child.stdout), "line"),
    child.then(({ stderr }) => [stderr]),
  ]);
  const url = /^Serving on (\S+)$/.exec(line)?.[1];
  if (!url) throw new Error(`serve did not start: ${line}`);
  return { child, url, api: caller(url) };
}

/** The SDK's client, with `mcp` as a process of its own. A tool's error comes back as `{failure}`. */
export async function mcpIn({ folder }, env, ...flags) {
  const client = new Client({ name: "test", version: "1" });
  const errors = [];
  client.onerror = (error) => errors.push(error);
  const args = [CLI, "mcp", ...flags];
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, cwd: folder, env, stderr: "ignore" }),
  );
  onTestFinished(() => client.close());
  async function tool(name, input = {}) {
    const { isError, content } = await client.callTool({ name, arguments: input });
    return isError ? { failure: content[0].text } : JSON.parse(content[0].text);
  }
  return { client, tool, errors };
}

/** The events of one connection to a stream. A frame that was cut off is dropped, as EventSource drops it. */
export async function* streamed(url, headers = {}, signal = undefined) {
  const response = await fetch(url, { headers: { ...AUTHORIZED, ...headers }, signal });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const frames = (rest + text).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const [, id, data] = /^id: (.*)\ndata: (.*)$/s.exec(frame) ?? [];
      if (id) yield { id: Number(id), event: JSON.parse(data) };
    }
  }
}
