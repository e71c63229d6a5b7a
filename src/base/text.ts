// The one way to read a file that a user wrote. Text is UTF-8, with or without a byte order mark, and with any line
// ends. Another encoding is refused by name, since a guess could change the text without anyone noticing.
import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { InputError, messageOf } from "./errors.ts";

/** A JavaScript string holds just under 512 MiB. */
const MAX_TEXT_MIB = 500;

const TOO_LARGE = `it is larger than ${MAX_TEXT_MIB} MiB`;
const REASONS: Record<string, string> = {
  ENOENT: "it does not exist",
  EISDIR: "it is a folder",
  EACCES: "you have no permission to read it",
  ERR_FS_FILE_TOO_LARGE: TOO_LARGE,
  ERR_BUFFER_TOO_LARGE: TOO_LARGE,
  Z_DATA_ERROR: "it is not a whole gzip file",
  Z_BUF_ERROR: "it is not a whole gzip file",
};

function whyNotText(bytes: Uint8Array): string {
  if (bytes.includes(0)) return "it is UTF-16, or not text at all";
  const lines = Buffer.from(bytes)
    .toString("latin1")
    .split(/\r\n?|\n/);
  const line = lines.findIndex((text) => !isUtf8(Buffer.from(text, "latin1"))) + 1;
  return `line ${line} is in another encoding, such as Windows-1252`;
}

/** The text with `\n` line ends and no byte order mark. `origin` names the file in errors. */
export function decodeText(bytes: Uint8Array, origin: string): string {
  if (bytes.length > MAX_TEXT_MIB * 2 ** 20) throw new InputError("bad_file", `Cannot read ${origin}: ${TOO_LARGE}.`);
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw new InputError("bad_encoding", `${origin} is not UTF-8 text: ${whyNotText(bytes)}. Save it as UTF-8.`);
  }
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

function readBytes(path: string): Buffer {
  try {
    const bytes = readFileSync(path);
    return /\.gz$/i.test(path) ? gunzipSync(bytes, { maxOutputLength: MAX_TEXT_MIB * 2 ** 20 }) : bytes;
  } catch (cause) {
    const reason = REASONS[(cause as NodeJS.ErrnoException).code ?? ""] ?? messageOf(cause);
    throw new InputError("bad_file", `Cannot read ${path}: ${reason}.`, { cause });
  }
}

/** Reads a file as `decodeText` does. One whose name ends in `.gz` is unpacked first. */
export const readText = (path: string): string => decodeText(readBytes(path), path);

/** A spreadsheet's "Unicode text" and PowerShell's `>` declare UTF-16 by a byte order mark. */
const asUtf8 = (bytes: Buffer): Buffer =>
  bytes[0] === 0xff && bytes[1] === 0xfe ? Buffer.from(bytes.toString("utf16le")) : bytes;

/** As `readText`, and also declared UTF-16. */
export const readSpreadsheetText = (path: string): string => decodeText(asUtf8(readBytes(path)), path);

/** For text that must not stop the work, such as captured output: bytes that make no character become U+FFFD. */
export const decodeLoosely = (bytes: Buffer): string => new TextDecoder().decode(asUtf8(bytes)).replace(/\r\n?/g, "\n");

/** Names a character that word processors and web pages put in place of a plain one, and that looks like it. */
export function lookalike(character: string): string | undefined {
  if (/[\u2018\u2019\u201c-\u201e]/.test(character)) return "a curly quote, where a straight one belongs";
  if (/[\u00a0\u2007\u202f]/.test(character)) return "a no-break space, where a plain space belongs";
  if (/[\u2000-\u200f\u2028\u2029\u2060\u3000\ufeff]/.test(character)) {
    return `an invisible character (U+${character.charCodeAt(0).toString(16).toUpperCase()})`;
  }
  return undefined;
}

/** The line, counted from 1, of an offset in the text. */
export const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;
