import { hostname } from "node:os";
import { withoutSecrets } from "../base/secrets.ts";
import { registerFixtureModel } from "../model/providers.ts";
import type { Log, WorkerPorts } from "../runtime/ports.ts";
import { currentProcess, processState } from "../sandbox/host-process.ts";
import { guardedFolder } from "../sandbox/scratch.ts";
import type { HeartbeatKeeper } from "./heartbeat/keeper.ts";

registerFixtureModel("scripted", async (request) => (await import("../demo/scripted-model.ts")).scriptedReply(request));

type ClientSide = Pick<WorkerPorts, "database" | "clock" | "random" | "builtins" | "location" | "loadCode" | "warm">;

/** The real world, for a worker in this process. */
export function workerPorts(base: ClientSide, keeper: HeartbeatKeeper, write: Log): WorkerPorts {
  const log: Log = (level, message, fields) => write(level, message, withoutSecrets(fields));
  return {
    ...base,
    log,
    host: {
      hostname: hostname(),
      pid: process.pid,
      process: currentProcess(),
      isDead: (identity) => processState(identity) === "dead",
    },
    startHeartbeat: (worker) => keeper.start(worker, log),
    openSandbox: async (spec, folder) => (await import("../sandbox/open.ts")).openSandbox(spec, folder),
    async openWorkspace(blobs, tree) {
      const { WorkingCopy } = await import("../workspace/working-copy.ts");
      return WorkingCopy.openIn(blobs, tree, guardedFolder("claim"));
    },
  };
}
