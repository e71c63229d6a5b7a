// `--editable`: which of a harness's files a proposal may add, change or remove.
import { posix } from "node:path";
import picomatch from "picomatch";
import { InputError } from "../base/errors.ts";
import type { BlobReader } from "../store/blobs.ts";
import { diffTrees } from "../workspace/diff.ts";
import { listTree } from "../workspace/tree.ts";

const NAMES_SHOWN = 10;

const listed = (paths: readonly string[]): string =>
  paths.slice(0, NAMES_SHOWN).join(", ") +
  (paths.length > NAMES_SHOWN ? ` and ${paths.length - NAMES_SHOWN} more` : "");

/** A folder stands for all that is in it. */
export function editableMatcher(globs: readonly string[] | null): (path: string) => boolean {
  if (globs === null) return () => true;
  const matches = picomatch(
    globs.flatMap((glob) => [glob, `${glob}/**`]),
    { dot: true, nonegate: true },
  );
  return (path) => globs.includes(path) || matches(path);
}

/** Gives the globs relative to the harness, whether they were typed that way or relative to the working folder. */
export async function resolveEditable(
  blobs: BlobReader,
  { harness, source }: { harness: string; source: string },
  given: readonly string[] | undefined,
): Promise<string[] | null> {
  if (!given?.length) return null;
  const files = (await listTree(blobs, harness)).flatMap(({ kind, path }) => (kind === "folder" ? [] : path));
  return given.map((typed) => {
    const readings = [posix.normalize(typed).replace(/\/$/, ""), posix.relative(source, typed) || "**"];
    const found = readings.find((glob) => files.some(editableMatcher([glob])));
    // Beside others, a pattern may well be for files that are yet to be written.
    if (found || (given.length > 1 && picomatch.scan(typed).isGlob)) return found ?? (readings[0] as string);
    throw new InputError(
      "bad_editable",
      `--editable ${typed} matches no file of the harness, which has: ${listed(files)}.`,
    );
  });
}

/** Against the starting harness, so that a refused parent's change does not pass as inherited. */
export async function editProblem(
  blobs: BlobReader,
  start: string,
  harness: string,
  globs: readonly string[] | null,
): Promise<string | null> {
  if (globs === null) return null;
  const isEditable = editableMatcher(globs);
  const barred = (await diffTrees(blobs, start, harness))
    .filter(({ path, before, after }) => (before ?? after)?.kind !== "folder" && !isEditable(path))
    .map(({ path, change }) => `${path} (${change})`);
  return barred.length > 0
    ? `It changes what is not editable: ${listed(barred)}. Only ${globs.join(", ")} may change.`
    : null;
}
