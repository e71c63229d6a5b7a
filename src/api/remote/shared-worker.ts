import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { messageOf } from "../../base/errors.ts";
import { Doorbell } from "../../runtime/doorbell.ts";
import { processState } from "../../sandbox/host-process.ts";
import { systemClock } from "../../store/clock.ts";
import { movingBranches } from "../../store/operations/progress.ts";
import { listWorkers } from "../../store/operations/workers.ts";
import type { BranchSummary, WorkerRecord } from "../../store/records.ts";
import { Store } from "../../store/store.ts";
import type { AppClient } from "../client.ts";

const LOOK_EVERY_MS = 500;

type Queued = Pick<BranchSummary, "runId" | "branchId">;

/** Starts a worker process that says when it listens, and is then sent the ids of the runs to serve. */
type Launch = () => ChildProcess;

/** It runs the command that this process was started as. */
export const launcherFor =
  (db: string): Launch =>
  () => {
    const flags = ["--for-server", "--worker-id", `server-${randomBytes(4).toString("hex")}`];
    return spawn(process.execPath, [process.argv[1] as string, "worker", ...flags], {
      // Not a flag: a URL's password would show in the list of processes.
      env: { ...process.env, META_HARNESS_DB: db, META_HARNESS_TOKEN: undefined },
      // Under `mcp`, stdout carries the protocol.
      stdio: ["ignore", process.stderr, process.stderr, "ipc"],
      // Or Ctrl-C would reach it twice, and a second signal ends a worker before it has handed its branches back.
      detached: true,
    });
  };

/** A killed worker's record looks alive until its lease runs out; on this host we can tell sooner. */
export const isAlive = (worker: WorkerRecord): boolean => worker.alive && processState(worker.process) !== "dead";

/** Other requests wait for the database to come back; a health check must say that it is away. */
export async function countLiveWorkers({ store }: AppClient): Promise<number> {
  return (await new Store(store.database, systemClock, { forMs: 1_000 }).read(listWorkers)).filter(isAlive).length;
}

const isServed = (runId: string | null, workers: readonly WorkerRecord[]): boolean =>
  workers.some((worker) => (worker.runId ?? runId) === runId && isAlive(worker));

/**
 * The server's own worker, started when callers queue work that no other would take. It serves only their runs, so that
 * it wakes no search that a person stopped. It is a process of its own, so that a workflow can neither crash the server
 * nor write on its stdout.
 */
export class SharedWorker {
  /** The branches that callers have queued and that can still move, with their runs. */
  private readonly queued = new Map<string, string>();
  private running: { child: ChildProcess; listens: boolean; ended: Promise<void> } | undefined;
  private readonly bell = new Doorbell(systemClock);
  private startsEarly = false;
  private stopped = false;

  constructor(
    private readonly client: AppClient,
    /** Without it, callers are only told that no worker is alive. */
    private readonly launch: Launch | undefined,
    private readonly log: (text: string) => void,
  ) {
    if (launch) void this.watch(launch);
  }

  take({ runId, branchId }: Queued): void {
    if (!this.launch) return;
    this.queued.set(branchId, runId);
    if (this.running) this.sendRuns();
    else this.bell.ring();
  }

  /** Starts it now unless another worker is alive, so that an app's first caller does not wait for that. */
  startEarly(): void {
    this.startsEarly = true;
    this.bell.ring();
  }

  /** What a caller must know if the branch has work to do and no worker to do it. */
  async noticeFor({ runId, branchId }: Queued): Promise<string | null> {
    const isTaken = [...this.queued.values()].includes(runId);
    if (isTaken && this.running?.listens) return null;
    const [moving] = await this.client.store.read(movingBranches, [branchId]);
    if (!moving || isServed(runId, await this.client.workers())) return null;
    if (isTaken) return "No worker is alive, so the server is starting one. It stops when the server does.";
    const otherwise = this.launch ? "Resume it to have the server start one, or run" : "Run";
    return `No worker is alive, so this branch is not moving. ${otherwise}: meta-harness worker`;
  }

  /** The worker hands its branches back. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.bell.ring();
    if (this.running && this.queued.size > 0)
      this.log("Stopping the server's worker. To carry on with its runs, start: meta-harness worker");
    this.running?.child.kill("SIGTERM");
    await this.running?.ended;
  }

  private async watch(launch: Launch): Promise<void> {
    while (!this.stopped) {
      await this.bell.wait(LOOK_EVERY_MS);
      await this.look(launch).catch((error: unknown) => {
        if (!this.stopped) this.log(`Could not look for workers: ${messageOf(error)}`);
      });
    }
  }

  private async look(launch: Launch): Promise<void> {
    if (this.stopped || (this.queued.size === 0 && !this.startsEarly)) return;
    const known = [...this.queued.keys()];
    const moving = new Set(await this.client.store.read(movingBranches, known));
    for (const branchId of known) if (!moving.has(branchId)) this.queued.delete(branchId);
    const runIds = this.startsEarly ? [null] : [...this.queued.values()];
    this.startsEarly = false;
    if (this.running) return moving.size < known.length ? this.sendRuns() : undefined;
    const workers = await this.client.workers();
    if (!this.stopped && runIds.some((runId) => !isServed(runId, workers))) this.start(launch);
  }

  private start(launch: Launch): void {
    const child = launch();
    const exited = new Promise((resolve) => child.once("exit", resolve).on("error", resolve));
    const ended = exited.then(() => {
      // One that could not even start would fail again. Any other is replaced.
      if (!running.listens && child.signalCode === null) this.queued.clear();
      this.running = undefined;
    });
    const running = { child, listens: false, ended };
    this.running = running;
    child.once("message", () => {
      running.listens = true;
      this.sendRuns();
    });
  }

  private sendRuns(): void {
    // A message to a worker that has just died is lost with it, and its replacement gets the whole list.
    if (this.running?.listens) this.running.child.send([...new Set(this.queued.values())], () => {});
  }
}
