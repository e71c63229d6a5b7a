import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { MetaHarnessError } from "../../base/errors.ts";
import { contentOf } from "../operations/blobs.ts";
import { listLooks } from "../operations/looks.ts";
import { blobsOfRun, rowsOfRun } from "../run-rows.ts";
import { all, one, type Row, type Tx } from "../sql.ts";
import type { Store } from "../store.ts";
import { mapSealed, unseal } from "../values/seal.ts";
import { type ArchiveSummary, columnsOf, FORMAT, type Table, VERSION } from "./format.ts";

const isQueued = (branch: Row): number =>
  Number(branch.status === "running" || branch.queue_rank !== null || branch.wake_at !== null);

/** What the LangGraph API knows of a served thread. A stateless run's is left out, or a server would remove the import. */
function* servedRows(runId: string): Tx<[Table, Row[]][]> {
  const thread = yield* one<Row>`SELECT * FROM threads WHERE run_id = ${runId} AND temporary = 0`;
  if (!thread) return [];
  return [
    ["threads", [thread]],
    ["thread_labels", yield* all<Row>`SELECT * FROM thread_labels WHERE thread_id = ${thread.id} ORDER BY label`],
    ["turns", yield* all<Row>`SELECT * FROM turns WHERE thread_id = ${thread.id} ORDER BY id`],
  ];
}

async function* tablesOf(store: Store, runId: string): AsyncGenerator<[Table, Row[]]> {
  for await (const [table, rows] of rowsOfRun(store, runId)) {
    yield [table as Table, table === "branches" ? rows.map((row) => ({ ...row, queued: isQueued(row) })) : rows];
  }
  yield* await store.read(servedRows, runId);
  const looks = (await store.read(listLooks)).filter((look) => look.runId === runId);
  yield ["looks", looks.map(({ number, tasks, gate }) => ({ number, tasks, gate }))];
  for await (const rows of blobsOfRun(store, runId)) {
    // Damage should show now, while the database that it is in still exists.
    for (const row of rows) contentOf(row);
    yield ["blobs", rows.map((row) => ({ ...row, bytes: row.bytes.toString("base64") }))];
  }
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
