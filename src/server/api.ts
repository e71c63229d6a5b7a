import { OpenAPIHono } from "@hono/zod-openapi";
import type { MiddlewareHandler } from "hono";
import manifest from "../../package.json" with { type: "json" };
import { failure, failureOf } from "./failures.ts";
import { Router } from "./router.ts";
import { branchRoutes } from "./routes/branches.ts";
import { chaosRoutes } from "./routes/chaos.ts";
import { eventRoutes } from "./routes/events.ts";
import { projectRoutes } from "./routes/project.ts";
import { runRoutes } from "./routes/runs.ts";
import type { Services } from "./services.ts";

/** `serve` puts it on a socket, and `mcp` calls it in its own process, so both keep the same rules. */
export function createApi(
  services: Services,
  { guards = [], chaos = false }: { guards?: MiddlewareHandler[]; chaos?: boolean } = {},
): OpenAPIHono {
  const app = new OpenAPIHono();
  for (const guard of guards) app.use(guard);
  const router = new Router(app);
  for (const routes of [projectRoutes, runRoutes, eventRoutes, branchRoutes]) routes(router, services);
  if (chaos) chaosRoutes(router, services);

  app.openAPIRegistry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  app.doc31("/openapi.json", { openapi: "3.1.0", info: { title: "meta-harness", version: manifest.version } });
  app.notFound(({ req }) => {
    const remedy =
      req.path.startsWith("/debug/") && !chaos
        ? "Start the server with META_HARNESS_CHAOS=1 to have the /debug routes."
        : "GET /openapi.json lists the routes.";
    return failure(404, "unknown_route", `There is no ${req.method} ${req.path.slice(0, 200)}. ${remedy}`);
  });
  app.onError((error) => failureOf(error, services.log));
  return app;
}
