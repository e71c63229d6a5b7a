import { OpenAPIHono } from "@hono/zod-openapi";
import type { Hono, MiddlewareHandler } from "hono";
import manifest from "../../package.json" with { type: "json" };
import type { Services } from "../api/remote/services.ts";
import { failure, failureOf } from "./failures.ts";
import { LANGGRAPH_PATH } from "./guards.ts";
import { Router } from "./router.ts";
import { branchRoutes } from "./routes/branches.ts";
import { chaosRoutes } from "./routes/chaos.ts";
import { eventRoutes } from "./routes/events.ts";
import { projectRoutes } from "./routes/project.ts";
import { runRoutes } from "./routes/runs.ts";

function remedyFor(path: string, chaos: boolean): string {
  if (path.startsWith("/debug/") && !chaos)
    return "Start the server with META_HARNESS_CHAOS=1 to have the /debug routes.";
  if (path.startsWith(LANGGRAPH_PATH))
    return "Start the server in a folder with a langgraph.json, or name one with --app.";
  return `GET /openapi.json lists the routes. The URL for LangGraph's SDK ends in ${LANGGRAPH_PATH}.`;
}

/** `serve` puts it on a socket, and `mcp` calls it in its own process, so both keep the same rules. */
export function createApi(
  services: Services,
  { guards = [], chaos = false, langGraph }: { guards?: MiddlewareHandler[]; chaos?: boolean; langGraph?: Hono } = {},
): OpenAPIHono {
  const app = new OpenAPIHono();
  for (const guard of guards) app.use(guard);
  const router = new Router(app);
  for (const routes of [projectRoutes, runRoutes, eventRoutes, branchRoutes]) routes(router, services);
  if (chaos) chaosRoutes(router, services);
  if (langGraph) app.route(LANGGRAPH_PATH, langGraph);

  app.openAPIRegistry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  app.doc31("/openapi.json", { openapi: "3.1.0", info: { title: "meta-harness", version: manifest.version } });
  app.notFound(({ req }) => {
    const remedy = remedyFor(req.path, chaos);
    return failure(404, "unknown_route", `There is no ${req.method} ${req.path.slice(0, 200)}. ${remedy}`);
  });
  app.onError((error) => failureOf(error, services.log));
  return app;
}
