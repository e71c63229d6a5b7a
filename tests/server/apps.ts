import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Client } from "@langchain/langgraph-sdk";
import { execa } from "execa";
import { expect } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { SharedWorker } from "../../src/api/remote/shared-worker.ts";
import { serveApp } from "../../src/api/served/served-app.ts";
import { check } from "../../src/runtime/client/check.ts";
import { listen } from "../../src/server/listen.ts";
import { POSTGRES_URL, postgresQuery } from "../support/databases.ts";
import { TOKEN } from "./support.ts";

/** A folder in which `.ci/setup` has installed LangGraph's own server and its templates' packages. */
export const LANGGRAPH_PREFIX = process.env.META_HARNESS_TEST_LANGGRAPH;
export const NEEDS_LANGGRAPH = "LangGraph's server and packages in META_HARNESS_TEST_LANGGRAPH";

const OUR_MODULES = resolve(import.meta.dirname, "../../node_modules");

export const sdk = (apiUrl, options = {}) =>
  new Client({ apiUrl, apiKey: TOKEN, callerOptions: { maxRetries: 0, maxConcurrency: 100 }, ...options });

/** A copy of `app/`, with more keys in its `langgraph.json`. */
function copyOfApp(modules, keys) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "mh-test-")));
  cpSync(join(import.meta.dirname, "app"), folder, { recursive: true });
  symlinkSync(modules, join(folder, "node_modules"));
  const config = { ...JSON.parse(readFileSync(join(folder, "langgraph.json"), "utf8")), ...keys };
  writeFileSync(join(folder, "langgraph.json"), JSON.stringify(config));
  return { folder, config };
}

/** Our server and a worker in this process, for many tests to share. `close` audits the database. */
export async function ourServer(store, { keys = {}, access = {} } = {}) {
  const { folder } = copyOfApp(OUR_MODULES, keys);
  const name = `mh_test_${crypto.randomUUID().slice(0, 8)}`;
  if (store === "postgres") await postgresQuery(POSTGRES_URL, `CREATE DATABASE ${name}`);
  const db =
    store === "postgres" ? Object.assign(new URL(POSTGRES_URL), { pathname: name }).href : join(folder, "state.db");
  const client = await openClient({ db });
  const logged = [];
  const log = (text) => logged.push(text);
  const app = await serveApp(client, join(folder, "langgraph.json"), () => {});
  const services = { client, app, log, workloads: undefined, worker: new SharedWorker(client, undefined, log) };
  const options = { port: 0, host: "127.0.0.1", allowHost: [], allowOrigin: [], token: TOKEN, chaos: false };
  const server = await listen(services, { ...options, ...access });
  void client.work({ concurrency: 50 });
  async function close() {
    await server.close();
    const { violations } = await check(client);
    await client.close();
    if (store === "postgres") await postgresQuery(POSTGRES_URL, `DROP DATABASE ${name} WITH (FORCE)`);
    rmSync(folder, { recursive: true, force: true });
    expect({ violations, logged }).toEqual({ violations: [], logged: [] });
  }
  return { root: server.url, url: `${server.url}/langgraph`, client, app, logged, close };
}

/** `@langchain/langgraph-api` as a process, on loopback, with no tracing or analytics. */
export async function referenceServer() {
  const { folder, config } = copyOfApp(join(LANGGRAPH_PREFIX, "node_modules"), {});
  const options = { port: 0, host: "127.0.0.1", nWorkers: 30, cwd: folder, graphs: config.graphs };
  writeFileSync(
    join(folder, "start.mjs"),
    `import { startServer } from "@langchain/langgraph-api/server";
     process.on("disconnect", () => process.exit());
     process.send((await startServer(${JSON.stringify(options)})).host);`,
  );
  const env = { LANGSMITH_TRACING: "false", LANGCHAIN_TRACING_V2: "false", LANGGRAPH_CLI_NO_ANALYTICS: "1" };
  const child = execa(process.execPath, ["start.mjs"], {
    cwd: folder,
    env,
    extendEnv: false,
    ipc: true,
    serialization: "json",
    reject: false,
  });
  const [host] = await Promise.race([
    once(child, "message"),
    child.then(({ stdout, stderr }) =>
      Promise.reject(new Error(`LangGraph's server did not start: ${stdout}${stderr}`)),
    ),
  ]);
  async function close() {
    child.kill("SIGKILL");
    await child;
    rmSync(folder, { recursive: true, force: true });
  }
  return { url: `http://${host}`, close };
}
