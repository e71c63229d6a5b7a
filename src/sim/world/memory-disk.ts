import type { Disk, DiskStat } from "../../workspace/disk.ts";

interface Node extends DiskStat {
  bytes: Buffer;
  names: Set<string>;
}

const FILE = 0o100000;
const FOLDER = 0o040000;
const NOTHING = Buffer.alloc(0);

export const diskError = (code: string, path: string): Error => Object.assign(new Error(`${code}: ${path}`), { code });

const split = (path: string): [folder: string, name: string] => {
  const slash = path.lastIndexOf("/");
  return [path.slice(0, slash), path.slice(slash + 1)];
};

/** Files and folders, with times as coarse as a real disk's. The workloads make no links. */
export class MemoryDisk implements Disk {
  private readonly nodes = new Map<string, Node>();
  private inodes = 0;

  constructor(private readonly time: { now: number }) {
    this.nodes.set("", this.newNode(FOLDER | 0o755, NOTHING));
  }

  stat = (path: string): DiskStat | undefined => this.nodes.get(path);
  list = (folder: string): string[] => [...this.nodeAt(folder).names];
  readLink = (path: string): never => {
    throw diskError("EINVAL", path);
  };
  createLink = (path: string): never => this.readLink(path);
  createFile = (path: string, mode: number, bytes: Uint8Array): void => this.create(path, FILE | mode, bytes);
  createFolder = (path: string): void => this.create(path, FOLDER | 0o755, NOTHING);
  append = (path: string, bytes: Uint8Array): void => this.overwrite(path, Buffer.concat([this.bytesOf(path), bytes]));

  read = (path: string, size: number, chunkBytes: number): Buffer[] =>
    Array.from({ length: Math.ceil(size / chunkBytes) }, (_, index) =>
      this.bytesOf(path).subarray(index * chunkBytes, Math.min(size, (index + 1) * chunkBytes)),
    );

  setMode = (path: string, mode: number): void => {
    const node = this.touch(path);
    node.mode = (node.mode & 0o170000) | mode;
  };

  remove = (path: string): void => {
    if (!this.nodes.has(path)) return;
    for (const name of this.list(path)) this.remove(`${path}/${name}`);
    const [folder, name] = split(path);
    this.touch(folder).names.delete(name);
    this.nodes.delete(path);
  };

  bytesOf(path: string): Buffer {
    return this.nodeAt(path).bytes;
  }

  /** In place, so that only the time may tell of it. */
  overwrite(path: string, bytes: Buffer): void {
    Object.assign(this.touch(path), { bytes, size: bytes.length });
  }

  private create(path: string, mode: number, bytes: Uint8Array): void {
    if (this.nodes.has(path)) throw diskError("EEXIST", path);
    const [folder, name] = split(path);
    this.touch(folder).names.add(name);
    this.nodes.set(path, this.newNode(mode, Buffer.from(bytes)));
  }

  private newNode(mode: number, bytes: Buffer): Node {
    return { mode, size: bytes.length, ino: ++this.inodes, ctimeMs: this.tick(), bytes, names: new Set() };
  }

  private touch(path: string): Node {
    const node = this.nodeAt(path);
    node.ctimeMs = this.tick();
    return node;
  }

  private tick(): number {
    return this.time.now - (this.time.now % 4);
  }

  private nodeAt(path: string): Node {
    const node = this.nodes.get(path);
    if (!node) throw diskError("ENOENT", path);
    return node;
  }
}
