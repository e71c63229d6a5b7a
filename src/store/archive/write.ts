import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { MetaHarnessError } from "../../base/errors.ts";
import { type BlobRow, contentOf } from "../operations/blobs.ts";
import { all, list, one, type Row, type Tx } from "../sql.ts";
import type { Store } from "../store.ts";
import { mapSealed, unseal } from "../values/seal.ts";
import { type ArchiveSummary, columnsOf, FORMAT, type Table, VERSION } from "./format.ts";

const ROWS_A_PAGE = 1_000;
const BLOB_BYTES_A_READ = 8 * 2 ** 20;

const OF_RUN = "IN (SELECT id FROM branches WHERE run_id = ?)";

/** These tables hold a few short rows for each branch, so each is read at once. */
const SMALL_TABLES: [Table, string][] = [
  ["pending_edits", `branch_id ${OF_RUN} ORDER BY position`],
  ["children", `scope ${OF_RUN} ORDER BY scope, key`],
  ["waits", `branch_id ${OF_RUN} ORDER BY branch_id, group_index, line_id`],
  ["answers", `scope ${OF_RUN} ORDER BY scope, request_id`],
];

function* selectRows(table: string, where: string, values: unknown[]): Tx<Row[]> {
  return yield { text: `SELECT * FROM ${table} WHERE ${where}`, values, reads: true };
}

async function* pagesOf(store: Store, table: string, owner: [string, unknown], order: string): AsyncGenerator<Row[]> {
  const where = `${owner[0]} = ? AND ${order} > ? ORDER BY ${order} LIMIT ${ROWS_A_PAGE}`;
  for (let after: unknown = -1; after !== undefined; ) {
    const rows: Row[] = await store.read(selectRows, table, where, [owner[1], after]);
    yield rows;
    after = rows[ROWS_A_PAGE - 1]?.[order];
  }
}

function* heldBlobs(runId: string, after: string): Tx<{ hash: string; size: number }[]> {
  return yield* all`
    SELECT h.hash, (SELECT length(b.bytes) FROM blobs b WHERE b.hash = h.hash) AS size FROM holds h
    WHERE h.run_id = ${runId} AND h.hash > ${after} ORDER BY h.hash LIMIT ${ROWS_A_PAGE}`;
}

function* blobRows(hashes: readonly string[]): Tx<BlobRow[]> {
  return yield* all`
    SELECT hash, deflated, bytes FROM blobs WHERE hash IN (SELECT value FROM json_each(${list(hashes)})) ORDER BY hash`;
}

async function* blobsOf(store: Store, runId: string): AsyncGenerator<Row[]> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const held: { hash: string; size: number }[] = await store.read(heldBlobs, runId, after);
    let [batch, size] = [[] as string[], 0];
    for (const blob of held) {
      batch.push(blob.hash);
      size += blob.size;
      if (size < BLOB_BYTES_A_READ && blob !== held.at(-1)) continue;
      const rows = await store.read(blobRows, batch);
      // Damage should show now, while the database that it is in still exists.
      for (const row of rows) contentOf(row);
      yield rows.map((row) => ({ ...row, bytes: row.bytes.toString("base64") }));
      [batch, size] = [[], 0];
    }
    after = held[ROWS_A_PAGE - 1]?.hash;
  }
}

const isQueued = (branch: Row): number =>
  Number(branch.status === "running" || branch.queue_rank !== null || branch.wake_at !== null);

async function* tablesOf(store: Store, runId: string): AsyncGenerator<[Table, Row[]]> {
  yield ["runs", await store.read(selectRows, "runs", "id = ?", [runId])];
  const withCheckpoints: unknown[] = [];
  for await (const rows of pagesOf(store, "branches", ["run_id", runId], "position")) {
    withCheckpoints.push(...rows.filter((row) => row.head_id !== row.base_id).map((row) => row.id));
    yield ["branches", rows.map((row) => ({ ...row, queued: isQueued(row) }))];
  }
  for (const id of withCheckpoints) {
    for await (const rows of pagesOf(store, "checkpoints", ["branch_id", id], "step")) yield ["checkpoints", rows];
  }
  for (const [table, where] of SMALL_TABLES) yield [table, await store.read(selectRows, table, where, [runId])];
  for await (const rows of pagesOf(store, "events", ["run_id", runId], "seq")) yield ["events", rows];
  // Last, so that they include whatever the rows name.
  for await (const rows of blobsOf(store, runId)) yield ["blobs", rows];
}

function* lastSeq(runId: string): Tx<unknown> {
  return (yield* one<Row>`SELECT max(seq) AS seq FROM events WHERE run_id = ${runId}`)?.seq;
}

/** Streams a run out. It takes no lock, so it fails if the run commits anything meanwhile. */
export async function writeArchive(store: Store, runId: string, to: Writable): Promise<ArchiveSummary> {
  const summary = { runId, name: "", branches: 0, checkpoints: 0, events: 0 };
  const seq = await store.read(lastSeq, runId);

  async function* lines(): AsyncGenerator<string> {
    yield `${JSON.stringify({ format: FORMAT, version: VERSION })}\n`;
    for await (const [table, rows] of tablesOf(store, runId)) {
      if (table === "runs") summary.name = String(rows[0]?.name);
      if (table === "branches" || table === "checkpoints" || table === "events") summary[table] += rows.length;
      const columns = columnsOf(table);
      // Checked here and sealed again on import. In between, gzip's own checksum guards them.
      const opened = rows.map((row) => mapSealed(table, row, (text) => unseal(text, `A row of ${table}`)));
      if (rows.length > 0) yield opened.map((row) => `${JSON.stringify([table, row], columns)}\n`).join("");
    }
    if (seq === undefined || (await store.read(lastSeq, runId)) !== seq) {
      throw new MetaHarnessError(
        "run_changed",
        "The run moved on while it was exported. Let it end or stop its workers first.",
      );
    }
    yield '["end",{}]\n';
  }

  await pipeline(lines, createGzip(), to);
  return summary;
}
