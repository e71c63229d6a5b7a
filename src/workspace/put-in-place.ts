import type { BlobReader } from "../store/blobs.ts";
import { type Disk, pause } from "./disk.ts";
import { EMPTY_TREE, type Entry, readContents, readFolder, sameEntry } from "./format.ts";

interface Ports {
  reader: BlobReader;
  disk: Disk;
}

async function write({ reader, disk }: Ports, path: string, entry: Exclude<Entry, { kind: "folder" }>): Promise<void> {
  if (entry.kind === "link") return disk.createLink(path, entry.target);
  for await (const batch of readContents(reader, [entry])) {
    for (const { bytes, index } of batch) {
      if (index === 0) disk.createFile(path, 0o600, bytes);
      else disk.append(path, bytes);
    }
  }
  disk.setMode(path, entry.mode);
}

/**
 * Turns a folder that holds the tree `now` into the tree `wanted`. Only what differs is touched, so a process can stay
 * in the folder and keep its other files open.
 */
export async function putInPlace(ports: Ports, folder: string, now: string, wanted: string): Promise<void> {
  if (now === wanted) return;
  const { reader, disk } = ports;
  const byName = async (tree: string) => new Map((await readFolder(reader, tree)).map((one) => [one.name, one]));
  const [present, entries] = [await byName(now), await byName(wanted)];
  for (const name of new Set([...present.keys(), ...entries.keys()])) {
    if (disk.mustPause?.()) await pause();
    const [before, after, path] = [present.get(name), entries.get(name), `${folder}/${name}`];
    if (before && sameEntry(before, after)) continue;
    const stays = before?.kind === "folder" && after?.kind === "folder";
    if (!stays) disk.remove(path);
    if (!after) continue;
    if (after.kind !== "folder") {
      await write(ports, path, after);
      continue;
    }
    if (stays) disk.setMode(path, 0o700);
    else disk.createFolder(path);
    await putInPlace(ports, path, stays ? before.hash : EMPTY_TREE, after.hash);
    disk.setMode(path, after.mode);
  }
}
