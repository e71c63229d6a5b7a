// Reports, archives, traces and saved `--json` hold tasks with their answers, held-out ones too. They are written to the
// current folder, which is often the harness's, so they are known by how they begin and kept out of it.
import { join } from "node:path";
import { constants, gunzipSync } from "node:zlib";
import { headOf, isGzip } from "../base/file-head.ts";
import { OUR_PAGE } from "../base/output.ts";
import { FORMAT } from "../store/archive/format.ts";
import type { BlobReader } from "../store/blobs.ts";
import { listTree } from "../workspace/tree.ts";

const BEGINNINGS = [
  OUR_PAGE,
  new RegExp(`^\\{"format":"${FORMAT}"`),
  /^\{\s*"schema_version": "ATIF-[^"]*",\s*"session_id": "[^"]*",\s*"agent": \{\s*"name": "meta-harness"/,
  /^\{\s*"(run_id|branch_id)": "[0-9a-f]{16}"/,
];

function isOwnOutput(path: string): boolean {
  try {
    const head = headOf(path);
    const text = String(isGzip(head) ? gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH }) : head);
    return BEGINNINGS.some((beginning) => beginning.test(text));
  } catch {
    return false;
  }
}

/** The paths of such files in `tree`, which is a snapshot of `folder`. */
export async function ownOutputsIn(blobs: BlobReader, tree: string, folder: string): Promise<string[]> {
  const entries = await listTree(blobs, tree);
  return entries.filter(({ kind, path }) => kind === "file" && isOwnOutput(join(folder, path))).map(({ path }) => path);
}
