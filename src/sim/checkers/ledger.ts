import type { Lease } from "../../store/operations/commit.ts";
import type { Actor } from "../world/scheduler.ts";
import { type BranchFacts, type CheckpointFacts, EPOCH_MS, type EventFacts, type Writes } from "../world/tables.ts";

/** A branch as the triggers last reported it. */
export interface KnownBranch extends BranchFacts {
  /** Its name in traces and messages. */
  label: string;
  /** Whether its line began with a spawn. */
  isChild: boolean;
  /** The process that made the newest claim. */
  owner: Actor | undefined;
}

/** One write to a branch's row. */
export interface Move {
  branch: KnownBranch;
  before: KnownBranch | undefined;
  after: BranchFacts;
}

export interface Transaction {
  actor: Actor;
  /** By the database's clock. */
  now: number;
  /** For a worker's commit: its lease, and its branch as it was before. */
  writer: { lease: Lease; before: KnownBranch } | undefined;
  isEmpty: boolean;
  moves: Move[];
  checkpoints: CheckpointFacts[];
  events: (EventFacts & { branch: KnownBranch })[];
  rewritten: KnownBranch[];
  removedRuns: string[];
}

export const isLive = ({ status }: BranchFacts): boolean =>
  status === "created" || status === "running" || status === "waiting";

/** The simulator's own record of what was committed. It forgets nothing, also after `prune`. */
export class Ledger {
  readonly branches = new Map<string, KnownBranch>();
  readonly live = new Set<KnownBranch>();
  readonly roots: KnownBranch[] = [];
  readonly checkpoints: CheckpointFacts[] = [];
  readonly prunedRuns = new Set<string>();
  private readonly namesakes = new Map<string, number>();

  branch(id: string): KnownBranch {
    return this.branches.get(id) as KnownBranch;
  }

  enter(actor: Actor, lease: Lease | undefined, writes: Writes, elapsedMs: number): Transaction {
    const writer = lease && { lease, before: { ...this.branch(lease.branchId) } };
    const moves = writes.branches.map((facts) => this.move(actor, facts));
    const removedRuns = writes.removedRuns.map(({ id }) => id);
    for (const runId of removedRuns) this.prunedRuns.add(runId);
    this.checkpoints.push(...writes.checkpoints);
    return {
      actor,
      now: EPOCH_MS + elapsedMs,
      writer,
      isEmpty:
        moves.length + writes.events.length + writes.checkpoints.length + writes.runs.length + writes.others.length ===
        0,
      moves,
      checkpoints: writes.checkpoints,
      events: writes.events.map((event) => Object.assign(event, { branch: this.branch(event.branch_id) })),
      rewritten: writes.rewritten.map(({ branch_id }) => this.branch(branch_id)),
      removedRuns,
    };
  }

  private move(actor: Actor, after: BranchFacts): Move {
    const known = this.branches.get(after.id);
    const before = known && { ...known };
    const branch = known ? Object.assign(known, after) : this.add(after);
    if (after.status === "running" && after.fence !== before?.fence) branch.owner = actor;
    if (isLive(after)) this.live.add(branch);
    else this.live.delete(branch);
    return { branch, before, after };
  }

  private add(facts: BranchFacts): KnownBranch {
    const number = (this.namesakes.get(facts.name) ?? 0) + 1;
    this.namesakes.set(facts.name, number);
    const isChild = (this.branches.get(facts.line_id) ?? facts).kind === "child";
    const branch = {
      ...facts,
      label: number === 1 ? facts.name : `${facts.name}~${number}`,
      isChild,
      owner: undefined,
    };
    this.branches.set(facts.id, branch);
    if (facts.kind === "root") this.roots.push(branch);
    return branch;
  }
}
