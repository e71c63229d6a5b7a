import { existsSync, realpathSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, relative } from "node:path";
import { InputError, messageOf } from "../base/errors.ts";
import type { Reader } from "../runtime/client-api.ts";
import { isWithin, realPaths } from "../sandbox/mounts.ts";
import type { Blobs } from "../store/blobs.ts";
import { snapshotFolder } from "../workspace/snapshot.ts";
import { buildTree, copyTree } from "../workspace/tree.ts";
import { findCandidate } from "./read.ts";

/** What tools leave in a folder of source. It would change the hash, and is no part of the harness. */
export const NOT_SOURCE = [".git", "__pycache__/", ".venv/", ".DS_Store"];

async function storedCandidate(reader: Reader, reference: string, into: Blobs): Promise<string> {
  const [run = "", ...rest] = reference.split("/");
  const known =
    rest.length === 1 && (await reader.status(run).then(Boolean, (error) => !(error instanceof InputError)));
  if (!known) {
    throw new InputError(
      "unknown_harness",
      `The harness ${reference} is no file or folder, and no RUN/NAME of a search.`,
    );
  }
  const { search, candidate } = await findCandidate(reader, reference);
  if (candidate.harness === null) {
    throw new InputError("unknown_harness", `${reference} has no files. ${candidate.problem}`);
  }
  return copyTree(reader.blobsOf(search.branch.runId), into, candidate.harness);
}

interface HarnessOptions {
  foreign?: boolean;
  /** Paths that are no part of the harness, even where they lie in its folder. `note` is told of those that do. */
  leftOut?: readonly string[];
  note?(text: string): void;
}

/**
 * Stores a HARNESS, a path or `RUN/NAME`, in `into` and gives its tree. A lone file becomes the `harness.ts` of our
 * agent, unless the harness is `foreign`: for an outside evaluator, it keeps its name.
 */
export async function resolveHarness(
  reader: Reader,
  reference: string,
  into: Blobs,
  { foreign = false, leftOut = [], note }: HarnessOptions = {},
): Promise<string> {
  if (!existsSync(reference)) return storedCandidate(reader, reference, into);
  const found = statSync(reference);
  if (found.isDirectory()) {
    const root = realpathSync(reference);
    const inside = realPaths(leftOut).flatMap((path) => (isWithin(path, root) ? [relative(root, path)] : []));
    const named = inside.filter((path) => !path.startsWith(".meta-harness"));
    if (named.length > 0) note?.(`Left out of the harness: ${named.join(", ")}.`);
    // A project that is its own harness would otherwise hold its earlier runs' files.
    const ignore = [...NOT_SOURCE, "/runs/", ...inside.map((path) => `/${path.replace(/[\\*?[\] ]/g, "\\$&")}`)];
    return (await snapshotFolder(into, reference, { ignore, plainModes: true })).tree;
  }
  const content = await readFile(reference).catch((cause: unknown) => {
    throw new InputError("bad_harness", `The harness ${reference} cannot be read: ${messageOf(cause)}`, { cause });
  });
  const mode = foreign && found.mode & 0o100 ? 0o755 : 0o644;
  return buildTree(into, {
    [foreign ? basename(reference) : "harness.ts"]: { content, mode },
  });
}
