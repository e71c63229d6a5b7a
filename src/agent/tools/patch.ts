import { normalPath, ToolError } from "./shell.ts";

interface Hunk {
  /** The line that its header names, from 1. */
  statedStart: number | undefined;
  lines: { sign: " " | "-" | "+"; text: string }[];
  /** The sides that end with no newline. */
  unterminated: Set<"old" | "new">;
}

const ECHO_MARGIN = 3;
const BOM = "\xef\xbb\xbf";

function checkHeader(line: string, path: string): void {
  const named = normalPath(line.slice(4).replace(/\t.*/, "").trim());
  const wanted = normalPath(path);
  if (named === "/dev/null") {
    throw new ToolError("invalid_patch_path", "A patch cannot create or delete a file. Use write_file or run_bash.");
  }
  const names = [named, named.replace(/^[ab]\//, "")];
  if (!names.some((name) => name === wanted || wanted.endsWith(`/${name}`))) {
    throw new ToolError("path_mismatch", `The patch is for ${named}, not ${path}. Send one file's changes at a time.`);
  }
}

/** Models miscount, so the line counts in a hunk's header are ignored. That is why no library's parser will do. */
function parse(patch: string, path: string): Hunk[] {
  const hunks: Hunk[] = [];
  const lines = patch.replace(/[\r\n]+$/, "").split(/\r?\n/);
  let hunk: Hunk | undefined;
  for (const [index, line] of lines.entries()) {
    const sign = line[0] ?? " ";
    const startsHeader =
      /^--- /.test(line) && /^\+\+\+ /.test(lines[index + 1] ?? "") && /^@@/.test(lines[index + 2] ?? "");
    if (startsHeader || line.startsWith("diff --git ")) hunk = undefined;
    if (line.startsWith("@@")) {
      const stated = /^@@ -(\d+)/.exec(line)?.[1];
      hunk = { statedStart: stated ? Number(stated) : undefined, lines: [], unterminated: new Set() };
      hunks.push(hunk);
    } else if (!hunk) {
      if (/^(---|\+\+\+) /.test(line)) checkHeader(line, path);
    } else if (sign === " " || sign === "-" || sign === "+") {
      hunk.lines.push({ sign, text: Buffer.from(line.slice(1).replace(/^\ufeff/, "")).toString("latin1") });
    } else if (sign === "\\") {
      const last = hunk.lines.at(-1)?.sign;
      if (last !== "+") hunk.unterminated.add("old");
      if (last !== "-") hunk.unterminated.add("new");
    } else if (!/^(```|\*\*\* End Patch)/.test(line)) {
      throw new ToolError("invalid_patch", `Line ${index + 1} of the patch starts with none of " ", "-" and "+".`);
    }
  }
  if (!hunks.some(({ lines }) => lines.some(({ sign }) => sign !== " "))) {
    throw new ToolError("invalid_patch", 'The patch changes nothing. Give a unified diff, with "@@" before each hunk.');
  }
  return hunks;
}

function placesOf(wanted: string[], file: string[], from: number): number[] {
  const places: number[] = [];
  for (let start = from; start + wanted.length <= file.length; start++) {
    if (wanted.every((text, offset) => file[start + offset] === text)) places.push(start);
  }
  return places;
}

/** Where a hunk's old lines start, from 0: the stated place if they are there, else the only place where they are. */
function locate(hunk: Hunk, file: string[], from: number, path: string): number {
  const wanted = hunk.lines.filter(({ sign }) => sign !== "+").map(({ text }) => text);
  // A hunk that only inserts names the line before it.
  const stated = hunk.statedStart === undefined ? undefined : hunk.statedStart - (wanted.length > 0 ? 1 : 0);
  const trimmed = (texts: string[]): string[] => texts.map((text) => text.trimEnd());
  let places = placesOf(wanted, file, from);
  if (places.length === 0) places = placesOf(trimmed(wanted), trimmed(file), from);
  const place = places.find((start) => start === stated || places.length === 1);
  if (place !== undefined) return place;

  const likeliest = places[0] ?? stated ?? file.findIndex((text) => text.trim() !== "" && wanted.includes(text));
  const start = Math.max(0, Math.min(likeliest, file.length - wanted.length) - ECHO_MARGIN);
  const shown = file.slice(start, start + wanted.length + 2 * ECHO_MARGIN);
  const content = Buffer.from(shown.join("\n").slice(0, 8000), "latin1").toString();
  const why = places.length > 0 ? `fit in ${places.length} places: give more context` : "are not in the file";
  throw new ToolError("context_mismatch", `The old lines of a hunk ${why}. Nothing was changed.`, {
    context_echo: { path, start_line: start + 1, end_line: start + shown.length, content },
  });
}

/** Works on bytes (as latin1), so the lines that it does not change keep their encoding and their line ends. */
export function applyPatch(original: Buffer, patch: string, path: string): Buffer {
  const whole = original.toString("latin1");
  const bom = whole.startsWith(BOM) ? BOM : "";
  const raw: string[] = whole.slice(bom.length).match(/[^\n]*\n|[^\n]+/g) ?? [];
  const lineEnd = raw[0]?.endsWith("\r\n") ? "\r\n" : "\n";
  let endsInNewline = raw.at(-1)?.endsWith("\n") ?? true;
  if (!endsInNewline) raw[raw.length - 1] += lineEnd;
  const file = raw.map((line) => line.replace(/\r?\n$/, ""));

  let patched = bom;
  let cursor = 0;
  for (const hunk of parse(patch, path)) {
    const start = locate(hunk, file, cursor, path);
    patched += raw.slice(cursor, start).join("");
    cursor = start;
    for (const { sign, text } of hunk.lines) {
      if (sign === "+") patched += text + lineEnd;
      else if (sign === " ") patched += raw[cursor++];
      else cursor++;
    }
    if (hunk.unterminated.size > 0 && cursor === raw.length) endsInNewline = !hunk.unterminated.has("new");
  }
  patched += raw.slice(cursor).join("");
  return Buffer.from(endsInNewline ? patched : patched.replace(/\r?\n$/, ""), "latin1");
}
