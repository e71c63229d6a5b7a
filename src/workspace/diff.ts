import { isUtf8 } from "node:buffer";
import type { BlobReader } from "../store/blobs.ts";
import { EMPTY_TREE, type Entry, readFolders, sameEntry } from "./format.ts";
import { joinPath, readEntry } from "./tree.ts";

const MAX_TEXT_BYTES = 4 * 1024 * 1024;
/** Past this many changed lines the search for a short diff is quadratic, and the file is shown as rewritten. */
const MAX_EDITS = 2_000;

interface FileChange {
  path: string;
  change: "added" | "removed" | "modified";
  before?: Entry;
  after?: Entry;
}

/** One reader for both trees, or one for each when they are of different runs. */
type Readers = BlobReader | readonly [before: BlobReader, after: BlobReader];

const bothOf = (readers: Readers): readonly [BlobReader, BlobReader] =>
  "get" in readers ? [readers, readers] : readers;

const treeOf = (entry: Entry | undefined): string => (entry?.kind === "folder" ? entry.hash : EMPTY_TREE);

/** A folder is a change of its own only when it is empty or its mode changed; otherwise its files tell. */
function changesAt(path: string, before: Entry | undefined, after: Entry | undefined): FileChange[] {
  if (before && after && before.kind === after.kind) {
    const sameFolder = before.kind === "folder" && after.kind === "folder" && before.mode === after.mode;
    return sameFolder ? [] : [{ path, change: "modified", before, after }];
  }
  const changes: FileChange[] = [];
  if (before && treeOf(before) === EMPTY_TREE) changes.push({ path, change: "removed", before });
  if (after && treeOf(after) === EMPTY_TREE) changes.push({ path, change: "added", after });
  return changes;
}

/** What differs, sorted by path. Folders with equal hashes are not read. */
export async function diffTrees(readers: Readers, before: string, after: string): Promise<FileChange[]> {
  const [left, right] = bothOf(readers);
  const changes: FileChange[] = [];
  let level = before === after ? [] : [{ path: "", before, after }];
  while (level.length > 0) {
    const olds = await readFolders(
      left,
      level.map((pair) => pair.before),
    );
    const news = await readFolders(
      right,
      level.map((pair) => pair.after),
    );
    level = level.flatMap((pair, at) => {
      const old = new Map(olds[at]?.entries.map((entry) => [entry.name, entry]));
      const now = new Map(news[at]?.entries.map((entry) => [entry.name, entry]));
      return [...new Set([...old.keys(), ...now.keys()])].flatMap((name) => {
        const [a, b, path] = [old.get(name), now.get(name), joinPath(pair.path, name)];
        if (a && sameEntry(a, b)) return [];
        changes.push(...changesAt(path, a, b));
        return treeOf(a) === treeOf(b) ? [] : [{ path, before: treeOf(a), after: treeOf(b) }];
      });
    });
  }
  return changes.sort((a, b) => Number(a.path > b.path) - Number(a.path < b.path));
}

async function textOf(reader: BlobReader, entry: Entry | undefined): Promise<string | undefined> {
  if (entry?.kind !== "file") return entry?.kind === "link" ? entry.target : "";
  if (entry.size > MAX_TEXT_BYTES) return undefined;
  const bytes = await readEntry(reader, entry);
  return isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}

const gitMode = (entry: Entry): string => (entry.kind === "link" ? "120000" : entry.mode & 0o100 ? "100755" : "100644");

/** As git writes a name that holds anything but plain ASCII: quoted, with octal bytes. */
function gitName(path: string): string {
  const unusual = /[^ -~]|["\\]/gu;
  if (!unusual.test(path)) return path;
  const octal = (letter: string): string => {
    const bytes = /[\udc80-\udcff]/u.test(letter) ? [letter.charCodeAt(0) - 0xdc00] : [...Buffer.from(letter)];
    return bytes.map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  };
  return `"${path.replace(unusual, octal)}"`;
}

function marked(sign: string, text: string): { count: number; lines: string[] } {
  const lines = text === "" ? [] : text.replace(/\n$/, "").split("\n");
  const ending = text === "" || text.endsWith("\n") ? [] : ["\\ No newline at end of file"];
  return { count: lines.length, lines: [...lines.map((line) => sign + line), ...ending] };
}

async function hunksOf(before: string, after: string): Promise<string[]> {
  const { structuredPatch } = await import("diff");
  const range = (start: number, count: number): string => `${count === 0 ? start - 1 : start},${count}`;
  const patch = structuredPatch("", "", before, after, "", "", { context: 3, maxEditLength: MAX_EDITS });
  if (patch) {
    return patch.hunks.flatMap((hunk) => [
      `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
      ...hunk.lines,
    ]);
  }
  const [old, now] = [marked("-", before), marked("+", after)];
  return [`@@ -${range(1, old.count)} +${range(1, now.count)} @@`, ...old.lines, ...now.lines];
}

/**
 * One change in the form that `git apply` takes. Binary files and those past 4 MiB are named, not shown. What git
 * cannot express (an empty folder, permission bits other than "executable") gives "".
 */
export async function patchOf(readers: Readers, { path, before, after }: FileChange): Promise<string> {
  if (before?.kind === "folder" || after?.kind === "folder") return "";
  const [left, right] = bothOf(readers);
  const [a, b] = [gitName(`a/${path}`), gitName(`b/${path}`)];
  const lines = [`diff --git ${a} ${b}`];
  if (before && after) {
    if (gitMode(before) !== gitMode(after)) lines.push(`old mode ${gitMode(before)}`, `new mode ${gitMode(after)}`);
  } else if (after) lines.push(`new file mode ${gitMode(after)}`);
  else if (before) lines.push(`deleted file mode ${gitMode(before)}`);

  if (before?.kind !== "file" || after?.kind !== "file" || before.hash !== after.hash) {
    const [old, now] = [await textOf(left, before), await textOf(right, after)];
    const [from, to] = [before ? a : "/dev/null", after ? b : "/dev/null"];
    const tab = path.includes(" ") ? "\t" : "";
    if (old === undefined || now === undefined) lines.push(`Binary files ${from} and ${to} differ`);
    else if (old !== now) lines.push(`--- ${from}${tab}`, `+++ ${to}${tab}`, (await hunksOf(old, now)).join("\n"));
  }
  return lines.length === 1 ? "" : `${lines.join("\n")}\n`;
}

/** The patches of every change, joined. */
export async function patchBetween(readers: Readers, before: string, after: string): Promise<string> {
  let patch = "";
  for (const change of await diffTrees(readers, before, after)) patch += await patchOf(readers, change);
  return patch;
}
