import { InputError } from "../base/errors.ts";
import type { Reader } from "../runtime/client-api.ts";
import { currentProcess, pidOf, processState } from "../sandbox/host-process.ts";
import type { WorkerRecord } from "../store/records.ts";

/** Sends SIGKILL to a worker, if its very process, and no later one with its pid, runs on this host. */
export async function killWorker(reader: Pick<Reader, "workers">, workerId: string): Promise<WorkerRecord> {
  const worker = (await reader.workers()).find((candidate) => candidate.workerId === workerId);
  if (!worker) throw new InputError("unknown_worker", `No worker is called ${JSON.stringify(workerId)}.`);
  if (worker.process === currentProcess())
    throw new InputError("own_worker", `Worker ${workerId} runs inside this process.`);
  const state = processState(worker.process);
  if (state !== "alive") {
    throw new InputError(
      "worker_not_here",
      `Worker ${workerId} ${state === "dead" ? "has ended already" : "does not run on this host"}.`,
    );
  }
  process.kill(pidOf(worker.process), "SIGKILL");
  return worker;
}
