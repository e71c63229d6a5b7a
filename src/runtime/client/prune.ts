import { InputError } from "../../base/errors.ts";
import { finishedRuns, removeAbandoned, removeRun, sweepBlobs, unheldBlobs } from "../../store/operations/prune.ts";
import { resolveRun } from "../../store/operations/resolve.ts";
import type { Store } from "../../store/store.ts";

export interface PruneRequest {
  /** Only these; else every finished run. */
  runs?: readonly string[];
  olderThanMs?: number;
}

export interface Pruned {
  runs: { id: string; name: string }[];
  blobs: number;
  bytes: number;
}

/** A run is finished when all its branches are, so one with a live fork is never chosen. */
export async function prunable(store: Store, { runs = [], olderThanMs = 0 }: PruneRequest): Promise<Pruned["runs"]> {
  const finished = await store.read(finishedRuns, olderThanMs);
  const named = new Set<string>();
  for (const run of runs) {
    const id = await store.read(resolveRun, run);
    if (!finished.some((candidate) => candidate.id === id)) {
      throw new InputError(
        "run_in_use",
        `Run ${run} has a branch that has not ended, or ended too recently. Cancel it first.`,
      );
    }
    named.add(id);
  }
  return runs.length > 0 ? finished.filter(({ id }) => named.has(id)) : finished;
}

/** Removes finished runs, then the blobs that no run holds. Workers may be running. */
export async function prune(store: Store, request: PruneRequest = {}): Promise<Pruned> {
  const pruned: Pruned = { runs: [], blobs: 0, bytes: 0 };
  for (const run of await prunable(store, request)) if (await store.write(removeRun, run.id)) pruned.runs.push(run);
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
