import type { ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import type { AppClient } from "../api/client.ts";
import { messageOf } from "../base/errors.ts";
import { processState } from "../sandbox/host-process.ts";
import { heldUpBy } from "../store/operations/progress.ts";
import type { BranchSummary, WorkerRecord } from "../store/records.ts";
import { one, type Tx } from "../store/sql.ts";

const LOOK_EVERY_MS = 500;
const MAX_STAND_INS = 8;

/** Starts a worker process that serves one run and exits when that run is idle. */
export type Launch = (runId: string) => ChildProcess;

/** A killed worker's record looks alive until its lease runs out; on this host we can tell sooner. */
export const isAlive = (worker: WorkerRecord): boolean => worker.alive && processState(worker.process) !== "dead";

const isServed = (runId: string, workers: readonly WorkerRecord[]): boolean =>
  workers.some((worker) => (worker.runId ?? runId) === runId && isAlive(worker));

/** A branch that has been pruned is not. */
function* isMoving(branchId: string): Tx<boolean> {
  const exists = yield* one`SELECT id FROM branches WHERE id = ${branchId}`;
  return exists !== undefined && (yield* heldUpBy(branchId)).moving;
}

/**
 * Keeps the work that callers queue from sitting still. A stand-in serves one run, so that it wakes no search that a
 * person stopped, and is a process of its own, so that a workflow can neither crash the server nor write on its stdout.
 */
export class StandIns {
  /** Branch ids by run. */
  private readonly tended = new Map<string, Set<string>>();
  private readonly running = new Map<string, { child: ChildProcess; ended: Promise<void> }>();
  private readonly stopper = new AbortController();

  constructor(
    private readonly client: AppClient,
    /** Without it, callers are only told that no worker is alive. */
    private readonly launch: Launch | undefined,
    private readonly log: (text: string) => void,
  ) {
    if (launch) void this.watch(launch);
  }

  tend({ runId, branchId }: BranchSummary): void {
    if (this.launch) this.tended.set(runId, (this.tended.get(runId) ?? new Set<string>()).add(branchId));
  }

  /** What a caller must know if the branch has work to do and no worker to do it. */
  async noticeFor({ runId, branchId }: BranchSummary): Promise<string | null> {
    if (!(await this.client.store.read(isMoving, branchId)) || isServed(runId, await this.client.workers()))
      return null;
    if (!this.tended.has(runId)) {
      const otherwise = this.launch ? "Resume it to have the server start one, or run" : "Run";
      return `No worker is alive, so this branch is not moving. ${otherwise}: meta-harness worker`;
    }
    return this.running.has(runId) || this.running.size < MAX_STAND_INS
      ? "No worker is alive, so the server is starting one for this run. It stops when the server does."
      : `No worker is alive, and the server's own ${MAX_STAND_INS} serve other runs. Wait, or run: meta-harness worker`;
  }

  /** Each stand-in hands its branches back. */
  async stop(): Promise<void> {
    this.stopper.abort();
    for (const [runId, { child }] of this.running) {
      this.log(`Stopping the worker of run ${runId}. To carry on, resume the run or start: meta-harness worker`);
      child.kill("SIGTERM");
    }
    await Promise.all([...this.running.values()].map(({ ended }) => ended));
  }

  private async watch(launch: Launch): Promise<void> {
    while (!this.stopper.signal.aborted) {
      await this.look(launch).catch((error: unknown) => this.log(`Could not look for workers: ${messageOf(error)}`));
      await sleep(LOOK_EVERY_MS, undefined, { ref: false });
    }
  }

  private async look(launch: Launch): Promise<void> {
    const workers = this.tended.size > 0 ? await this.client.workers() : [];
    for (const [runId, branches] of this.tended) {
      for (const branchId of branches) {
        if (await this.client.store.read(isMoving, branchId)) break;
        branches.delete(branchId);
      }
      if (branches.size === 0) this.tended.delete(runId);
      else if (!isServed(runId, workers) && !this.running.has(runId) && this.running.size < MAX_STAND_INS)
        await this.start(launch, runId);
    }
  }

  private async start(launch: Launch, runId: string): Promise<void> {
    const { lastSeq } = await this.client.run(runId);
    if (this.stopper.signal.aborted) return;
    const child = launch(runId);
    const exited = new Promise((resolve) => child.once("exit", resolve).once("error", resolve));
    const ended = exited.then(async () => {
      // One that gave up without a step would do so again. One that was killed is replaced.
      if (child.signalCode === null && !this.stopper.signal.aborted) {
        const run = await this.client.run(runId).catch(() => undefined);
        if (run?.lastSeq === lastSeq) this.tended.delete(runId);
      }
      this.running.delete(runId);
    });
    this.running.set(runId, { child, ended });
  }
}
