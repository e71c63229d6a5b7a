import type { Log } from "../runtime/ports.ts";
import { runWorker, type WorkerOptions } from "../runtime/worker.ts";
import { removeLeftovers } from "../sandbox/leftovers.ts";
import { HeartbeatKeeper } from "./heartbeat/keeper.ts";
import { workerPorts } from "./ports.ts";

const SWEEP_EVERY_MS = 10_000;

export interface Watcher {
  concurrency?: number;
  log?: Log;
  onProgress?(branchId: string, text: string): void;
}

interface SharedWorker {
  watchers: Set<Watcher>;
  stopper: AbortController;
  done: Promise<void>;
}

/** The workers that a client runs in its own process. */
export class LocalWorkers {
  private readonly keeper: HeartbeatKeeper;
  private readonly byRun = new Map<string, SharedWorker>();
  private readonly running = new Map<AbortController, Promise<void>>();
  private sweptAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly base: Parameters<typeof workerPorts>[0]) {
    this.keeper = new HeartbeatKeeper(base.location);
  }

  async work({ log = () => {}, signal, ...options }: WorkerOptions & { log?: Log }): Promise<void> {
    const stopper = new AbortController();
    const stop = (): void => stopper.abort();
    signal?.addEventListener("abort", stop);
    if (signal?.aborted) stop();
    const sweeping = setInterval(() => void this.sweep(log), SWEEP_EVERY_MS).unref();
    const ports = workerPorts(this.base, this.keeper, log);
    const done = this.sweep(log).then(() => runWorker(ports, { ...options, signal: stopper.signal }));
    this.running.set(stopper, done);
    try {
      await done;
    } finally {
      clearInterval(sweeping);
      signal?.removeEventListener("abort", stop);
      this.running.delete(stopper);
    }
  }

  /** Works for one run while `task` lasts. Callers on the same run share a worker, so that none hands back another's branch. */
  async workWhile<Result>(
    runId: string,
    watcher: Watcher,
    task: (ended: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const shared = this.byRun.get(runId) ?? this.startFor(runId, watcher);
    shared.watchers.add(watcher);
    try {
      const result = await task(shared.stopper.signal);
      if (shared.stopper.signal.aborted) await shared.done;
      return result;
    } finally {
      shared.watchers.delete(watcher);
      if (shared.watchers.size === 0) {
        this.byRun.delete(runId);
        shared.stopper.abort();
        await shared.done;
      }
    }
  }

  async close(): Promise<void> {
    for (const stopper of this.running.keys()) stopper.abort();
    await Promise.allSettled(this.running.values());
    await this.keeper.close();
  }

  private startFor(runId: string, { concurrency, log }: Watcher): SharedWorker {
    const [watchers, stopper] = [new Set<Watcher>(), new AbortController()];
    const onProgress = (branchId: string, text: string): void => {
      for (const watcher of watchers) watcher.onProgress?.(branchId, text);
    };
    const done = this.work({ runId, concurrency, log, onProgress, signal: stopper.signal }).finally(() =>
      stopper.abort(),
    );
    done.catch(() => {});
    const shared = { watchers, stopper, done };
    this.byRun.set(runId, shared);
    return shared;
  }

  /** Removes the processes, containers and folders of workers that died on this host. */
  private async sweep(log: Log): Promise<void> {
    if (performance.now() - this.sweptAt < SWEEP_EVERY_MS / 2) return;
    this.sweptAt = performance.now();
    const { problems } = await removeLeftovers();
    if (problems.length > 0) log("warn", "could not remove what a dead worker left", { problems });
  }
}
