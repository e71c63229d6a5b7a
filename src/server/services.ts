import type { AppClient } from "../api/client.ts";
import type { ServedApp } from "../api/served/served-app.ts";
import type { Branch } from "../store/records.ts";
import { toWire } from "../store/wire.ts";
import type { SharedWorker } from "./shared-worker.ts";
import type { Workloads } from "./workloads.ts";

/** What the routes work with. */
export interface Services {
  client: AppClient;
  workloads: Workloads;
  worker: SharedWorker;
  /** Set if the project has a `langgraph.json`, for `serve`. */
  app?: ServedApp;
  log(text: string): void;
}

export const branchReply = async ({ worker }: Services, branch: Branch): Promise<Record<string, unknown>> =>
  toWire({ ...branch, notice: await worker.noticeFor(branch) });

/** The reply to a request that gave the branch work to do. */
export function queuedReply(services: Services, branch: Branch): Promise<Record<string, unknown>> {
  services.worker.take(branch);
  return branchReply(services, branch);
}
