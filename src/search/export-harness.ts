import { InputError } from "../base/errors.ts";
import { writeOutput } from "../base/output.ts";
import type { Reader } from "../runtime/client-api.ts";
import { patchBetween } from "../workspace/diff.ts";
import { restoreTree } from "../workspace/restore.ts";
import { BASELINE, BEST } from "./candidate.ts";
import { type FoundCandidate, findCandidate, readSearch } from "./read.ts";

/** `RUN/NAME`, or for a run its winner: the last promoted candidate, else the most accurate one observed. */
export async function findWinner(reader: Reader, reference: string): Promise<FoundCandidate> {
  if (reference.includes("/")) return findCandidate(reader, reference);
  const search = await readSearch(reader, reference);
  if (search && !search.promoted && !search.frontier.best) {
    throw new InputError("no_winner", `${reference} has scored no candidate yet.`);
  }
  return findCandidate(reader, `${reference}/${search?.promoted ?? BEST}`);
}

/** Writes a candidate's files into a new folder, and its changes from the starting harness as a patch. */
export async function exportHarness(
  reader: Reader,
  { search, candidate }: FoundCandidate,
  to: { folder: string; patch: string },
): Promise<void> {
  if (candidate.harness === null) {
    throw new InputError("no_files", `${candidate.name} has no files: ${candidate.problem}`);
  }
  const blobs = reader.blobsOf(search.branch.runId);
  const start = search.candidates.find(({ name }) => name === BASELINE)?.harness ?? search.harness;
  const patch = await patchBetween(blobs, start, candidate.harness);
  await restoreTree(blobs, candidate.harness, to.folder);
  writeOutput(to.patch, patch);
}
