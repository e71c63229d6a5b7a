// Every folder that a process makes is under one named after that process, so that another can tell whose it is.
import { lstatSync, mkdirSync, mkdtempSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { realDisk } from "../workspace/disk.ts";
import { currentProcess } from "./host-process.ts";
import { SandboxError } from "./sandbox.ts";

export function scratchRoot(): string {
  const user = process.getuid?.() ?? 0;
  const root = join(realpathSync(tmpdir()), `meta-harness-${user}`);
  mkdirSync(root, { recursive: true, mode: 0o700 });
  // In a shared /tmp, another user could have made it first.
  const stat = lstatSync(root);
  if (stat.isDirectory() && stat.uid === user && (stat.mode & 0o077) === 0) return root;
  throw new SandboxError(`${root} is not a private folder of this user. Remove it, or set TMPDIR.`);
}

/** Holds the records of what the process has started, which `removeLeftovers` reads. */
export const RECORDS = "running";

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

export const removeFolder = (folder: string): void => realDisk.remove(folder);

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
