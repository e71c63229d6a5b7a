// How trees are stored. A folder is a blob of JSON: `{"entries": [...]}`, or `{"shards": [...]}` once it has many
// names, so that a change in a folder of any size rewrites a few small blobs. Equal folders have equal hashes.

import { MetaHarnessError } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import { type Disk, pause } from "./disk.ts";

/** A file up to this size is one blob. A larger one is a list of blobs of this size. */
export const CHUNK_BYTES = 1024 * 1024;

const SHARDS = 16;
const MAX_ENTRIES_IN_BLOB = 32;
const MAX_SHARD_DEPTH = 8;
const BLOBS_AT_ONCE = 512;

export interface FileEntry {
  kind: "file";
  name: string;
  mode: number;
  size: number;
  hash: string;
}

interface FolderEntry {
  kind: "folder";
  name: string;
  mode: number;
  /** The folder's own tree. */
  hash: string;
}

interface LinkEntry {
  kind: "link";
  name: string;
  target: string;
}

export type Entry = FileEntry | FolderEntry | LinkEntry;

type Row = [name: string, target: string] | [name: string, mode: number, hash: string, size?: number];

type TreeBlob = { entries: Entry[] } | { shards: (string | null)[] };

/** What was written for a folder, kept so that the next write can skip the shards that are the same. */
export interface Written {
  hash: string;
  entries: readonly Entry[];
  shards?: (Written | undefined)[];
}

const EMPTY_FOLDER = Buffer.from(JSON.stringify({ entries: [] }));

/** The tree with nothing in it. It can be read in any run, without being stored. */
export const EMPTY_TREE: string = hashOf(EMPTY_FOLDER);

export const byName = (a: { name: string }, b: { name: string }): number => (a.name < b.name ? -1 : 1);

export const isName = (name: string): boolean => !/^\.{0,2}$|[/\0]/.test(name);

export const damaged = (hash: string, why: string): MetaHarnessError =>
  new MetaHarnessError("bad_tree", `The stored files ${hash.slice(0, 12)} are damaged: ${why}.`);

/** Four bits of the name's FNV-1a hash. */
function shardOf(name: string, depth: number): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return ((hash ^ (hash >>> 16)) >>> (4 * depth)) % SHARDS;
}

function rowOf(entry: Entry): Row {
  if (entry.kind === "link") return [entry.name, entry.target];
  if (entry.kind === "folder") return [entry.name, entry.mode, entry.hash];
  return [entry.name, entry.mode, entry.hash, entry.size];
}

export function sameEntry(a: Entry, b: Entry | undefined): boolean {
  if (a === b) return true;
  if (a.name !== b?.name) return false;
  if (a.kind === "link") return b.kind === "link" && a.target === b.target;
  const sameSize = a.kind === "folder" || (b.kind === "file" && a.size === b.size);
  return a.kind === b.kind && a.mode === b.mode && a.hash === b.hash && sameSize;
}

/** `entries` are sorted by name. */
export async function writeFolder(
  blobs: Blobs,
  entries: readonly Entry[],
  before?: Written,
  depth = 0,
): Promise<Written> {
  if (before?.entries.length === entries.length && entries.every((e, at) => sameEntry(e, before.entries[at]))) {
    return before;
  }
  if (entries.length <= MAX_ENTRIES_IN_BLOB || depth === MAX_SHARD_DEPTH) {
    return { entries, hash: await blobs.put(Buffer.from(JSON.stringify({ entries: entries.map(rowOf) }))) };
  }
  const groups = Array.from({ length: SHARDS }, (): Entry[] => []);
  for (const entry of entries) groups[shardOf(entry.name, depth)]?.push(entry);
  const shards: (Written | undefined)[] = [];
  for (const [at, group] of groups.entries()) {
    shards.push(group.length > 0 ? await writeFolder(blobs, group, before?.shards?.[at], depth + 1) : undefined);
  }
  const index = JSON.stringify({ shards: shards.map((shard) => shard?.hash ?? null) });
  return { entries, shards, hash: await blobs.put(Buffer.from(index)) };
}

// A tree may come from an imported archive, so no name in it is trusted to stay inside its folder.
function entryOf([name, second, hash, size]: Row): Entry {
  if (typeof name !== "string" || !isName(name)) throw new Error(`${JSON.stringify(name)} is not a file name`);
  if (typeof second === "string") return { kind: "link", name, target: second };
  if (typeof hash !== "string") throw new Error(`${name} has no hash`);
  const mode = second & 0o777;
  if (size === undefined) return { kind: "folder", name, mode, hash };
  if (!Number.isSafeInteger(size) || size < 0) throw new Error(`${name} has no size`);
  return { kind: "file", name, mode, size, hash };
}

function parseTreeBlob(hash: string, bytes: Buffer): TreeBlob {
  try {
    const { entries, shards } = JSON.parse(bytes.toString());
    return shards?.length === SHARDS ? { shards } : { entries: entries.map(entryOf) };
  } catch (cause) {
    throw damaged(hash, (cause as Error).message);
  }
}

/** Reads many folders in few round trips. Each has its entries sorted by name. */
export async function readFolders(reader: BlobReader, trees: readonly string[]): Promise<Written[]> {
  const folders: Written[] = [];
  for (let start = 0; start < trees.length; start += BLOBS_AT_ONCE) {
    const batch = trees.slice(start, start + BLOBS_AT_ONCE);
    const wanted = [...new Set(batch)].filter((hash) => hash !== EMPTY_TREE);
    const bytes = wanted.length > 0 ? await reader.get(wanted) : [];
    const parsed = wanted.map((hash, at) => ({ hash, ...parseTreeBlob(hash, bytes[at] as Buffer) }));
    const inner = parsed.flatMap((blob) => ("shards" in blob ? blob.shards.filter((hash) => hash !== null) : []));
    const known = new Map((await readFolders(reader, inner)).map((shard) => [shard.hash, shard]));
    for (const blob of parsed) {
      const shards = "shards" in blob ? blob.shards.map((hash) => (hash ? known.get(hash) : undefined)) : undefined;
      const entries = "entries" in blob ? blob.entries : (shards ?? []).flatMap((shard) => shard?.entries ?? []);
      entries.sort(byName);
      const twice = entries.find((entry, at) => entry.name === entries[at + 1]?.name);
      if (twice) throw damaged(blob.hash, `${twice.name} is listed twice`);
      known.set(blob.hash, { hash: blob.hash, entries, shards });
    }
    for (const hash of batch) folders.push(known.get(hash) ?? { hash, entries: [] });
  }
  return folders;
}

export async function readFolder(reader: BlobReader, tree: string): Promise<readonly Entry[]> {
  return (await readFolders(reader, [tree]))[0]?.entries ?? [];
}

export interface Content {
  hash: string;
  size: number;
  chunks: string[];
}

/** Chunks among `stored` are not sent again, so a file that grew costs its new end. */
export async function writeContent(
  blobs: Pick<Blobs, "put">,
  pieces: Iterable<Uint8Array>,
  stored: readonly string[] = [],
  disk?: Disk,
): Promise<Content> {
  const chunks: string[] = [];
  let size = 0;
  for (const piece of pieces) {
    if (disk?.mustPause?.()) await pause();
    const before = stored[chunks.length];
    chunks.push(before !== undefined && before === hashOf(piece) ? before : await blobs.put(piece));
    size += piece.length;
  }
  if (size > CHUNK_BYTES) return { size, chunks, hash: await blobs.put(Buffer.from(chunks.join("\n"))) };
  return { size, chunks, hash: chunks[0] ?? (await blobs.put(Buffer.alloc(0))) };
}

export async function chunksOf(reader: BlobReader, file: Pick<FileEntry, "hash" | "size">): Promise<string[]> {
  if (file.size <= CHUNK_BYTES) return [file.hash];
  const chunks = String((await reader.get([file.hash]))[0]).split("\n");
  if (chunks.length !== Math.ceil(file.size / CHUNK_BYTES)) throw damaged(file.hash, "a file has the wrong size");
  return chunks;
}

interface Piece<File> {
  file: File;
  bytes: Buffer;
  /** Of the file, and this piece's place among them. */
  chunks: string[];
  index: number;
}

/** The content of many files, in order, in batches of a few megabytes. Every file gives at least one piece. */
export async function* readContents<File extends Pick<FileEntry, "hash" | "size">>(
  reader: BlobReader,
  files: Iterable<File>,
): AsyncGenerator<Piece<File>[]> {
  let batch: Omit<Piece<File>, "bytes">[] = [];
  let batchBytes = 0;
  async function take(): Promise<Piece<File>[]> {
    const wanted = batch;
    batch = [];
    batchBytes = 0;
    const contents = await reader.get(wanted.map(({ chunks, index }) => chunks[index] as string));
    return wanted.map(({ file, chunks, index }, at) => {
      const bytes = contents[at] as Buffer;
      const expected = Math.min(CHUNK_BYTES, file.size - index * CHUNK_BYTES);
      if (bytes.length !== expected) throw damaged(file.hash, "a file has the wrong size");
      return { file, chunks, index, bytes };
    });
  }
  for (const file of files) {
    const chunks = file.size <= CHUNK_BYTES ? [file.hash] : await chunksOf(reader, file);
    for (const index of chunks.keys()) {
      batch.push({ file, chunks, index });
      batchBytes += Math.min(file.size, CHUNK_BYTES);
      if (batch.length === BLOBS_AT_ONCE || batchBytes >= 4 * CHUNK_BYTES) yield await take();
    }
  }
  if (batch.length > 0) yield await take();
}
