import { messageOf } from "../base/errors.ts";
import {
  type Appetite,
  type Candidate,
  type Claimed,
  claim,
  findWork,
  hasLiveWork,
  listRunning,
  reconcile,
  SUSPECT_CRASHES,
} from "../store/operations/claim.ts";
import { StaleFenceError } from "../store/operations/commit.ts";
import { lostLeases, registerWorker, retireWorker, type WorkerIdentity } from "../store/operations/workers.ts";
import { Store, Unavailable } from "../store/store.ts";
import { ClaimedBranch, HandedBack, type Surroundings } from "./claimed-branch.ts";
import { needsOf, USER_CODE } from "./definition.ts";
import { Doorbell } from "./doorbell.ts";
import { execute } from "./execute.ts";
import type { Observer, WorkerPorts } from "./ports.ts";
import { ChunkWriter } from "./relay.ts";
import { WarmThreads } from "./warm-threads.ts";

export const DEFAULT_LEASE_MS = 15_000;
export const DEFAULT_CONCURRENCY = 16;
const DEFAULT_POLL_MS = 250;
/** Work was there, but another transaction held it. */
const CONTENDED_POLL_MS = 20;
/** How long a worker that is asked to stop keeps trying to reach the database. */
const SHUTDOWN_PATIENCE_MS = 3_000;

/** What `WorkerRecord.runId` says of a worker with `ChosenRuns`, so that nobody counts on it for another run. */
const CHOSEN_RUNS = "server";

export interface ChosenRuns {
  readonly ids: readonly string[];
  /** `ring` is called when they have changed, or one has new work. Gives the way to stop listening. */
  listen(ring: () => void): () => void;
}

export interface WorkerOptions extends Observer {
  workerId?: string;
  concurrency?: number;
  leaseMs?: number;
  /** Work for this run alone. */
  runId?: string;
  /** Work for these runs alone, which change as it goes. */
  runs?: ChosenRuns;
  exitWhenIdle?: boolean;
  /** How often to look for work and for lost leases, hints or not. */
  pollMs?: number;
  /** Hands the branches back and returns. */
  signal?: AbortSignal;
}

class Worker {
  private readonly identity: WorkerIdentity;
  private readonly appetite: Appetite;
  private readonly store: Store;
  private readonly bell: Doorbell;
  private readonly pollMs: number;
  private readonly giveUp = new AbortController();
  private readonly active = new Map<ClaimedBranch, Promise<void>>();
  private leasesCheckedAt = 0;
  private leasesChanged = false;

  constructor(
    private readonly ports: WorkerPorts,
    private readonly options: WorkerOptions,
  ) {
    const { hostname, pid, process } = ports.host;
    const { concurrency = DEFAULT_CONCURRENCY, leaseMs = DEFAULT_LEASE_MS, runId } = options;
    const workerId = options.workerId ?? `${hostname}-${pid}-${ports.random.id().slice(0, 4)}`;
    this.identity = {
      workerId,
      hostname,
      pid,
      process,
      concurrency,
      leaseMs,
      runId: options.runs ? CHOSEN_RUNS : runId,
    };
    const builtins = ports.builtins.map(({ name, version }) => needsOf({ builtin: name, version }));
    this.appetite = { knows: [USER_CODE, ...builtins], runId };
    this.pollMs = options.pollMs ?? DEFAULT_POLL_MS;
    this.bell = new Doorbell(ports.clock);
    this.store = new Store(ports.database, ports.clock, {
      forMs: Number.POSITIVE_INFINITY,
      signal: this.giveUp.signal,
      onWait: (reason) => ports.log("warn", "waiting for the database", { reason }),
    });
  }

  async run(): Promise<void> {
    const { ports, options, identity, store } = this;
    const heartbeat = ports.startHeartbeat(identity);
    const chunks = new ChunkWriter(store, ports.clock, ports.log);
    const warm = ports.warm ?? new WarmThreads();
    const around: Surroundings = {
      ports,
      store,
      heartbeat,
      chunks,
      warm,
      observer: options,
      leaseMs: identity.leaseMs,
    };
    let callOffGivingUp: (() => void) | undefined;
    const beginShutdown = (): void => {
      callOffGivingUp ??= ports.clock.after(SHUTDOWN_PATIENCE_MS, () => this.giveUp.abort());
      for (const branch of this.active.keys()) branch.stop(new HandedBack("shutdown"));
      this.bell.ring();
    };
    options.signal?.addEventListener("abort", beginShutdown);
    const stopListening = ports.database.listen((runId) => {
      if ((options.runId ?? runId) === runId) this.bell.ring();
    });
    const stopChoosing = options.runs?.listen(this.bell.ring);
    try {
      await store.write(registerWorker, identity);
      await this.reconcile();
      ports.log("info", "worker started", { worker_id: identity.workerId, concurrency: identity.concurrency });
      await this.loop(around);
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
    } finally {
      beginShutdown();
      stopListening();
      stopChoosing?.();
      options.signal?.removeEventListener("abort", beginShutdown);
      await Promise.all(this.active.values());
      await heartbeat.stop();
      await store.write(retireWorker, identity).catch(() => {});
      callOffGivingUp?.();
      ports.log("info", "worker stopped", { worker_id: identity.workerId });
    }
  }

  private async reconcile(): Promise<void> {
    for (const orphan of await this.store.read(listRunning)) {
      const ownerIsDead = this.ports.host.isDead(orphan.owner_process);
      if (!ownerIsDead && !orphan.expired) continue;
      await this.store.write(reconcile, orphan, ownerIsDead).catch((error: { code?: string }) => {
        if (error.code !== "unknown_run") throw error;
      });
    }
  }

  private async loop(around: Surroundings): Promise<void> {
    const { options, store, appetite } = this;
    while (!options.signal?.aborted) {
      await this.stopLostBranches();
      const candidates = await this.chooseWork();
      if (options.signal?.aborted) return;
      const claimed = candidates.length > 0 ? await this.claim(candidates) : [];
      for (const taken of claimed) this.start(around, taken);
      this.holdLeases(around);
      const idle = candidates.length === 0 && this.active.size === 0;
      if (idle && options.exitWhenIdle && !(await store.read(hasLiveWork, appetite))) return;
      await this.bell.wait(claimed.length < candidates.length ? CONTENDED_POLL_MS : this.pollMs);
    }
  }

  private async stopLostBranches(): Promise<void> {
    const now = this.ports.clock.nowMs();
    if (this.active.size === 0 || Math.abs(now - this.leasesCheckedAt) < this.pollMs / 2) return;
    this.leasesCheckedAt = now;
    const branches = [...this.active.keys()];
    const lost = new Set(
      await this.store.read(
        lostLeases,
        branches.map((branch) => branch.lease),
      ),
    );
    for (const branch of branches) if (lost.has(branch.lease)) branch.stop(new StaleFenceError(branch.lease));
  }

  /** A branch that may have killed workers runs alone until it commits, so that its neighbours are not blamed. */
  private async chooseWork(): Promise<Candidate[]> {
    const branches = [...this.active.keys()];
    const room = this.identity.concurrency - branches.length;
    if (room <= 0 || branches.some((branch) => branch.row.crashes >= SUSPECT_CRASHES && !branch.hasCommitted))
      return [];
    const found = await this.store.read(findWork, { ...this.appetite, among: this.options.runs?.ids }, room);
    const suspect = found.find((candidate) => candidate.crashes >= SUSPECT_CRASHES);
    for (const branch of branches) branch.makeWay = suspect !== undefined;
    if (!suspect) return found;
    return this.active.size === 0 ? [suspect] : [];
  }

  private claim(candidates: readonly Candidate[]): Promise<Claimed[]> {
    const { workerId, process, leaseMs } = this.identity;
    const claimant = { workerId, process, leaseMs, token: this.ports.random.id(), alone: this.active.size === 0 };
    return this.store.write(claim, claimant, candidates);
  }

  private start(around: Surroundings, claimed: Claimed): void {
    const branch = new ClaimedBranch(around, claimed);
    const { log } = this.ports;
    const fields = { run_id: branch.row.run_id, branch_id: branch.row.id, lease_generation: branch.lease.fence };
    log("info", "claimed", fields);
    const done = execute(branch)
      .then(
        (outcome) => {
          const error = outcome.status === "failed" ? outcome.error : undefined;
          log("info", outcome.status === "created" ? "handed back" : outcome.status, { ...fields, error });
        },
        (error: unknown) => {
          const lost = error instanceof StaleFenceError;
          log(lost ? "warn" : "error", lost ? "lease lost" : "could not end the lease", {
            ...fields,
            error: messageOf(error),
          });
        },
      )
      .finally(() => {
        this.active.delete(branch);
        this.leasesChanged = true;
        this.bell.ring();
      });
    this.active.set(branch, done);
    this.leasesChanged = true;
  }

  private holdLeases({ heartbeat }: Surroundings): void {
    if (this.leasesChanged) heartbeat.hold([...this.active.keys()].map(({ lease }) => lease));
    this.leasesChanged = false;
  }
}

/** Claims and runs branches until the signal fires, or nothing is left to do if `exitWhenIdle`. */
export function runWorker(ports: WorkerPorts, options: WorkerOptions = {}): Promise<void> {
  return new Worker(ports, options).run();
}
