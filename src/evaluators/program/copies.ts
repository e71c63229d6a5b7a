// Finds a file of the harness that holds most of the rows with their answers, such as a backup or the table that they
// came from.
import { stringifyJson } from "../../base/json.ts";
import type { BlobReader } from "../../store/blobs.ts";
import type { Task } from "../../tasks/task.ts";
import { listTree, readEntry } from "../../workspace/tree.ts";

const ROWS_SAMPLED = 40;
const LEAST_ROWS = 4;
const LEAST_INPUT_BYTES = 12;
const MAX_FILE_BYTES = 512 * 2 ** 20;

/** Runs of ASCII come first, since they read the same in any encoding. */
const RUNS = [/[\w .,?!-]+/g, /[\p{L}\p{M}\p{N} .,?!_-]+/gu];

/** The longest run of characters in these values that no format would escape, or "" if it is too short. */
function plainPart(values: object, leastBytes: number): string {
  const text = stringifyJson(Object.values(values)).replace(/\\(u....|.)|(?<="),|,(?=")/g, "\n");
  const longest = RUNS.map((run) =>
    (text.match(run) ?? []).reduce((best: string, one) => (one.length > best.length ? one : best), "").trim(),
  );
  return longest.find((run) => Buffer.byteLength(run) >= leastBytes) ?? "";
}

/** As Python writes JSON. */
const escaped = (text: string): string =>
  text.replace(/[^ -~]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** For a sample of rows, a piece of the input and one of the answer. None if the rows cannot be told apart by them. */
function marksOf(tasks: readonly Task[]): string[][] {
  const step = Math.ceil(tasks.length / ROWS_SAMPLED);
  const marks = tasks
    .filter((_, index) => index % step === 0)
    .flatMap(({ row }) => (row ? [[plainPart(row.input, LEAST_INPUT_BYTES), plainPart(row.expected, 1)]] : []))
    .filter((mark) => !mark.includes(""));
  return new Set(marks.map(([input]) => input)).size < Math.max(LEAST_ROWS, marks.length / 2) ? [] : marks;
}

/** The search rows and the held-out ones are each looked for alone: a file may hold just one of the two. */
export async function copyOfRows(
  blobs: BlobReader,
  harness: string,
  tasks: readonly Task[],
  heldOut: readonly Task[],
): Promise<string | undefined> {
  const held = new Set(heldOut);
  const sides = heldOut.length > 0 ? [heldOut, tasks.filter((task) => !held.has(task))] : [];
  const samples = [tasks, ...sides].map(marksOf).filter((marks) => marks.length > 0);
  if (samples.length === 0) return undefined;
  for (const entry of await listTree(blobs, harness)) {
    if (entry.kind !== "file" || entry.size > MAX_FILE_BYTES) continue;
    const bytes = await readEntry(blobs, entry);
    const holds = (text: string): boolean => [...new Set([text, escaped(text)])].some((one) => bytes.includes(one));
    if (samples.some((marks) => marks.filter((mark) => mark.every(holds)).length > marks.length * 0.75))
      return entry.path;
  }
  return undefined;
}
