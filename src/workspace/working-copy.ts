import type { Blobs } from "../store/blobs.ts";
import { type Disk, pause, realDisk, removeFolder } from "./disk.ts";
import { writeTree } from "./restore.ts";
import { kindOf, type Seen } from "./scan.ts";
import { type Snapshot, Snapshotter } from "./snapshot.ts";

/** The disk's own time: a file's times come from a coarser clock than the process's, or from another machine's. */
function readClock(disk: Disk, folder: string): number {
  const stat = disk.stat(folder);
  if (!stat || kindOf(stat) !== "folder") return 0;
  disk.setMode(folder, (stat.mode & 0o777) | 0o700);
  return disk.stat(folder)?.ctimeMs ?? 0;
}

const discard = (disk: Disk, folder: string): Promise<void> | void =>
  disk === realDisk ? removeFolder(folder) : disk.remove(folder);

/** A private folder that knows whether something else has deleted from it. */
export interface GuardedFolder {
  path: string;
  isLost(): boolean;
  remove(): Promise<void>;
}

/** A tree written out as a private folder. Each snapshot of it reads and stores only what changed. */
export class WorkingCopy {
  private queue: Promise<unknown> = Promise.resolve();

  private guard: GuardedFolder | undefined;

  private constructor(
    readonly folder: string,
    private readonly disk: Disk,
    private readonly snapshotter: Snapshotter,
  ) {}

  /** `folder` is empty, or missing from a folder that exists. */
  static async open(blobs: Blobs, tree: string, folder: string, disk: Disk = realDisk): Promise<WorkingCopy> {
    if (!disk.stat(folder)) disk.createFolder(folder);
    let paths: Seen[];
    try {
      paths = await writeTree(blobs, tree, folder, disk);
    } catch (error) {
      await discard(disk, folder);
      throw error;
    }
    const clockMs = readClock(disk, folder);
    const closed = new Set<Seen>();
    for (const seen of paths) {
      if (disk.mustPause?.()) await pause();
      // Only root can look into a folder without search permission; the scan reports it to the rest.
      if (closed.has(seen) || (seen.entry?.kind === "folder" && !(seen.entry.mode & 0o100))) {
        for (const child of seen.children ?? []) closed.add(child);
        continue;
      }
      const stat = disk.stat(seen.path);
      if (stat) seen.note(stat, clockMs);
    }
    return new WorkingCopy(folder, disk, new Snapshotter(blobs, disk, paths[0] as Seen));
  }

  static async openIn(blobs: Blobs, tree: string, guard: GuardedFolder): Promise<WorkingCopy> {
    try {
      const copy = await WorkingCopy.open(blobs, tree, guard.path);
      copy.guard = guard;
      return copy;
    } catch (error) {
      await guard.remove();
      throw error;
    }
  }

  get isLost(): boolean {
    return this.guard?.isLost() ?? false;
  }

  snapshot(): Promise<Snapshot> {
    const taken = this.queue.then(() => this.snapshotter.take(readClock(this.disk, this.folder)));
    this.queue = taken.catch(() => {});
    return taken;
  }

  async remove(): Promise<void> {
    if (this.guard) await this.guard.remove();
    else await discard(this.disk, this.folder);
  }
}
