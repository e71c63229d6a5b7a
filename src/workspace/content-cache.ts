// Every trial of a task restores nearly the same files, twice. Reading them from the database costs more than writing
// them, so the process keeps what it has read, already checked, in one temporary file that has no name.
import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writevSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { BlobReader } from "../store/blobs.ts";

const MAX_BYTES = 2 ** 30;
const MAX_BLOBS = 500_000;
const KEPT_FOR_MS = 5 * 60_000;

interface Cache {
  file: number;
  size: number;
  places: Map<string, { start: number; length: number }>;
  expiry: NodeJS.Timeout;
}

let cache: Cache | undefined;
let queue: Promise<unknown> = Promise.resolve();

function drop(): void {
  if (!cache) return;
  clearTimeout(cache.expiry);
  closeSync(cache.file);
  cache = undefined;
}

function create(): Cache {
  const path = join(tmpdir(), `meta-harness-${randomUUID()}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return { file, size: 0, places: new Map(), expiry: setTimeout(drop, KEPT_FOR_MS).unref() };
}

function keep(hashes: readonly string[], contents: Buffer[]): void {
  if (cache && (cache.size > MAX_BYTES || cache.places.size > MAX_BLOBS)) drop();
  try {
    cache ??= create();
    const end = cache.size + writevSync(cache.file, contents, cache.size);
    for (const [at, { length }] of contents.entries()) {
      cache.places.set(hashes[at] as string, { start: cache.size, length });
      cache.size += length;
    }
    if (cache.size !== end) drop();
  } catch {
    // A full disk: the database still has everything.
    drop();
  }
}

function lookUp(hash: string): Buffer | undefined {
  const place = cache?.places.get(hash);
  if (!cache || !place) return undefined;
  const bytes = Buffer.allocUnsafe(place.length);
  return readSync(cache.file, bytes, 0, place.length, place.start) === place.length ? bytes : undefined;
}

async function read(reader: BlobReader, hashes: readonly string[]): Promise<Buffer[]> {
  cache?.expiry.refresh();
  const found = hashes.map(lookUp);
  const missing = hashes.filter((_, at) => !found[at]);
  const fetched = missing.length > 0 ? await reader.get(missing) : [];
  if (missing.length > 0) keep(missing, fetched);
  let next = 0;
  return found.map((bytes) => bytes ?? (fetched[next++] as Buffer));
}

export const withContentCache = (reader: BlobReader): BlobReader => ({
  get(hashes) {
    // One at a time, or trials that start together would each fetch the same blobs.
    const contents = queue.then(() => read(reader, hashes));
    queue = contents.catch(() => {});
    return contents;
  },
});
