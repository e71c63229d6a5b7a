import { mkdirSync } from "node:fs";
import { InputError, messageOf } from "../base/errors.ts";
import type { BlobReader } from "../store/blobs.ts";
import { withContentCache } from "./content-cache.ts";
import { type Disk, pause, realDisk } from "./disk.ts";
import { type FileEntry, readContents } from "./format.ts";
import { Seen } from "./scan.ts";
import { walkFolders } from "./tree.ts";

/** Fewer are read from the database in no time. */
const FILES_WORTH_CACHING = 1_000;

/**
 * Writes a tree into an empty folder, and gives every path written, the folder first. Each path is made new, so
 * no write can go through a link.
 */
export async function writeTree(reader: BlobReader, tree: string, folder: string, disk: Disk): Promise<Seen[]> {
  const root = new Seen("", folder);
  const all = [root];
  const folders = new Map([[folder, root]]);
  for await (const [path, written] of walkFolders(reader, tree)) {
    if (disk.mustPause?.()) await pause();
    const parent = folders.get(path === "" ? folder : `${folder}/${path}`) as Seen;
    parent.written = written;
    parent.children = written.entries.map((entry) => {
      const seen = new Seen(entry.name, `${parent.path}/${entry.name}`);
      seen.entry = entry;
      seen.changed = false;
      if (entry.kind === "folder") folders.set(seen.path, seen);
      all.push(seen);
      return seen;
    });
  }

  const files: (Omit<FileEntry, "kind" | "name"> & { seen: Seen })[] = [];
  for (const seen of all) {
    if (disk.mustPause?.()) await pause();
    if (seen.entry?.kind === "folder") disk.createFolder(seen.path);
    if (seen.entry?.kind === "link") disk.createLink(seen.path, seen.entry.target);
    if (seen.entry?.kind === "file")
      files.push({ hash: seen.entry.hash, size: seen.entry.size, mode: seen.entry.mode, seen });
  }
  const source = files.length < FILES_WORTH_CACHING ? reader : withContentCache(reader);
  for await (const batch of readContents(source, files)) {
    for (const { file, bytes, chunks, index } of batch) {
      if (disk.mustPause?.()) await pause();
      const { seen, mode } = file;
      seen.chunks = chunks;
      if (index === 0) disk.createFile(seen.path, chunks.length === 1 ? mode : 0o600, bytes);
      else disk.append(seen.path, bytes);
      if (index > 0 && index === chunks.length - 1) disk.setMode(seen.path, mode);
    }
  }
  // Last, and from the inside out: a folder may be read-only.
  for (const { entry, path } of all.toReversed()) {
    if (disk.mustPause?.()) await pause();
    if (entry?.kind === "folder") disk.setMode(path, entry.mode);
  }
  return all;
}

/** Writes a tree into a folder that is empty or does not exist yet. */
export async function restoreTree(reader: BlobReader, tree: string, folder: string): Promise<void> {
  try {
    mkdirSync(folder, { recursive: true });
  } catch (cause) {
    throw new InputError("bad_folder", `The folder ${folder} cannot be made: ${messageOf(cause)}`, { cause });
  }
  if (realDisk.list(folder).length > 0) {
    throw new InputError("folder_not_empty", `The folder ${folder} is not empty. Name a new or an empty one.`);
  }
  await writeTree(reader, tree, folder, realDisk);
}
