import { randomUUID } from "node:crypto";
import type { Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { InputError, MetaHarnessError, messageOf } from "../../base/errors.ts";
import { type BlobRow, contentOf, writeBlobs } from "../operations/blobs.ts";
import type { Store } from "../store.ts";
import { Flaw, RowCheck } from "./check.ts";
import { type ArchiveSummary, FORMAT, type Line, type RowOf, upgradeLine, VERSION } from "./format.ts";
import { insertArchive, refuseIfPresent } from "./insert.ts";
import { Spool } from "./spool.ts";

/** Room for the largest blob in base64. */
const MAX_LINE_MIB = 192;
const MAX_UNPACKED_GIB = 64;
const BLOB_BYTES_A_WRITE = 8 * 2 ** 20;
const BLOBS_A_WRITE = 2_000;
const NEWLINE = 0x0a;

/** `readline` would hold a line of any length. */
async function* valuesIn(archive: Readable): AsyncGenerator<unknown> {
  const unpacked = createGunzip({ chunkSize: 2 ** 18 });
  archive.on("error", (error) => unpacked.destroy(error)).pipe(unpacked);
  let [pieces, lineBytes, allBytes] = [[] as Buffer[], 0, 0];
  try {
    for await (const chunk of unpacked as AsyncIterable<Buffer>) {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        yield JSON.parse(Buffer.concat([...pieces, chunk.subarray(start, end)]).toString());
        [pieces, lineBytes, start] = [[], 0, end + 1];
      }
      pieces.push(chunk.subarray(start));
      lineBytes += chunk.length - start;
      allBytes += chunk.length;
      if (lineBytes > MAX_LINE_MIB * 2 ** 20) throw new Error(`a line is longer than ${MAX_LINE_MIB} MiB`);
      if (allBytes > MAX_UNPACKED_GIB * 2 ** 30) throw new Error(`it unpacks to more than ${MAX_UNPACKED_GIB} GiB`);
    }
  } catch (error) {
    throw new Flaw(error instanceof SyntaxError ? "a line is not JSON" : messageOf(error));
  } finally {
    archive.destroy();
  }
}

function versionIn(header: unknown): number {
  const { format, version } = (header ?? {}) as { format?: unknown; version?: unknown };
  if (format !== FORMAT) throw new Flaw("it was not made by meta-harness export");
  if (version === 1 || version === VERSION) return version;
  throw new Flaw(`its version is newer than ${VERSION}, the last one known here. Upgrade meta-harness`);
}

function toBlob({ hash, deflated, bytes }: RowOf<"blobs">): BlobRow {
  const row = { hash, deflated, bytes: Buffer.from(bytes, "base64") };
  try {
    // Blobs are shared between runs, so one under a false hash would stand in for another run's content.
    contentOf(row);
  } catch {
    throw new Flaw(`blob ${hash} does not match its hash`);
  }
  return row;
}

/** Spools the rows, and stores the blobs as those of a draft, which `prune` removes if no run comes of it. */
async function receive(store: Store, values: AsyncGenerator<unknown>, rows: Spool<Line>, nameFor: Naming) {
  const version = versionIn((await values.next()).value);
  const check = new RowCheck();
  let run: RowOf<"runs"> | undefined;
  let [blobs, blobBytes] = [[] as BlobRow[], 0];
  for await (const value of values) {
    const line = check.take(version === 1 ? upgradeLine(value) : value);
    if (line[0] === "runs") {
      run = { ...line[1], name: nameFor(line[1].name) };
      await store.read(refuseIfPresent, run);
    } else if (line[0] === "blobs") {
      blobs.push(toBlob(line[1]));
      blobBytes += line[1].bytes.length;
    } else if (line[0] !== "end") rows.add(line);
    if (run && (check.ended || blobBytes >= BLOB_BYTES_A_WRITE || blobs.length >= BLOBS_A_WRITE)) {
      await store.write(writeBlobs, run.id, blobs);
      [blobs, blobBytes] = [[], 0];
    }
  }
  if (!run || !check.ended) throw new Flaw("it is cut short");
  return { run, check };
}

/** Gives the name for the run, from the one in the archive, or throws if that is not fit to be one. */
type Naming = (archived: string) => string;

/** Checks an archive and adds its run, with every id as it was. Nothing of it runs until someone resumes or forks it. */
export async function readArchive(store: Store, archive: Readable, nameFor: Naming): Promise<ArchiveSummary> {
  const rows = new Spool<Line>();
  const values = valuesIn(archive);
  try {
    const { run, check } = await receive(store, values, rows, nameFor);
    await store.write(insertArchive, run, rows, randomUUID());
    const { branches, checkpoints, events } = check;
    return { runId: run.id, name: run.name, branches: branches.size, checkpoints: checkpoints.size, events };
  } catch (cause) {
    const repeats = !(cause instanceof MetaHarnessError) && /unique constraint/i.test(messageOf(cause));
    if (!repeats && !(cause instanceof Flaw)) throw cause;
    const flaw = repeats ? "it has a row twice" : messageOf(cause);
    throw new InputError("bad_archive", `The archive cannot be imported: ${flaw}.`, { cause });
  } finally {
    rows.close();
    await values.return(undefined);
  }
}
