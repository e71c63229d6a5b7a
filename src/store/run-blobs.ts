import { MetaHarnessError } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import { type Blobs, MAX_BLOB_BYTES } from "./blobs.ts";
import { type BlobRow, contentOf, readBlobs, toBlobRow } from "./operations/blobs.ts";
import type { Store } from "./store.ts";
import { Packer, type References } from "./values/pack.ts";

/** Past this, buffered blobs are stored ahead of their commit. */
const BUFFER_BYTES = 8 * 1024 * 1024;
const ROW_OVERHEAD_BYTES = 1024;
const MOST_REMEMBERED = 200_000;

/** What is known to be stored for a run already: the blobs that it holds, and which nodes of a state they are. */
export interface KnownBlobs {
  held: Set<string>;
  references: References;
}

/** One run's blobs: new ones are buffered until a write takes them along. */
export class RunBlobs implements Blobs {
  readonly packer = new Packer((bytes) => this.add(bytes));
  private readonly buffered = new Map<string, BlobRow>();
  private bufferedBytes = 0;
  /** Held by the run already, so never sent again. */
  private held = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly runId: string,
    private readonly spill: (blobs: BlobRow[]) => Promise<unknown>,
  ) {}

  async put(bytes: Uint8Array): Promise<string> {
    const hash = this.add(bytes);
    if (this.bufferedBytes > BUFFER_BYTES) await this.spillIfFull();
    return hash;
  }

  get isSaved(): boolean {
    return this.buffered.size === 0;
  }

  /** For the next claim of the run. Only while `isSaved`. */
  get known(): KnownBlobs {
    return { held: this.held, references: this.packer.references };
  }

  /** Call it before anything is packed. */
  know({ held, references }: KnownBlobs): void {
    for (const hash of this.held) held.add(hash);
    this.held = held;
    this.packer.references = references;
  }

  async spillIfFull(): Promise<void> {
    if (this.bufferedBytes > BUFFER_BYTES) await this.saveWith(this.spill);
  }

  async get(hashes: readonly string[]): Promise<Buffer[]> {
    const buffered = hashes.map((hash) => this.buffered.get(hash));
    const missing = hashes.filter((_, index) => !buffered[index]);
    const read = missing.length > 0 ? await this.store.read(readBlobs, this.runId, missing) : [];
    this.remember(missing);
    let next = 0;
    return buffered.map((row) => (row ? contentOf(row) : (read[next++] as Buffer)));
  }

  /** Hands the buffered blobs to a write. They stay readable meanwhile, and buffered if it throws. */
  async saveWith<Result>(write: (blobs: BlobRow[]) => Promise<Result>): Promise<Result> {
    const rows = [...this.buffered.values()];
    const result = await write(rows);
    for (const { hash, bytes } of rows) {
      if (this.buffered.delete(hash)) this.bufferedBytes -= bytes.length + ROW_OVERHEAD_BYTES;
    }
    this.remember(rows.map((row) => row.hash));
    return result;
  }

  private add(bytes: Uint8Array): string {
    if (bytes.length > MAX_BLOB_BYTES) {
      throw new MetaHarnessError(
        "too_large",
        `Cannot store ${bytes.length} bytes in one piece; the limit is ${MAX_BLOB_BYTES}.`,
      );
    }
    const hash = hashOf(bytes);
    if (this.held.has(hash) || this.buffered.has(hash)) return hash;
    const row = toBlobRow(hash, bytes);
    this.buffered.set(hash, row);
    this.bufferedBytes += row.bytes.length + ROW_OVERHEAD_BYTES;
    return hash;
  }

  private remember(hashes: readonly string[]): void {
    if (this.held.size > MOST_REMEMBERED) this.held.clear();
    for (const hash of hashes) this.held.add(hash);
  }
}
