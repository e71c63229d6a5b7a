// Every folder that a process makes is under one named after that process, so that another can tell whose it is.
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  opendirSync,
  realpathSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { realDisk, removeFolder } from "../workspace/disk.ts";
import type { GuardedFolder } from "../workspace/working-copy.ts";
import { currentProcess } from "./host-process.ts";
import { SandboxError } from "./sandbox.ts";

export function scratchRoot(): string {
  const user = process.getuid?.() ?? 0;
  mkdirSync(tmpdir(), { recursive: true });
  const root = join(realpathSync(tmpdir()), `meta-harness-${user}`);
  mkdirSync(root, { recursive: true, mode: 0o700 });
  // In a shared /tmp, another user could have made it first.
  const stat = lstatSync(root);
  if (!stat.isDirectory() || stat.uid !== user || stat.mode & 0o022) {
    throw new SandboxError(`${root} is not a private folder of this user. Remove it, or set TMPDIR.`);
  }
  // A step that writes into a deleted workspace makes its parents again, with the usual mode.
  if (stat.mode & 0o077) chmodSync(root, 0o700);
  return root;
}

/** Holds the records of what the process has started, which `removeLeftovers` reads. */
export const RECORDS = "running";

const MARKER_ATTEMPTS = 16;

let own: string | undefined;

function removeAtExit(folder: string): void {
  try {
    // With something still running, the records stay for the next worker.
    if (realDisk.list(join(folder, RECORDS)).length === 0) realDisk.remove(folder);
  } catch {}
}

export function ownScratch(): string {
  if (own === undefined) {
    const folder = join(scratchRoot(), currentProcess());
    process.once("exit", () => removeAtExit(folder));
    own = folder;
  }
  // Every time: a cleaner of old temporary files may have passed since.
  mkdirSync(join(own, RECORDS), { recursive: true, mode: 0o700 });
  return own;
}

/** A new, empty, private folder. It goes with `removeFolder`, at exit, or with a dead process's leftovers. */
export const scratchFolder = (label: string): string => mkdtempSync(join(ownScratch(), `${label}-`));

export { removeFolder };

function firstNameIn(folder: string): string | undefined {
  const listing = opendirSync(folder);
  try {
    return listing.readSync()?.name;
  } finally {
    listing.closeSync();
  }
}

/**
 * A scratch folder with a marker file beside it, whose absence shows that the temporary folder was emptied. Deleting
 * goes in the disk's order of names, so the marker is one that comes first: it is gone before any file is.
 */
export function guardedFolder(label: string): GuardedFolder {
  const parent = scratchFolder(label);
  for (let attempt = 0; ; attempt++) {
    const [marker, path] = [join(parent, `marker-${attempt}`), join(parent, `files-${attempt}`)];
    // Some filesystems list by age, one way or the other, and some by a hash of the name.
    const makers = [() => writeFileSync(marker, ""), () => mkdirSync(path, 0o700)];
    for (const make of attempt % 2 === 0 ? makers : makers.reverse()) make();
    if (firstNameIn(parent) === basename(marker) || attempt === MARKER_ATTEMPTS) {
      return { path, isLost: () => !existsSync(marker), remove: () => removeFolder(parent) };
    }
    for (const made of [marker, path]) realDisk.remove(made);
  }
}

/** Notes something that would outlive this process. Gives the function that strikes it out. */
export function recordRunning(name: string, detail: string): () => void {
  const path = join(ownScratch(), RECORDS, name);
  writeFileSync(path, detail);
  return () => realDisk.remove(path);
}

/** A `node` for commands, since the single executable may be the only one on the machine. */
export function writeNodeShim(folder: string, executable: string): void {
  mkdirSync(folder, { recursive: true });
  const script = `#!/bin/sh\nexec '${executable.replaceAll("'", "'\\''")}' "$@"\n`;
  writeFileSync(join(folder, "node.new"), script, { mode: 0o755 });
  renameSync(join(folder, "node.new"), join(folder, "node"));
}

/** The search path, with a `node` at its end. */
export function pathWithNode(path: string | undefined): string {
  const folder = join(ownScratch(), "bin");
  if (!realDisk.stat(join(folder, "node"))) writeNodeShim(folder, process.execPath);
  return `${path ?? "/usr/local/bin:/usr/bin:/bin"}:${folder}`;
}
