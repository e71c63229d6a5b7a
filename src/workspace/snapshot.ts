import { realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../base/errors.ts";
import { readText } from "../base/text.ts";
import type { Blobs } from "../store/blobs.ts";
import { credentialsIn } from "./credentials.ts";
import { type Disk, pause, realDisk } from "./disk.ts";
import { CHUNK_BYTES, EMPTY_TREE, type Entry, writeContent, writeFolder } from "./format.ts";
import { IGNORE_FILE } from "./limits.ts";
import { kindOf, problemOf, Scanner, Seen } from "./scan.ts";

const DATABASE_FOLDER = ".meta-harness/";
const NAMES_SHOWN = 10;

interface Skipped {
  path: string;
  reason: string;
}

export interface Snapshot {
  tree: string;
  /** What is in the folder and not in the tree, ignored paths apart. */
  skipped: Skipped[];
}

interface SnapshotOptions {
  /** In the syntax of `.gitignore`. `!.env` keeps a file that would be left out as a credential. */
  ignore?: readonly string[];
  /** Keeps only "executable" of each mode, as git does, so that the hash does not depend on a umask. */
  plainModes?: boolean;
  disk?: Disk;
  /** Is told which files were left out as credentials. */
  note?(text: string): void;
}

/** Snapshots one folder again and again, reading only what its scan has marked. */
export class Snapshotter {
  readonly scanner: Scanner;
  private readonly leftOut = new WeakMap<Seen, Skipped[]>();

  constructor(
    private readonly blobs: Blobs,
    private readonly disk: Disk,
    root: Seen,
    private readonly options: Pick<SnapshotOptions, "ignore" | "plainModes"> = {},
    isCredential?: (path: string) => boolean,
  ) {
    this.scanner = new Scanner(disk, root, options.ignore ?? [], isCredential);
  }

  async take(clockMs: number): Promise<Snapshot> {
    const { root } = this.scanner;
    for (const _ of this.scanner.scan(clockMs)) await pause();
    await this.store(root);
    return { tree: root.entry?.kind === "folder" ? root.entry.hash : EMPTY_TREE, skipped: this.skippedIn(root) };
  }

  private skippedIn(seen: Seen): Skipped[] {
    if (seen.problem) return [{ path: this.scanner.relative(seen), reason: seen.problem }];
    return (seen.children && this.leftOut.get(seen)) ?? [];
  }

  private async store(seen: Seen): Promise<void> {
    seen.entry = seen.problem ? undefined : await this.entryOf(seen);
    seen.changed = false;
  }

  private async entryOf(seen: Seen): Promise<Entry | undefined> {
    const { name, children } = seen;
    const kind = kindOf(seen);
    const plain = kind === "folder" || seen.mode & 0o100 ? 0o755 : 0o644;
    const mode = this.options.plainModes ? plain : seen.mode & 0o777;
    if (children) return { kind: "folder", name, mode, hash: await this.storeFolder(seen, children) };
    if (kind === undefined) return undefined;

    let storeFailed = false;
    const put = (bytes: Uint8Array): Promise<string> =>
      this.blobs.put(bytes).catch((error) => {
        storeFailed = true;
        throw error;
      });
    try {
      if (kind === "link") return { kind, name, target: this.disk.readLink(seen.path) };
      const pieces = this.disk.read(seen.path, seen.size, CHUNK_BYTES);
      const { hash, size, chunks } = await writeContent({ put }, pieces, seen.chunks, this.disk);
      seen.chunks = chunks;
      return { kind: "file", name, mode, size, hash };
    } catch (error) {
      // The store's faults have codes like the disk's, and must never pass for an unreadable file.
      if (storeFailed) throw error;
      seen.problem = problemOf(error);
      seen.ctimeMs = Number.NaN;
      return undefined;
    }
  }

  private async storeFolder(folder: Seen, children: Seen[]): Promise<string> {
    const entries: Entry[] = [];
    const skipped: Skipped[] = [];
    for (const child of children) {
      if (child.changed && this.disk.mustPause?.()) await pause();
      if (child.changed) await this.store(child);
      if (child.entry) entries.push(child.entry);
      if (child.problem || child.children) for (const item of this.skippedIn(child)) skipped.push(item);
    }
    if (skipped.length > 0) this.leftOut.set(folder, skipped);
    else this.leftOut.delete(folder);
    folder.written = await writeFolder(this.blobs, entries, folder.written);
    return folder.written.hash;
  }
}

/** Stores a folder of the user's, which is only read, without its credentials and our database. */
export async function snapshotFolder(blobs: Blobs, folder: string, options: SnapshotOptions = {}): Promise<Snapshot> {
  const { disk = realDisk, ignore = [], plainModes } = options;
  let root = folder;
  try {
    if (disk === realDisk) root = realpathSync(folder);
    disk.list(root);
  } catch (cause) {
    const reasons: Record<string, string> = { ENOENT: "does not exist", ENOTDIR: "is not a folder" };
    const reason = reasons[(cause as NodeJS.ErrnoException).code ?? ""] ?? "cannot be read";
    throw new InputError("bad_folder", `The folder ${folder} ${reason}.`, { cause });
  }
  const ownRules = join(root, IGNORE_FILE);
  // Refused here if it is not text: a rule that was misread would let in what the user meant to keep out.
  if (disk === realDisk && statSync(ownRules, { throwIfNoEntry: false })?.isFile()) readText(ownRules);
  const rules = { ignore: [DATABASE_FOLDER, ...ignore], plainModes };
  const isCredential = disk === realDisk ? credentialsIn(root) : undefined;
  const snapshotter = new Snapshotter(blobs, disk, new Seen("", root), rules, isCredential);
  const snapshot = await snapshotter.take(0);
  const { withheld } = snapshotter.scanner;
  if (withheld.length > 0) {
    const names = withheld.slice(0, NAMES_SHOWN).join(", ") + (withheld.length > NAMES_SHOWN ? ", …" : "");
    options.note?.(
      `Left out of ${folder} as credentials: ${names}. To keep one, add a line !PATH to its ${IGNORE_FILE}.`,
    );
  }
  return snapshot;
}
