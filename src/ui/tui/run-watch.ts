import type { Reader } from "../../runtime/client-api.ts";
import type { BranchSummary, Run } from "../../store/records.ts";

const TICK_SHOWN_MS = 8_000;

/** A rise of a branch's fence that was seen while watching. */
export interface FenceTick {
  from: number;
  to: number;
  at: number;
}

export interface Takeover extends FenceTick {
  branch: string;
  loser: string | null;
  winner: string;
}

/** One run's branches, kept current by reading only those that changed. */
export class RunWatch {
  readonly branches = new Map<string, BranchSummary>();
  /** The branches that changed hands while watching, and the last such change. */
  readonly takenOver = new Set<string>();
  takeover: Takeover | undefined;
  /** The last event that `branches` reflects. */
  seq: number | undefined;
  private readonly ticks = new Map<string, FenceTick>();

  constructor(
    private readonly reader: Reader,
    public run: Run,
  ) {}

  async refresh(): Promise<void> {
    const { reader, seq } = this;
    const run = await reader.run(this.run.runId);
    this.run = run;
    if (run.lastSeq === seq) return;
    if (seq !== undefined) await this.noteTakeovers(seq);
    for (const branch of await reader.branchSummaries(run.runId, { changedAfter: seq })) this.update(branch);
    this.seq = run.lastSeq;
  }

  /** A heartbeat writes no event, so the leases on screen are read on their own. */
  async refreshLeases(branchIds: readonly string[]): Promise<void> {
    for (const id of branchIds) {
      const known = this.branches.get(id);
      if (known?.status !== "running") continue;
      const { leaseGeneration, leaseExpiresAt } = await this.reader.status(id);
      if (leaseGeneration === known.leaseGeneration && leaseExpiresAt !== null) known.leaseExpiresAt = leaseExpiresAt;
    }
  }

  recentTick(branchId: string): FenceTick | undefined {
    const tick = this.ticks.get(branchId);
    return tick && Date.now() - tick.at < TICK_SHOWN_MS ? tick : undefined;
  }

  private async noteTakeovers(after: number): Promise<void> {
    for (const event of await this.reader.events(this.run.runId, { after, types: ["claimed"] })) {
      const claim = event.data as { reclaimed: boolean; worker_id: string; lease_generation: number };
      const known = this.branches.get(event.branchId);
      if (!claim.reclaimed || !known || known.leaseGeneration >= claim.lease_generation) continue;
      const [from, to] = [claim.lease_generation - 1, claim.lease_generation];
      this.takenOver.add(event.branchId);
      this.takeover = {
        branch: known.name,
        loser: known.leaseOwner,
        winner: claim.worker_id,
        from,
        to,
        at: Date.now(),
      };
    }
  }

  private update(branch: BranchSummary): void {
    const from = this.branches.get(branch.branchId)?.leaseGeneration ?? 0;
    const to = branch.leaseGeneration;
    if (from > 0 && to > from) this.ticks.set(branch.branchId, { from, to, at: Date.now() });
    this.branches.set(branch.branchId, branch);
  }
}
