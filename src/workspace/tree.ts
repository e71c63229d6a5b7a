// Trees without a disk. A tree is named by its hash; paths in it are relative and use "/".

import { InputError } from "../base/errors.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import {
  byName,
  CHUNK_BYTES,
  damaged,
  EMPTY_TREE,
  type Entry,
  type FileEntry,
  isName,
  readContents,
  readFolder,
  readFolders,
  type Written,
  writeContent,
  writeFolder,
} from "./format.ts";
import { MAX_PATH_BYTES, SizeCheck } from "./limits.ts";

export { EMPTY_TREE };

type TreeEntry = Entry & { path: string };

/** Text, bytes, a file with a mode, a link, a whole tree as a folder, or `null` to remove what is there. */
export type FileSpec =
  | string
  | Uint8Array
  | { content: string | Uint8Array; mode: number }
  | { link: string }
  | { tree: string }
  | Entry
  | null;

export const joinPath = (folder: string, name: string): string => (folder === "" ? name : `${folder}/${name}`);

const partsOf = (path: string): string[] => path.split("/").filter((part) => part !== "" && part !== ".");

/** Every folder of a tree, each after its parent. The root has the path "". */
export async function* walkFolders(reader: BlobReader, tree: string): AsyncGenerator<[string, Written]> {
  const size = new SizeCheck();
  let level = [{ path: "", hash: tree }];
  while (level.length > 0) {
    const folders = await readFolders(
      reader,
      level.map(({ hash }) => hash),
    );
    const next: typeof level = [];
    for (const [at, { path }] of level.entries()) {
      if (path.length > MAX_PATH_BYTES) throw damaged(tree, "a path is too long");
      const folder = folders[at] as Written;
      for (const entry of folder.entries) {
        size.add(joinPath(path, entry.name), entry.kind === "file" ? entry.size : 0);
        if (entry.kind === "folder") next.push({ path: joinPath(path, entry.name), hash: entry.hash });
      }
      yield [path, folder];
    }
    level = next;
  }
}

/** Every file, link and folder, sorted by path. It reads no file's content. */
export async function listTree(reader: BlobReader, tree: string): Promise<TreeEntry[]> {
  const all: TreeEntry[] = [];
  for await (const [path, { entries }] of walkFolders(reader, tree)) {
    for (const entry of entries) all.push({ ...entry, path: joinPath(path, entry.name) });
  }
  return all.sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Links are not followed. A folder's `hash` is a tree of its own. */
export async function treeEntry(reader: BlobReader, tree: string, path: string): Promise<Entry | undefined> {
  let entry: Entry | undefined = { kind: "folder", name: "", mode: 0o755, hash: tree };
  for (const part of partsOf(path)) {
    if (entry?.kind !== "folder") return undefined;
    entry = (await readFolder(reader, entry.hash)).find(({ name }) => name === part);
  }
  return entry;
}

export async function readEntry(reader: BlobReader, file: FileEntry): Promise<Buffer> {
  const pieces: Buffer[] = [];
  for await (const batch of readContents(reader, [file])) pieces.push(...batch.map(({ bytes }) => bytes));
  return Buffer.concat(pieces);
}

/** `undefined` unless a plain file is at `path`. */
export async function readTreeFile(reader: BlobReader, tree: string, path: string): Promise<Buffer | undefined> {
  const entry = await treeEntry(reader, tree, path);
  return entry?.kind === "file" ? readEntry(reader, entry) : undefined;
}

/** Every plain file by path, all in memory: for small trees, such as a harness. */
export async function readTreeFiles(reader: BlobReader, tree: string): Promise<Map<string, Buffer>> {
  const files = (await listTree(reader, tree)).filter((entry) => entry.kind === "file");
  const pieces = new Map(files.map(({ path }): [string, Buffer[]] => [path, []]));
  for await (const batch of readContents(reader, files)) {
    for (const { file, bytes } of batch) pieces.get(file.path)?.push(bytes);
  }
  return new Map([...pieces].map(([path, parts]) => [path, Buffer.concat(parts)]));
}

async function entryFor(blobs: Blobs, name: string, spec: NonNullable<FileSpec>): Promise<Entry> {
  if (typeof spec === "string" || spec instanceof Uint8Array) {
    return entryFor(blobs, name, { content: spec, mode: 0o644 });
  }
  if ("kind" in spec) return { ...spec, name };
  if ("link" in spec) return { kind: "link", name, target: spec.link };
  if ("tree" in spec) return { kind: "folder", name, mode: 0o755, hash: spec.tree };
  const bytes = Buffer.from(spec.content);
  const pieces = Array.from({ length: Math.ceil(bytes.length / CHUNK_BYTES) }, (_, at) =>
    bytes.subarray(at * CHUNK_BYTES, (at + 1) * CHUNK_BYTES),
  );
  const { hash, size } = await writeContent(blobs, pieces);
  return { kind: "file", name, mode: spec.mode & 0o777, size, hash };
}

async function changeFolder(
  blobs: Blobs,
  tree: string,
  change: (entries: Map<string, Entry>) => Promise<void>,
): Promise<string> {
  const [before] = await readFolders(blobs, [tree]);
  const entries = new Map(before?.entries.map((entry) => [entry.name, entry]));
  await change(entries);
  return (await writeFolder(blobs, [...entries.values()].sort(byName), before)).hash;
}

type Edit = [parts: string[], spec: FileSpec];

function applyEdits(blobs: Blobs, tree: string, edits: Edit[]): Promise<string> {
  return changeFolder(blobs, tree, async (entries) => {
    const below = new Map<string, Edit[]>();
    for (const [[name = "", ...rest], spec] of edits) {
      if (rest.length > 0) {
        if (!below.has(name)) below.set(name, []);
        below.get(name)?.push([rest, spec]);
      } else if (spec === null) entries.delete(name);
      else entries.set(name, await entryFor(blobs, name, spec));
    }
    for (const [name, inner] of below) {
      const present = entries.get(name);
      const folder = present?.kind === "folder" ? present : undefined;
      if (!folder && inner.every(([, spec]) => spec === null)) continue;
      const hash = await applyEdits(blobs, folder?.hash ?? EMPTY_TREE, inner);
      entries.set(name, { kind: "folder", name, mode: folder?.mode ?? 0o755, hash });
    }
  });
}

/** A tree of the given files, by path. With `base`, that tree with these paths replaced or removed. */
export async function buildTree(
  blobs: Blobs,
  files: Record<string, FileSpec> | Map<string, FileSpec>,
  base: string = EMPTY_TREE,
): Promise<string> {
  const edits = [...(files instanceof Map ? files : Object.entries(files))].map(([path, spec]): Edit => {
    const parts = partsOf(path);
    const fits = Buffer.byteLength(path) <= MAX_PATH_BYTES;
    if (fits && parts.length > 0 && parts.every(isName) && !path.startsWith("/")) return [parts, spec];
    throw new InputError("bad_path", `${JSON.stringify(path.slice(0, 200))} is not a path inside the folder.`);
  });
  return applyEdits(blobs, base, edits);
}

/** Lays each tree over the one before. Folders merge; anything else, a link too, is replaced. */
export async function overlayTrees(blobs: Blobs, base: string, ...layers: string[]): Promise<string> {
  let tree = base;
  for (const layer of layers) {
    if (layer === tree) continue;
    tree = await changeFolder(blobs, tree, async (entries) => {
      for (const over of await readFolder(blobs, layer)) {
        const under = entries.get(over.name);
        const merges = over.kind === "folder" && under?.kind === "folder";
        entries.set(over.name, merges ? { ...over, hash: await overlayTrees(blobs, under.hash, over.hash) } : over);
      }
    });
  }
  return tree;
}

/** Makes a tree of one run readable in another. Its hash stays the same. */
export async function copyTree(from: BlobReader, to: Blobs, tree: string): Promise<string> {
  const files = new Map<string, FileEntry>();
  for await (const [, { entries }] of walkFolders(from, tree)) {
    await writeFolder(to, entries);
    for (const entry of entries) if (entry.kind === "file") files.set(`${entry.size} ${entry.hash}`, entry);
  }
  for await (const batch of readContents(from, files.values())) {
    for (const { file, bytes, index } of batch) {
      if (index === 0 && file.size > CHUNK_BYTES) await to.put((await from.get([file.hash]))[0] as Buffer);
      await to.put(bytes);
    }
  }
  return tree;
}
