import type { Builtin } from "../../runtime/workflow.ts";
import type { Lease } from "../../store/operations/commit.ts";
import type { Sabotage } from "../bugs/sabotage.ts";
import { Chance } from "../chance.ts";
import { checkCancels } from "../checkers/cancels.ts";
import { EventLogs } from "../checkers/events.ts";
import { checkIsolation } from "../checkers/isolation.ts";
import { checkLeases } from "../checkers/leases.ts";
import { Ledger, type Transaction } from "../checkers/ledger.ts";
import { Progress } from "../checkers/progress.ts";
import { SpendCheck } from "../checkers/spend.ts";
import { Streams } from "../checkers/streams.ts";
import { Turns } from "../checkers/turns.ts";
import { Journal } from "../journal.ts";
import { noteRefusal, noteTransaction } from "../narrate.ts";
import type { Plan } from "../plan.ts";
import { type Fault, Faults } from "./faults.ts";
import { MemoryDisk } from "./memory-disk.ts";
import { Network } from "./network.ts";
import { Actor, Scheduler } from "./scheduler.ts";
import type { Tables, Writes } from "./tables.ts";

/** All that a run is a function of. Without `faults`, they are drawn from the seed. */
export interface Scenario {
  seed: number;
  plan: Plan;
  faults?: Fault[];
}

/** One seed's surroundings, and the checkers that watch them. */
export class World {
  readonly scheduler = new Scheduler();
  /** Whatever is no process: people, supervisors and the plan. */
  readonly outside = new Actor(this.scheduler, "outside");
  readonly disk = new MemoryDisk(this.scheduler);
  readonly network: Network = new Network(this);
  readonly ledger = new Ledger();
  readonly plan: Plan;
  readonly schedule: Chance;
  readonly ids: Chance;
  readonly faults: Faults;
  readonly journal: Journal;
  readonly eventLogs: EventLogs;
  readonly progress: Progress;
  readonly spend: SpendCheck;
  readonly streams: Streams;
  readonly turns: Turns;
  /** The version of a user's code that each claim loaded, by the claim's blobs. */
  readonly loadedCode = new WeakMap<object, string>();
  /** The idempotency keys of the steps that have been attempted. */
  readonly attempted = new Set<string>();
  onCommitted: (transaction: Transaction) => void = () => {};

  constructor(
    { seed, plan, faults }: Scenario,
    readonly tables: Tables,
    readonly builtins: readonly Builtin[],
    readonly sabotage: Sabotage,
    traces: boolean,
  ) {
    this.plan = plan;
    this.schedule = new Chance(seed, "schedule");
    this.ids = new Chance(seed, "ids");
    this.faults = new Faults(plan, new Chance(seed, "faults"), this.scheduler, faults);
    this.journal = new Journal(this.scheduler, traces);
    this.eventLogs = new EventLogs(this.journal);
    this.progress = new Progress(plan, this.ledger, this.journal);
    this.spend = new SpendCheck(this.journal);
    this.streams = new Streams(this.ledger, this.journal);
    this.turns = new Turns(this.ledger, this.journal);
    tables.reset(this.scheduler);
  }

  committed(actor: Actor, lease: Lease | undefined, writes: Writes): void {
    const { ledger, journal } = this;
    const transaction = ledger.enter(actor, lease, writes, this.scheduler.now);
    noteTransaction(transaction, ledger, journal);
    checkLeases(transaction, journal);
    checkCancels(transaction, ledger, journal);
    checkIsolation(transaction, ledger, journal);
    this.eventLogs.check(transaction);
    this.progress.check(transaction);
    this.spend.check(writes.runs);
    this.streams.check(writes.chunks);
    this.turns.check(transaction);
    this.onCommitted(transaction);
  }

  refused(actor: Actor, lease: Lease, error: unknown): void {
    if ((error as { code?: string }).code === "stale_fence") noteRefusal(actor, lease, this.ledger, this.journal);
  }
}
