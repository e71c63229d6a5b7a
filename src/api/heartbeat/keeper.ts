import { Worker } from "node:worker_threads";
import { assetPath } from "../../base/assets.ts";
import { runningStep } from "../../runtime/branch-context.ts";
import type { Heartbeat, Log } from "../../runtime/ports.ts";
import type { WorkerIdentity } from "../../store/operations/workers.ts";
import { type Message, PULSE_MS, RUNNING_BRANCH, type ThreadData } from "./messages.ts";

/** The main thread's end of the heartbeat. One thread serves all the workers of a client. */
export class HeartbeatKeeper {
  private thread: Worker | undefined;
  private pulsing: NodeJS.Timeout | undefined;
  private guards = 0;

  constructor(private readonly location: string) {}

  start(worker: WorkerIdentity, log: Log): Heartbeat {
    const send = (message: Message): void => this.ensureThread(log).postMessage(message);
    send({ kind: "hold", worker, leases: [] });
    return {
      hold: (leases) => send({ kind: "hold", worker, leases }),
      guard: (lease, step, timeoutMs) => {
        const id = ++this.guards;
        send({ kind: "guard", id, guard: { lease, step, timeoutMs } });
        return () => send({ kind: "guard", id, guard: undefined });
      },
      stop: async () => send({ kind: "retire", workerId: worker.workerId }),
    };
  }

  async close(): Promise<void> {
    clearInterval(this.pulsing);
    await this.thread?.terminate();
  }

  private ensureThread(log: Log): Worker {
    if (this.thread) return this.thread;
    Reflect.set(globalThis, Symbol.for(RUNNING_BRANCH), () => runningStep.getStore()?.lease.branchId);
    const workerData: ThreadData = { location: this.location, pulse: new Int32Array(new SharedArrayBuffer(4)) };
    this.pulsing = setInterval(() => Atomics.add(workerData.pulse, 0, 1), PULSE_MS).unref();
    this.thread = new Worker(assetPath("dist", "heartbeat.js"), { workerData, execArgv: [] });
    this.thread.on("error", (error) =>
      log("error", "the heartbeat stopped, so leases will lapse", { error: error.message }),
    );
    this.thread.unref();
    return this.thread;
  }
}
