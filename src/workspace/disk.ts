import { isUtf8 } from "node:buffer";
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { setImmediate } from "node:timers/promises";

export interface DiskStat {
  /** Type and permission bits, as in `stat(2)`. */
  mode: number;
  size: number;
  ino: number;
  /** Moves on every change to the content, the mode or a folder's list of names. No program can set it. */
  ctimeMs: number;
}

/**
 * The filesystem as snapshots use it. It is synchronous, which for small files is several times faster and lets the
 * simulator hand in one in memory. Nothing here follows a link at the end of a path, and nothing overwrites.
 */
export interface Disk {
  stat(path: string): DiskStat | undefined;
  list(folder: string): string[];
  /** Pieces of exactly `chunkBytes`, and a shorter last one. `size` is what `stat` gave. */
  read(path: string, size: number, chunkBytes: number): Iterable<Buffer>;
  readLink(path: string): string;
  createFile(path: string, mode: number, bytes: Uint8Array): void;
  append(path: string, bytes: Uint8Array): void;
  createLink(path: string, target: string): void;
  /** Its parent must exist. */
  createFolder(path: string): void;
  /** Also sets the `ctimeMs` to now, which is how a snapshot reads the disk's clock. */
  setMode(path: string, mode: number): void;
  /** With all that it holds. A missing path is no error. */
  remove(path: string): void;
  /** Asked between calls in a long job. If true, the job has held the event loop long enough and must `pause`. */
  mustPause?(): boolean;
}

const SLICE_MS = 5;
let sliceEndMs = 0;

const mustPause = (): boolean => performance.now() > sliceEndMs;

export async function pause(): Promise<void> {
  await setImmediate();
  sliceEndMs = performance.now() + SLICE_MS;
}

// A name that is not UTF-8 is held as text with each high byte as a lone surrogate, which valid UTF-8 never gives.
const ESCAPED_BYTE = /[\udc80-\udcff]/u;

function textOf(name: Buffer): string {
  if (isUtf8(name)) return name.toString();
  return String.fromCharCode(...Array.from(name, (byte) => (byte < 0x80 ? byte : 0xdc00 + byte)));
}

export function native(path: string): string | Buffer {
  if (!ESCAPED_BYTE.test(path)) return path;
  const bytesOf = (letter: string): Buffer =>
    ESCAPED_BYTE.test(letter) ? Buffer.of(letter.charCodeAt(0) - 0xdc00) : Buffer.from(letter);
  return Buffer.concat(Array.from(path, bytesOf));
}

function list(folder: string): string[] {
  const names = fs.readdirSync(native(folder));
  return names.some((name) => name.includes("\ufffd")) ? fs.readdirSync(native(folder), "buffer").map(textOf) : names;
}

function* read(path: string, size: number, chunkBytes: number): Iterable<Buffer> {
  // The file may have become a link or a FIFO since it was looked at.
  const file = fs.openSync(native(path), fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
  try {
    for (let position = 0; position < size; position += chunkBytes) {
      const chunk = Buffer.allocUnsafeSlow(Math.min(chunkBytes, size - position));
      let filled = 0;
      while (filled < chunk.length) {
        const count = fs.readSync(file, chunk, filled, chunk.length - filled, position + filled);
        if (count === 0) break;
        filled += count;
      }
      if (filled > 0) yield chunk.subarray(0, filled);
      if (filled < chunk.length) return;
    }
  } finally {
    fs.closeSync(file);
  }
}

function createFile(path: string, mode: number, bytes: Uint8Array): void {
  const file = fs.openSync(native(path), "wx", 0o600);
  try {
    fs.writeFileSync(file, bytes);
    fs.fchmodSync(file, mode);
  } finally {
    fs.closeSync(file);
  }
}

const stat = (path: string): fs.Stats | undefined => fs.lstatSync(native(path), { throwIfNoEntry: false });

/**
 * Yields after each path. Unlike `rmSync`, this gets through read-only folders and folders nested deeper than a path
 * can name.
 */
function* removal(path: string): Generator<void, void> {
  const folders = [path];
  for (let next = folders.pop(); next !== undefined; next = folders.pop()) {
    if (!stat(next)?.isDirectory()) {
      fs.rmSync(native(next), { force: true });
      continue;
    }
    fs.chmodSync(native(next), 0o700);
    const inner: string[] = [];
    for (const name of list(next)) {
      yield;
      let child = `${next}/${name}`;
      if (!stat(child)?.isDirectory()) {
        fs.rmSync(native(child), { force: true });
        continue;
      }
      if (Buffer.byteLength(child) > path.length + 512) {
        const nearer = fs.mkdtempSync(`${path}/deep-`);
        fs.chmodSync(native(child), 0o700);
        fs.renameSync(native(child), nearer);
        child = nearer;
      }
      inner.push(child);
    }
    if (inner.length === 0) fs.rmdirSync(native(next));
    else for (const folder of [next, ...inner]) folders.push(folder);
  }
}

function remove(path: string): void {
  for (const _ of removal(path));
}

/** So few paths are removed sooner than a process starts. */
const FEW_PATHS = 256;

/** As `remove`, without holding up the event loop: on some disks one `unlink` waits for the device. */
export async function removeFolder(path: string): Promise<void> {
  const start = removal(path);
  for (let count = 0; count < FEW_PATHS; count++) if (start.next().done) return;
  await new Promise((resolve) => execFile("/bin/rm", ["-rf", "--", path], resolve));
  // What `rm` could not remove, such as read-only folders.
  for (const _ of removal(path)) if (mustPause()) await pause();
}

export const realDisk: Disk = {
  stat,
  list,
  read,
  readLink: (path) => textOf(fs.readlinkSync(native(path), "buffer")),
  createFile,
  append: (path, bytes) => fs.appendFileSync(native(path), bytes),
  createLink: (path, target) => fs.symlinkSync(native(target), native(path)),
  createFolder: (path) => fs.mkdirSync(native(path)),
  setMode: (path, mode) => fs.chmodSync(native(path), mode),
  remove,
  mustPause,
};
