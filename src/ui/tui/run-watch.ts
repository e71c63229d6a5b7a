import type { Reader } from "../../runtime/client-api.ts";
import { type ChildCounts, readOutline } from "../../store/operations/browse.ts";
import type { BranchSummary, Run } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";
import { isPinned } from "./tree.ts";

const TICK_SHOWN_MS = 8_000;
export const BRANCHES_A_PAGE = 500;
/** An outline that took longer than this is read again only after a rest of ten times as long. */
const QUICK_MS = 20;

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

/** The branches of one run that the screen needs. The others stay in the database, and are only counted. */
export class RunWatch {
  /** Oldest first. A new map whenever it changes. */
  branches = new Map<string, BranchSummary>();
  counts: ChildCounts = new Map();
  /** The search has more matches than are held. */
  isCut = false;
  /** The branches that changed hands while watching, and the last such change. */
  readonly takenOver = new Set<string>();
  takeover: Takeover | undefined;
  /** The last event that `branches` reflects. */
  seq: number | undefined;
  private readonly ticks = new Map<string, FenceTick>();
  private readonly asked = { ids: new Set<string>(), pages: new Map<string, number>(), words: [] as readonly string[] };
  /** Unset when it must be read again at once. */
  private outline: { seq: number; restUntil: number } | undefined;

  constructor(
    private readonly reader: Reader & { store: Store },
    public run: Run,
  ) {}

  async refresh(): Promise<void> {
    const { reader, seq } = this;
    const run = await reader.run(this.run.runId);
    this.run = run;
    if (seq !== undefined && run.lastSeq !== seq) {
      const changed = await reader.branchSummaries(run.runId, { changedAfter: seq });
      await this.noteTakeovers(seq);
      const kept = changed.filter((branch) => this.branches.has(branch.branchId) || isPinned(branch));
      this.replace([...this.branches.values(), ...kept]);
      if (kept.some(({ parentBranchId }) => parentBranchId && !this.branches.has(parentBranchId)))
        this.outline = undefined;
    }
    this.seq = run.lastSeq;
    await this.readAsked();
  }

  /** Keeps this branch among those held, from the next read on. */
  hold(branchId: string): void {
    this.asked.ids.add(branchId);
    if (!this.branches.has(branchId)) this.outline = undefined;
  }

  isListing = (parentId: string): boolean => this.asked.pages.has(parentId);

  /** Holds one more page of this branch's children, from the next read on. */
  listMore(parentId: string): void {
    this.asked.pages.set(parentId, (this.asked.pages.get(parentId) ?? 0) + BRANCHES_A_PAGE);
    this.outline = undefined;
  }

  stopListing(parentId: string): void {
    this.asked.pages.delete(parentId);
  }

  search(words: readonly string[]): void {
    if (words.join(" ") !== this.asked.words.join(" ")) this.outline = undefined;
    this.asked.words = words;
  }

  async readAsked(): Promise<void> {
    const { outline, asked, run } = this;
    const began = performance.now();
    if (outline && (outline.seq === run.lastSeq || began < outline.restUntil)) return;
    const search = { words: asked.words, limit: BRANCHES_A_PAGE };
    const ids = [...asked.ids, ...this.takenOver];
    const read = await this.reader.store.read(readOutline, run.runId, { ids, pages: asked.pages, search });
    // A fence that rose just now is left to the next poll, which tells a takeover by the owner that it last saw.
    const before = (branch: BranchSummary): BranchSummary => this.branches.get(branch.branchId) ?? branch;
    this.replace(read.branches.map((one) => (before(one).leaseGeneration < one.leaseGeneration ? before(one) : one)));
    ({ counts: this.counts, isCut: this.isCut } = read);
    const ms = performance.now() - began;
    this.outline = { seq: run.lastSeq, restUntil: ms > QUICK_MS ? began + 10 * ms : 0 };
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

  private replace(branches: readonly BranchSummary[]): void {
    for (const { branchId, leaseGeneration: to } of branches) {
      const from = this.branches.get(branchId)?.leaseGeneration ?? 0;
      if (from > 0 && to > from) this.ticks.set(branchId, { from, to, at: Date.now() });
    }
    this.branches = new Map(branches.map((branch) => [branch.branchId, branch]));
  }
}
