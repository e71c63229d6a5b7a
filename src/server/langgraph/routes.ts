// The Agent Server's API, as `@langchain/langgraph-sdk` speaks it over HTTP. The routes read requests and shape replies;
// the rules are in `api/served`.
import { Hono } from "hono";
import manifest from "../../../package.json" with { type: "json" };
import { Assistants } from "../../api/served/assistants.ts";
import { Items } from "../../api/served/items.ts";
import { Runs } from "../../api/served/runs.ts";
import type { ServedApp } from "../../api/served/served-app.ts";
import { ThreadStreams } from "../../api/served/thread-stream.ts";
import { Threads } from "../../api/served/threads.ts";
import { keepUp } from "../../api/served/upkeep.ts";
import { LANGGRAPH_PATH } from "../guards.ts";
import { assistantRoutes } from "./assistants.ts";
import { notServed, reply } from "./requests.ts";
import { runRoutes } from "./runs.ts";
import { storeRoutes } from "./store.ts";
import { threadStreamRoutes } from "./thread-stream.ts";
import { threadRoutes } from "./threads.ts";

const UNSERVED_ROUTES: [RegExp, string][] = [
  [/\/crons(\/|$)/, "crons"],
  [/^\/ui\//, "generative UI"],
  [/^\/(mcp|a2a)(\/|$)/, "graphs over MCP or A2A"],
];

/** The routes under `/langgraph`. `stopping` fires when the server does. */
export function langGraphRoutes(app: ServedApp, stopping: AbortSignal, log: (text: string) => void): Hono {
  const [threads, assistants] = [new Threads(app), new Assistants(app)];
  const runs = new Runs(app, threads, assistants);

  void keepUp(app, threads, stopping, log);

  const routes = new Hono();
  routes.use(async ({ req }, next) => {
    const unserved = UNSERVED_ROUTES.find(([pattern]) => pattern.test(req.path.slice(LANGGRAPH_PATH.length)));
    if (unserved) throw notServed(unserved[1]);
    await next();
  });
  routes.get("/ok", () => reply({ ok: true }));
  routes.get("/info", () =>
    reply({ version: manifest.version, context: "js", flags: { assistants: true, crons: false } }),
  );
  assistantRoutes(routes, app, assistants, threads);
  threadRoutes(routes, threads, runs);
  runRoutes(routes, threads, runs, { stopping, log });
  threadStreamRoutes(routes, threads, new ThreadStreams(app, threads, runs), log);
  storeRoutes(routes, app, new Items(app));
  routes.all("*", ({ req }) => {
    throw notServed(`${req.method} ${req.path.slice(0, 200)}`);
  });
  return routes;
}
