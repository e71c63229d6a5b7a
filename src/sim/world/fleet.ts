import { messageOf } from "../../base/errors.ts";
import type { Heartbeat, WorkerPorts } from "../../runtime/ports.ts";
import { runWorker } from "../../runtime/worker.ts";
import type { Lease } from "../../store/operations/commit.ts";
import { heartbeat, type WorkerIdentity } from "../../store/operations/workers.ts";
import { type Database, Store } from "../../store/store.ts";
import type { Disk } from "../../workspace/disk.ts";
import { WorkingCopy } from "../../workspace/working-copy.ts";
import { watchRecovery } from "../checkers/leases.ts";
import { hosts } from "../workloads/perform.ts";
import { diskError } from "./memory-disk.ts";
import { Actor } from "./scheduler.ts";
import type { World } from "./world.ts";

const BEATS_PER_LEASE = 4;
const FOREGROUND_CONCURRENCY = 4;
const STAYS_DEAD = 0.2;

const notSimulated = (): never => {
  throw new Error("The simulator runs no sandbox.");
};

/** One life of a worker: the shipped `runWorker` on simulated ports. */
class WorkerProcess {
  readonly actor: Actor;
  private readonly stopper = new AbortController();
  private claims = 0;

  constructor(
    private readonly world: World,
    name: string,
    readonly id: string,
    private readonly onEnded: () => void,
  ) {
    this.actor = new Actor(world.scheduler, name, true);
  }

  /** As SIGTERM does. */
  readonly stop = (): void => {
    this.actor.after(0, () => this.stopper.abort());
  };

  readonly end = (): void => {
    if (!this.actor.alive) return;
    this.actor.alive = false;
    this.onEnded();
  };

  start(concurrency: number, isDead: (process: string) => boolean, runId?: string): void {
    const { world, actor, id } = this;
    const { plan, ledger, journal, sabotage } = world;
    const database = world.network.connect(actor, this.end);
    const checkRecovery = watchRecovery(ledger, journal, world.scheduler.now, plan.oneHost);
    const disk = this.fallibleDisk();
    const ports: WorkerPorts = {
      database,
      clock: actor,
      random: world.ids,
      builtins: world.builtins,
      location: id,
      host: { hostname: "sim", pid: 1, process: id, isDead },
      log: (_level, message) => message === "worker started" && checkRecovery(),
      startHeartbeat: (worker) => this.startHeartbeat(database, worker),
      openWorkspace: (blobs, tree) => WorkingCopy.open(blobs, tree, `/${id}-${++this.claims}`, disk),
      openSandbox: notSimulated,
      async loadCode(ref, blobs) {
        world.loadedCode.set(blobs, ref.code);
        const workflow = await world.builtins.find(({ name }) => name === ref.export)?.load();
        return { workflow: workflow as object, exportOf: String };
      },
    };
    hosts.set(id, { world, actor, crash: this.end });
    const { leaseMs, pollMs } = plan;
    const options = { workerId: actor.name, concurrency, leaseMs, pollMs, runId, signal: this.stopper.signal };
    runWorker(sabotage.ports?.(ports, { disk, pollMs }) ?? ports, options)
      .catch((error: unknown) => journal.violate("I9", `Worker ${actor.name} threw: ${messageOf(error)}`))
      .then(this.end);
  }

  private fallibleDisk(): Disk {
    const { disk, faults, journal } = this.world;
    const createFile: Disk["createFile"] = (path, mode, bytes) => {
      const fault = faults.at("disk", this.actor);
      disk.createFile(path, mode, fault ? bytes.subarray(0, Math.floor(bytes.length * fault.size)) : bytes);
      if (!fault) return;
      journal.fault(fault.kind, this.actor.lane);
      throw diskError("ENOSPC", path);
    };
    return { ...disk, createFile };
  }

  /** The shipped operation on a virtual timer, which rests while there is no lease to renew. */
  private startHeartbeat(database: Database, worker: WorkerIdentity): Heartbeat {
    const { actor, world } = this;
    const store = new Store(database, actor, { forMs: 0 });
    let held: readonly Lease[] = [];
    let armed = false;
    const arm = (): void => {
      armed = held.length > 0;
      if (armed) actor.after(worker.leaseMs / BEATS_PER_LEASE, beat);
    };
    function beat(): void {
      const fault = held.length > 0 ? world.faults.at("heartbeat", actor) : undefined;
      if (fault) world.journal.fault(fault.kind, actor.lane);
      if (fault || held.length === 0) arm();
      else store.write(heartbeat, worker, held).then(arm, arm);
    }
    return {
      hold(leases) {
        held = leases;
        if (!armed) arm();
      },
      guard: () => () => {},
      async stop() {
        held = [];
      },
    };
  }
}

/** The workers and their supervisor, which always starts the first one again but may leave another dead for good. */
export class Fleet {
  readonly names: string[];
  private readonly processes: WorkerProcess[] = [];
  private stopping = false;

  constructor(private readonly world: World) {
    this.names = world.plan.workers.map((_, index) => `w${index + 1}`);
  }

  get alive(): WorkerProcess[] {
    return this.processes.filter(({ actor }) => actor.alive);
  }

  start(): void {
    for (const index of this.names.keys()) this.world.outside.after(0, () => this.boot(index));
  }

  stop(): void {
    this.stopping = true;
    for (const process of this.alive) process.stop();
  }

  /** A command in the foreground: it works for one run alone, and nobody starts it again. Gives the way to stop it. */
  startFor(runId: string): () => void {
    const name = `w${this.names.length + 1}`;
    this.names.push(name);
    return this.launch(name, FOREGROUND_CONCURRENCY, () => {}, runId).stop;
  }

  private boot(index: number): void {
    if (this.stopping) return;
    const { plan, schedule, outside } = this.world;
    this.launch(this.names[index] as string, plan.workers[index] as number, () => {
      if (this.stopping || (index > 0 && schedule.happens(STAYS_DEAD))) return;
      outside.after(2 * plan.leaseMs * schedule.fraction() ** 2, () => this.boot(index));
    });
  }

  private launch(name: string, concurrency: number, onEnded: () => void, runId?: string): WorkerProcess {
    const { plan, journal } = this.world;
    const process = new WorkerProcess(this.world, name, `${name}.${this.processes.length}`, onEnded);
    this.processes.push(process);
    journal.add({ kind: "note", worker: name, detail: runId ? "starts, for one run alone" : "starts" });
    const isDead = (id: string): boolean => plan.oneHost && !this.alive.some((other) => other.id === id);
    process.start(concurrency, isDead, runId);
    return process;
  }
}
