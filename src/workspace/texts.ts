import type { BlobReader } from "../store/blobs.ts";
import { listTree, readEntry } from "./tree.ts";

const MAX_TEXT_BYTES = 1024 * 1024;

/** The text of each of a tree's files, or of those in `paths`. A large file's hash stands for its text. */
export async function textsOf(
  blobs: BlobReader,
  tree: string | null,
  paths?: ReadonlySet<string>,
): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  for (const entry of tree ? await listTree(blobs, tree) : []) {
    if (entry.kind === "folder" || (paths && !paths.has(entry.path))) continue;
    if (entry.kind === "link") texts.set(entry.path, entry.target);
    else texts.set(entry.path, entry.size > MAX_TEXT_BYTES ? entry.hash : String(await readEntry(blobs, entry)));
  }
  return texts;
}
