import type { AppClient } from "../api/client.ts";
import type { Branch } from "../store/records.ts";
import { toWire } from "../store/wire.ts";
import type { StandIns } from "./stand-ins.ts";
import type { Workloads } from "./workloads.ts";

/** What the routes work with. */
export interface Services {
  client: AppClient;
  workloads: Workloads;
  standIns: StandIns;
  log(text: string): void;
}

export const branchReply = async ({ standIns }: Services, branch: Branch): Promise<Record<string, unknown>> =>
  toWire({ ...branch, notice: await standIns.noticeFor(branch) });

/** The reply to a request that gave the branch work to do. */
export function queuedReply(services: Services, branch: Branch): Promise<Record<string, unknown>> {
  services.standIns.tend(branch);
  return branchReply(services, branch);
}
