import { hashOf } from "../../src/base/hash.ts";

/** One run's blobs, in memory. It counts what passes, so that a test can see what an operation cost. */
export function memoryBlobs() {
  const stored = new Map();
  const counts = { putBytes: 0, readBlobs: 0, largestRead: 0 };
  return {
    stored,
    counts,
    async put(bytes) {
      const hash = hashOf(bytes);
      counts.putBytes += bytes.length;
      stored.set(hash, Buffer.from(bytes));
      return hash;
    },
    async get(hashes) {
      const found = hashes.map((hash) => {
        if (!stored.has(hash)) throw new Error(`no blob ${hash}`);
        return Buffer.from(stored.get(hash));
      });
      counts.readBlobs += found.length;
      counts.largestRead = Math.max(
        counts.largestRead,
        found.reduce((sum, bytes) => sum + bytes.length, 0),
      );
      return found;
    },
  };
}
