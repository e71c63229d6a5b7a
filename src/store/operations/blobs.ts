import { deflateRawSync, inflateRawSync } from "node:zlib";
import { MetaHarnessError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import { MAX_BLOB_BYTES } from "../blobs.ts";
import { all, list, sql, type Tx } from "../sql.ts";
import { unlessPruned } from "./rows.ts";

export interface BlobRow {
  hash: string;
  deflated: number;
  bytes: Buffer;
}

const LEAST_BYTES_TO_DEFLATE = 512;
const HASHES_PER_READ = 2_000;

export function toBlobRow(hash: string, content: Uint8Array): BlobRow {
  const packed = content.length >= LEAST_BYTES_TO_DEFLATE ? deflateRawSync(content, { level: 1 }) : content;
  const deflated = packed.length < content.length * 0.9;
  // A copy, because zlib's result is a view of a larger buffer and the caller may reuse its own.
  return { hash, deflated: Number(deflated), bytes: Buffer.from(deflated ? packed : content) };
}

export function contentOf({ hash, deflated, bytes }: BlobRow): Buffer {
  let content: Buffer | undefined;
  try {
    content = deflated ? inflateRawSync(bytes, { maxOutputLength: MAX_BLOB_BYTES }) : bytes;
  } catch {
    // Reported below, like any other damage.
  }
  if (content && hashOf(content) === hash) return content;
  throw new MetaHarnessError("corrupt_blob", `Blob ${hash} does not match its hash. Audit with: meta-harness check`);
}

export function* readBlobs(runId: string, hashes: readonly string[]): Tx<Buffer[]> {
  const wanted = [...new Set(hashes)];
  const found = new Map<string, Buffer>();
  for (let start = 0; start < wanted.length; start += HASHES_PER_READ) {
    const rows = yield* all<BlobRow>`
      SELECT b.hash, b.deflated, b.bytes FROM blobs b
      WHERE b.hash IN (SELECT value FROM json_each(${list(wanted.slice(start, start + HASHES_PER_READ))}))
        AND (SELECT 1 FROM holds h WHERE h.run_id = ${runId} AND h.hash = b.hash) = 1`;
    for (const row of rows) found.set(row.hash, contentOf(row));
  }
  const missing = wanted.filter((hash) => !found.has(hash));
  if (missing.length > 0) {
    const damage = new MetaHarnessError("missing_blob", `Run ${runId} holds no blob ${JSON.stringify(missing[0])}.`);
    throw yield* unlessPruned(runId, damage);
  }
  return hashes.map((hash) => found.get(hash) as Buffer);
}

/** Stores blobs and has the run hold them. A run that does not exist yet is a draft, whose holds `prune` spares for a day. */
export function* writeBlobs(runId: string, blobs: readonly BlobRow[]): Tx<void> {
  if (blobs.length === 0) return;
  // The sweep must not remove a blob between our finding it there and our holding it.
  yield sql`{share_blobs}`;
  // In one order, so that two writers of the same blobs cannot deadlock.
  for (const { hash, deflated, bytes } of blobs.toSorted((a, b) => (a.hash < b.hash ? -1 : 1))) {
    yield sql`INSERT INTO blobs (hash, deflated, bytes) VALUES (${hash}, ${deflated}, ${bytes}) ON CONFLICT DO NOTHING`;
    yield sql`INSERT INTO holds (run_id, hash, held_at) VALUES (${runId}, ${hash}, {now}) ON CONFLICT DO NOTHING`;
  }
}
