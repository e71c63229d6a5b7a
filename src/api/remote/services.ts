// What the server offers to callers in other processes. REST and MCP only read requests and shape replies: the specs, the
// rules and the real ports are in this folder, and those of a LangGraph app in `../served`.
import type { AppClient } from "../client.ts";
import type { ProjectConfig } from "../config.ts";
import type { LoopSpec } from "../loop-spec.ts";
import type { ServedApp } from "../served/served-app.ts";
import { launcherFor, SharedWorker } from "./shared-worker.ts";
import { Workloads } from "./workloads.ts";

export interface Services {
  client: AppClient;
  workloads: Workloads;
  worker: SharedWorker;
  /** Set if the project has a `langgraph.json`, for `serve`. */
  app?: ServedApp;
  log(text: string): void;
}

export interface ServiceOptions {
  config: ProjectConfig;
  /** What `loop` would run with no flag typed. */
  search: LoopSpec;
  /** Whether to start a worker when none is alive. */
  worker: boolean;
  /** A `langgraph.json`. */
  app?: string;
  log(text: string): void;
}

/** Lends them to `use`, and then stops the worker that they started. */
export async function lendServices(
  client: AppClient,
  options: ServiceOptions,
  use: (services: Services) => Promise<void>,
): Promise<void> {
  const { log } = options;
  const workloads = new Workloads(client, options.config, options.search);
  const worker = new SharedWorker(client, options.worker ? launcherFor(client.location) : undefined, log);
  try {
    let app: ServedApp | undefined;
    if (options.app !== undefined) {
      const { serveApp } = await import("../served/served-app.ts");
      app = await serveApp(client, options.app, (branch) => worker.take(branch));
      worker.startEarly();
    }
    await use({ client, workloads, worker, app, log });
  } finally {
    await worker.stop();
  }
}
