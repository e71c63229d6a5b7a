// Everything that the database holds of one run, a page at a time: what `export` writes and `check` reads.
import type { BlobRow } from "./operations/blobs.ts";
import { all, list, type Row, type Tx } from "./sql.ts";
import type { Store } from "./store.ts";

const ROWS_A_PAGE = 1_000;
const BLOB_BYTES_A_READ = 8 * 2 ** 20;

const OF_RUN = "IN (SELECT id FROM branches WHERE run_id = ?)";

/** These tables hold a few short rows for each branch, so each is read at once. */
const SMALL_TABLES: [string, string][] = [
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

/** Read them after the rows, so that they include whatever those name. */
export async function* blobsOfRun(store: Store, runId: string): AsyncGenerator<BlobRow[]> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const held: { hash: string; size: number }[] = await store.read(heldBlobs, runId, after);
    let [batch, size] = [[] as string[], 0];
    for (const blob of held) {
      batch.push(blob.hash);
      size += blob.size;
      if (size < BLOB_BYTES_A_READ && blob !== held.at(-1)) continue;
      yield await store.read(blobRows, batch);
      [batch, size] = [[], 0];
    }
    after = held[ROWS_A_PAGE - 1]?.hash;
  }
}

/** By table, each row after those that it follows from. */
export async function* rowsOfRun(store: Store, runId: string): AsyncGenerator<[table: string, rows: Row[]]> {
  yield ["runs", await store.read(selectRows, "runs", "id = ?", [runId])];
  const withCheckpoints: unknown[] = [];
  for await (const rows of pagesOf(store, "branches", ["run_id", runId], "position")) {
    withCheckpoints.push(...rows.filter((row) => row.head_id !== row.base_id).map((row) => row.id));
    yield ["branches", rows];
  }
  for (const id of withCheckpoints) {
    for await (const rows of pagesOf(store, "checkpoints", ["branch_id", id], "step")) yield ["checkpoints", rows];
  }
  for (const [table, where] of SMALL_TABLES) yield [table, await store.read(selectRows, table, where, [runId])];
  for await (const rows of pagesOf(store, "events", ["run_id", runId], "seq")) yield ["events", rows];
}
