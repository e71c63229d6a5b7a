/** Larger content is stored as several blobs, so that it can be streamed. */
export const MAX_BLOB_BYTES = 128 * 1024 * 1024;

export interface BlobReader {
  /** The bytes of each hash, in order and checked against it. Ask for a few megabytes at a time. */
  get(hashes: readonly string[]): Promise<Buffer[]>;
}

/**
 * Content-addressed bytes, as one run sees them. A run reads only what was put through it, which is how
 * `prune` knows what is in use; equal bytes are still stored once across runs.
 */
export interface Blobs extends BlobReader {
  /** Buffers the bytes. They are readable at once, and stored no later than the commit that names them. */
  put(bytes: Uint8Array): Promise<string>;
}

export { hashOf } from "../base/hash.ts";
