import { InputError } from "../../base/errors.ts";
import {
  type EndedRun,
  endedRuns,
  removeAbandoned,
  removeRun,
  runCalledExactly,
  sweepBlobs,
  unheldBlobs,
} from "../../store/operations/prune.ts";
import { interruptedRuns } from "../../store/operations/threads.ts";
import type { Store } from "../../store/store.ts";

export interface PruneRequest {
  /** Names or whole ids. Without it, every finished run, and idle threads too if an age is given. */
  runs?: readonly string[];
  olderThanMs?: number;
}

export interface Pruned {
  runs: { id: string; name: string }[];
  blobs: number;
  bytes: number;
}

/** A run is finished when all its branches are, so one with a live fork is never chosen. */
export async function prunable(store: Store, { runs, olderThanMs }: PruneRequest): Promise<Pruned["runs"]> {
  const ended = await store.read(endedRuns, olderThanMs ?? 0);
  const endedIds = new Set(ended.map(({ id }) => id));
  const named = new Set<string>();
  for (const run of runs ?? []) {
    const id = await store.read(runCalledExactly, run);
    if (id === undefined) {
      throw new InputError(
        "unknown_run",
        `No run has the name or the whole id ${JSON.stringify(run)}. List them with: meta-harness runs`,
      );
    }
    if (!endedIds.has(id)) {
      throw new InputError(
        "run_in_use",
        `Run ${run} has a branch that has not ended, or ended too recently. Cancel it first.`,
      );
    }
    named.add(id);
  }
  // A served thread's turn ends at a question, yet the thread waits as a branch does.
  const asking = new Set(runs || olderThanMs === undefined ? [] : await store.read(interruptedRuns));
  const isIdle = (run: EndedRun): boolean => !run.is_thread || (olderThanMs !== undefined && !asking.has(run.id));
  const chosen = ended.filter((run) => (runs ? named.has(run.id) : isIdle(run)));
  return chosen.map(({ id, name }) => ({ id, name }));
}

/** Removes finished runs, then the blobs that no run holds. Workers may be running. */
export async function prune(store: Store, request: PruneRequest = {}): Promise<Pruned> {
  const pruned: Pruned = { runs: [], blobs: 0, bytes: 0 };
  for (const run of await prunable(store, request)) {
    if (await store.write(removeRun, run.id, request.olderThanMs)) pruned.runs.push(run);
  }
  await store.write(removeAbandoned);
  for (let hashes = await store.read(unheldBlobs, ""); hashes.length > 0; ) {
    for (const size of await store.write(sweepBlobs, hashes)) {
      pruned.blobs++;
      pruned.bytes += size;
    }
    hashes = await store.read(unheldBlobs, hashes.at(-1) as string);
  }
  await store.database.shrink?.();
  return pruned;
}
