import type { BlobReader } from "../../store/blobs.ts";
import type { Clock } from "../../store/clock.ts";
import { readBlobs } from "../../store/operations/blobs.ts";
import { listEvents, listHistory } from "../../store/operations/events.ts";
import { listItems, readItem } from "../../store/operations/items.ts";
import {
  branchRows,
  listCheckpoints,
  listRuns,
  toBranches,
  toCheckpoint,
  toSummary,
} from "../../store/operations/look.ts";
import { heldUpBy } from "../../store/operations/progress.ts";
import { resolveBranch, resolveCheckpoint, resolveRun } from "../../store/operations/resolve.ts";
import type { BranchRow } from "../../store/operations/rows.ts";
import { loadState } from "../../store/operations/state.ts";
import { listWorkers } from "../../store/operations/workers.ts";
import type { Branch, BranchSummary, Checkpoint, Event, Item, Run, WorkerRecord } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";
import { decode } from "../../store/values/decode.ts";
import { Packer, readValues } from "../../store/values/pack.ts";
import { unseal } from "../../store/values/seal.ts";
import { StateTree } from "../../store/values/state-tree.ts";
import type { EventQuery, Page, Reader } from "../client-api.ts";
import type { BranchInput } from "../definition.ts";
import { Doorbell } from "../doorbell.ts";
import { viewOf } from "../mods.ts";
import { ChunkReader, type FollowOptions, type StreamChunk } from "../relay.ts";
import { WarmThreads } from "../warm-threads.ts";

const EVENTS_PER_PAGE = 500;
const POLL_MS = 200;

export class StoreReader implements Reader {
  /** Filled by the workers that run in this process for this client. */
  protected readonly warm = new WarmThreads();
  private relay: ChunkReader | undefined;

  constructor(
    readonly store: Store,
    protected readonly clock: Clock,
  ) {}

  runs(page: Page = {}): Promise<Run[]> {
    return this.store.read(listRuns, page);
  }

  async run(run: string): Promise<Run> {
    const [found] = await this.store.read(listRuns, {}, await this.store.read(resolveRun, run));
    // Pruned between the two reads: looking again says so.
    return found ?? this.run(run);
  }

  async branches(run: string, page: Page = {}): Promise<Branch[]> {
    return this.store.read(toBranches, await this.rowsOf(run, page));
  }

  async branchSummaries(run: string, query: Page & { changedAfter?: number } = {}): Promise<BranchSummary[]> {
    return (await this.rowsOf(run, query)).map(toSummary);
  }

  async status(branch: string): Promise<Branch> {
    return this.toBranch(await this.store.read(resolveBranch, branch));
  }

  async input(branch: string): Promise<unknown> {
    return (await this.inputOf(await this.store.read(resolveBranch, branch))).input;
  }

  async blockers(branch: string): Promise<Branch[]> {
    const { id } = await this.store.read(resolveBranch, branch);
    return this.store.read(toBranches, (await this.store.read(heldUpBy, id)).blockers);
  }

  async checkpoints(branch: string, page: Page = {}): Promise<Checkpoint[]> {
    return this.store.read(listCheckpoints, (await this.store.read(resolveBranch, branch)).id, page);
  }

  async checkpoint(checkpoint: string): Promise<Checkpoint> {
    return toCheckpoint(await this.store.read(resolveCheckpoint, checkpoint));
  }

  async show(checkpoint: string): Promise<Checkpoint & { state: Record<string, unknown> }> {
    const found = await this.checkpoint(checkpoint);
    const loaded = await this.store.read(loadState, found.runId, found.checkpointId);
    return { ...found, state: viewOf(new StateTree(new Packer(String), loaded)) };
  }

  async events(run: string, query: EventQuery = {}): Promise<Event[]> {
    const runId = await this.store.read(resolveRun, run);
    const branch = query.branchId === undefined ? undefined : await this.store.read(resolveBranch, query.branchId);
    if (branch && branch.run_id !== runId) return [];
    return this.store.read(listEvents, runId, { ...query, branchId: branch?.id });
  }

  async history(branch: string, types?: readonly string[]): Promise<Event[]> {
    return this.store.read(listHistory, await this.store.read(resolveBranch, branch), types);
  }

  async *follow(
    run: string,
    { after = 0, signal }: { after?: number; signal?: AbortSignal } = {},
  ): AsyncIterable<Event> {
    const runId = await this.store.read(resolveRun, run);
    let last = after;
    for await (const _ of this.changes(runId, signal)) {
      for (let full = true; full && !signal?.aborted; ) {
        const page = await this.store.read(listEvents, runId, { after: last, limit: EVENTS_PER_PAGE });
        yield* page;
        last = page.at(-1)?.seq ?? last;
        full = page.length === EVENTS_PER_PAGE;
      }
    }
  }

  chunks(branchId: string, options?: FollowOptions): AsyncIterable<StreamChunk[]> {
    this.relay ??= new ChunkReader(this.store, this.clock);
    return this.relay.follow(branchId, options);
  }

  blobsOf(runId: string): BlobReader {
    return { get: (hashes) => this.store.read(readBlobs, runId, hashes) };
  }

  item(namespace: readonly string[], key: string): Promise<Item | undefined> {
    return this.store.read(readItem, namespace, key);
  }

  items(namespace: readonly string[], page?: Page): Promise<Item[]> {
    return this.store.read(listItems, namespace, page);
  }

  workers(): Promise<WorkerRecord[]> {
    return this.store.read(listWorkers);
  }

  /** Yields at once, and then whenever the run may have changed, until the signal fires. */
  protected async *changes(runId: string, signal: AbortSignal | undefined): AsyncIterable<void> {
    const bell = new Doorbell(this.clock);
    const stopListening = this.store.database.listen((changed) => changed === runId && bell.ring());
    signal?.addEventListener("abort", bell.ring);
    try {
      while (!signal?.aborted) {
        yield;
        await bell.wait(POLL_MS);
      }
    } finally {
      stopListening();
      signal?.removeEventListener("abort", bell.ring);
    }
  }

  protected async toBranch(row: BranchRow): Promise<Branch> {
    if (row.result === null && row.wait_reason === null) return { ...toSummary(row), result: null, waiting: null };
    const warm = row.result && this.warm.takeResult(row.line_id, unseal(row.result, `The result of branch ${row.id}`));
    if (warm) return { ...toSummary(row), result: decode(warm), waiting: null };
    return (await this.store.read(toBranches, [row]))[0] as Branch;
  }

  async inputOf(row: BranchRow): Promise<BranchInput> {
    return (await this.store.read(readValues, row.run_id, [row.input]))[0] as BranchInput;
  }

  private async rowsOf(run: string, query: Page & { changedAfter?: number }): Promise<BranchRow[]> {
    return this.store.read(branchRows, await this.store.read(resolveRun, run), query);
  }
}
