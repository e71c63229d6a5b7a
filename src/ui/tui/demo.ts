import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { killWorker } from "../../api/chaos.ts";
import { type AppClient, openClient } from "../../api/client.ts";
import { loopRequest } from "../../api/loop.ts";
import { messageOf } from "../../base/errors.ts";
import { isEnded } from "../../store/records.ts";
import { openTui } from "./open.ts";
import { WorkerProcesses } from "./worker-processes.ts";

const RUN = "demo";
const SEARCH = { runName: RUN, mockBench: true, budget: 20, mockDelay: 5 };
const WORKERS = 2;
const LEASE_SECONDS = 5;
const OWN_KILL_AFTER_MS = 15_000;
const REPLACE_AFTER_MS = (LEASE_SECONDS + 1) * 1000;
const LOOK_EVERY_MS = 250;

/** Keeps two workers going, kills one if the user does not, and says what is happening. */
class Director {
  banner = "Starting two workers and a mock search…";
  private started = 0;
  private replaceAt: number | undefined;
  private killAt: number | undefined;

  constructor(
    private readonly client: AppClient,
    private readonly workers: WorkerProcesses,
  ) {}

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.look().catch((error) => {
        this.banner = messageOf(error);
      });
      await sleep(LOOK_EVERY_MS);
    }
  }

  private startWorkers(): void {
    this.replaceAt = undefined;
    while (this.workers.count < WORKERS) this.workers.start("--worker-id", `worker-${++this.started}`);
  }

  private async look(): Promise<void> {
    if (this.started === 0) this.startWorkers();
    const { status, leaseOwner, leaseGeneration } = await this.client.status(RUN);
    if (this.workers.count < WORKERS) {
      this.banner = "A worker is dead. Its leases run out, and then the other takes over.";
      this.replaceAt ??= Date.now() + REPLACE_AFTER_MS;
      if (Date.now() > this.replaceAt) this.startWorkers();
    } else if (leaseGeneration > 1 || isEnded(status)) {
      this.banner = "Now try 4 for scores, Enter then f to fork from any step, or x to kill again.";
    } else if (leaseOwner) {
      this.killAt ??= Date.now() + OWN_KILL_AFTER_MS;
      const seconds = Math.max(0, Math.ceil((this.killAt - Date.now()) / 1000));
      this.banner = `Press x to kill the worker that holds the lease, or the demo will in ${seconds} s.`;
      if (seconds === 0) await killWorker(this.client, leaseOwner);
    }
  }
}

export async function runDemo(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "meta-harness-demo-"));
  const db = join(folder, "state.db");
  const processes = new WorkerProcesses({ db, folder, flags: ["--lease-ttl", String(LEASE_SECONDS)] });
  // On exit, so that it also happens when the terminal is closed under us.
  process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));

  const client = await openClient({ db });
  await client.start(await loopRequest(client, SEARCH, { runsFolder: null }));
  const director = new Director(client, processes);
  const over = new AbortController();
  const directing = director.run(over.signal);
  try {
    await openTui({ client, run: RUN, chaos: true, processes, banner: () => director.banner });
  } finally {
    over.abort();
    await directing;
    await client.close();
  }
}
