// A disk for a folder in which an untrusted process is still running. Between our look at a path and our use of it, that
// process could turn one of its folders into a link to the host's files. So each path is used through a descriptor of
// its folder, which is first proved to be where the path says.
import * as fs from "node:fs";
import { basename, dirname } from "node:path";
import { type Disk, native, realDisk } from "./disk.ts";

const DESCRIPTORS = "/proc/self/fd";
/** Linux's, which Node does not name. It opens a path without any right to read it. */
const O_PATH = 0o10000000;

/** Calls `use` with a name for what is at `path` now, which no later change to the path can lead elsewhere. */
function pinned<Result>(path: string, use: (name: string) => Result): Result {
  const descriptor = fs.openSync(native(path), O_PATH);
  try {
    const name = `${DESCRIPTORS}/${descriptor}`;
    if (realDisk.readLink(name) === path) return use(name);
    throw Object.assign(new Error(`${path} changed while it was in use.`), { code: "ELOOP" });
  } finally {
    fs.closeSync(descriptor);
  }
}

/** For operations that do not follow a link at the end of the path. */
const inFolder = <Result>(path: string, use: (name: string) => Result): Result =>
  pinned(dirname(path), (folder) => use(`${folder}/${basename(path)}`));

function remove(path: string): void {
  if (!confined.stat(path)) return;
  if (inFolder(path, (name) => fs.lstatSync(native(name)).isDirectory())) {
    confined.setMode(path, 0o700);
    for (const name of confined.list(path)) remove(`${path}/${name}`);
    inFolder(path, (name) => fs.rmdirSync(native(name)));
  } else inFolder(path, (name) => fs.unlinkSync(native(name)));
}

const confined: Disk = {
  // What this tells is only a hint: every read and write below checks for itself.
  stat: realDisk.stat,
  list: (folder) => pinned(folder, realDisk.list),
  *read(path, size, chunkBytes) {
    const pieces = inFolder(path, (name) => {
      const own = realDisk.read(name, size, chunkBytes)[Symbol.iterator]();
      // The first piece opens the file.
      return { own, first: own.next() };
    });
    try {
      for (let piece = pieces.first; !piece.done; piece = pieces.own.next()) yield piece.value;
    } finally {
      pieces.own.return?.();
    }
  },
  readLink: (path) => inFolder(path, realDisk.readLink),
  createFile: (path, mode, bytes) => inFolder(path, (name) => realDisk.createFile(name, mode, bytes)),
  append: (path, bytes) => pinned(path, (name) => appendToFile(name, bytes)),
  createLink: (path, target) => inFolder(path, (name) => realDisk.createLink(name, target)),
  createFolder: (path) => inFolder(path, realDisk.createFolder),
  setMode: (path, mode) => pinned(path, (name) => realDisk.setMode(name, mode)),
  remove,
  mustPause: realDisk.mustPause,
};

/** Opening a FIFO that was put in the file's place would block this process. */
function appendToFile(name: string, bytes: Uint8Array): void {
  if (fs.statSync(name).isFile()) realDisk.append(name, bytes);
}

/** It takes real paths only. Without Linux's `/proc`, it is the plain disk. */
export const confinedDisk: Disk = process.platform === "linux" && fs.existsSync(DESCRIPTORS) ? confined : realDisk;
