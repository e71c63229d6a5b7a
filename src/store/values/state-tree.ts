import { MetaHarnessError } from "../../base/errors.ts";
import { decode } from "./decode.ts";
import { encode } from "./encode.ts";
import { childOf, escapeKey, isJsonObject, type Json, type JsonObject, unescapeKey } from "./json.ts";
import type { Packer } from "./pack.ts";
import { diff, type Edit } from "./patch.ts";

/** Where a checkpoint stands in its chain of patches. */
export interface Chain {
  /** Patches since the last whole tree; 0 if this is one. */
  depth: number;
  /** Bytes of patches that may follow before the whole tree is written again. */
  credit: number;
}

export interface StoredState extends Chain {
  state: string;
}

export interface LoadedState {
  tree: Json;
  chain: Chain | undefined;
  /** Edits made after the checkpoint, already applied. */
  pending: Edit[];
}

/** Whole trees cost a fixed share of what patches do, and loading reads a fixed multiple of the tree. */
const PATCH_BYTES_PER_TREE_BYTE = 4;
const LEAST_CREDIT = 64 * 1024;

export type Path = readonly string[];

/** A branch's state: a private encoded copy, and the edits that were made to it since the last checkpoint. */
export class StateTree {
  private tree: JsonObject | undefined;
  private chain: Chain | undefined;
  private sinceCheckpoint: Edit[];
  private unsaved: Edit[] = [];

  constructor(
    private readonly packer: Packer,
    loaded?: LoadedState,
  ) {
    this.tree = (loaded?.tree ?? {}) as JsonObject;
    this.chain = loaded?.chain;
    this.sinceCheckpoint = loaded?.pending ?? [];
  }

  get changed(): boolean {
    return this.sinceCheckpoint.length > 0;
  }

  has(path: Path): boolean {
    return this.nodeAt(path) !== undefined;
  }

  /** A fresh copy. */
  get<Value = unknown>(path: Path): Value | undefined {
    const node = this.nodeAt(path);
    return node === undefined ? undefined : (decode(node) as Value);
  }

  keys(path: Path): string[] {
    const node = this.nodeAt(path);
    return isJsonObject(node) ? Object.keys(node).map(unescapeKey) : [];
  }

  /** Records only what differs from the value there. `name` starts the path in an error. */
  set(path: Path, value: unknown, name = path.join(".")): void {
    const before = this.nodeAt(path);
    const after = encode(value, name, before);
    if (after === before) return;
    const patch = diff(before, after, this.packer);
    this.holderOf(path)[escapeKey(path.at(-1) as string)] = after;
    this.record([path.map(escapeKey), patch]);
  }

  /** The value encoded, sharing what it has in common with the object at the path. Later edits leave it as it is. */
  encodeLike(path: Path, value: unknown, name: string): Json {
    const like = this.nodeAt(path);
    return encode(value, name, isJsonObject(like) ? { ...like } : undefined);
  }

  /** Adds to a list without looking at its other items. */
  push(path: Path, item: string): void {
    const items = this.nodeAt(path);
    if (!Array.isArray(items)) {
      this.set(path, [item]);
      return;
    }
    this.holderOf(path);
    this.packer.forget(items);
    this.record([path.map(escapeKey), { s: [[items.length, 0, item]] }]);
    items.push(item);
  }

  remove(path: Path): void {
    if (!this.has(path)) return;
    const escaped = path.map(escapeKey);
    delete this.holderOf(path)[escaped.at(-1) as string];
    // What was written there since the checkpoint need never be stored with the next one.
    const survives = ([edited]: Edit): boolean => escaped.some((key, index) => edited[index] !== key);
    this.sinceCheckpoint = this.sinceCheckpoint.filter(survives);
    this.unsaved = this.unsaved.filter(survives);
    this.record([escaped, 0]);
  }

  /** The edits that no commit holds yet, to store between checkpoints. */
  takePending(): string | undefined {
    return this.unsaved.length === 0 ? undefined : JSON.stringify(this.unsaved.splice(0));
  }

  takeCheckpoint(): StoredState {
    let state = JSON.stringify(this.sinceCheckpoint);
    this.sinceCheckpoint = [];
    this.unsaved = [];
    if (this.chain && state.length <= this.chain.credit) {
      this.chain = { depth: this.chain.depth + 1, credit: this.chain.credit - state.length };
    } else {
      const before = this.packer.structureBytes;
      state = JSON.stringify(this.packer.pack(this.root));
      const bytes = state.length + this.packer.structureBytes - before;
      this.chain = { depth: 0, credit: Math.max(LEAST_CREDIT, bytes * PATCH_BYTES_PER_TREE_BYTE) };
    }
    return { ...this.chain, state };
  }

  /** Gives the state away, as it was at the last checkpoint. Code that outlives its lease can then no longer reach it. */
  release(): LoadedState {
    const released = { tree: this.root, chain: this.chain, pending: [] };
    this.tree = undefined;
    return released;
  }

  private get root(): JsonObject {
    if (this.tree) return this.tree;
    throw new MetaHarnessError("lease_ended", "The branch has ended or begun to wait.");
  }

  private record(edit: Edit): void {
    this.sinceCheckpoint.push(edit);
    this.unsaved.push(edit);
  }

  private nodeAt(path: Path): Json | undefined {
    let node: Json | undefined = this.root;
    for (const key of path) node = childOf(node, escapeKey(key));
    return node;
  }

  /** The object that holds the path's last key, ready to be changed in place. */
  private holderOf(path: Path): JsonObject {
    let holder = this.root;
    this.packer.forget(holder);
    for (const key of path.slice(0, -1).map(escapeKey)) {
      if (!Object.hasOwn(holder, key)) holder[key] = {};
      holder = holder[key] as JsonObject;
      this.packer.forget(holder);
    }
    return holder;
  }
}
