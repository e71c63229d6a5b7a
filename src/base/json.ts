// JSON and JSON Lines as users write them. A mistake is named with its line, without quoting the file, which may hold
// secrets. An integer that a number cannot hold exactly, such as a 64-bit id, is read as a bigint.
import { randomUUID } from "node:crypto";
import { InputError, messageOf } from "./errors.ts";
import { lineAt, lookalike, readText } from "./text.ts";

const STRING = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"`;
const NUMBER = String.raw`-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?`;
const STRING_OR_NUMBER = new RegExp(`${STRING}|${NUMBER}`, "g");
/** Matches the sound parts of a text too, so that the group holds only what is outside strings. */
const MISTAKE = new RegExp(
  String.raw`${STRING}|${NUMBER}|\b(?:true|false|null)\b|(,\s*[\]}]|-?[A-Za-z_]\w*|[^ \t\r\n[\]{}:,])`,
  "g",
);

const isUnsafeInteger = (token: string): boolean => /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));

const MAY_HOLD_UNSAFE = /(?<![\d."])\d{16}/;

/** JSON or JSON Lines with each integer past 2^53 as a string, after `mark`, so that its digits survive parsing. */
export function quoteUnsafeIntegers(text: string, mark = ""): string {
  if (!MAY_HOLD_UNSAFE.test(text)) return text;
  return text.replace(STRING_OR_NUMBER, (token) => (isUnsafeInteger(token) ? `"${mark}${token}"` : token));
}

/** `JSON.parse`, with bigints for integers past 2^53. Throws its `SyntaxError`. */
export function parseExactJson(text: string): unknown {
  const value = JSON.parse(text);
  if (!MAY_HOLD_UNSAFE.test(text)) return value;
  // Node 20 does not show a reviver the digits, so they pass through it as marked strings.
  const mark = randomUUID();
  const marked = quoteUnsafeIntegers(text, mark);
  if (marked.length === text.length) return value;
  return JSON.parse(marked, (_, held) =>
    typeof held === "string" && held.startsWith(mark) ? BigInt(held.slice(mark.length)) : held,
  );
}

/** `JSON.stringify`, which writes a bigint as its digits. */
export function stringifyJson(value: unknown, indent?: number): string {
  let mark: string | undefined;
  const marked = (_: string, held: unknown): unknown => {
    if (typeof held !== "bigint") return held;
    mark ??= randomUUID();
    return `${mark}${held}`;
  };
  const text = JSON.stringify(value, marked, indent) ?? "null";
  return mark === undefined ? text : text.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}

function describeMistake(token: string): string {
  if (token.startsWith(",")) return "a trailing comma before a closing bracket";
  if (/^-?(NaN|Infinity|undefined)$/.test(token)) return `${token} is no JSON value; write null, or put it in quotes`;
  if (/^(None|True|False|TRUE|FALSE|NULL)$/.test(token)) return `${token} is no JSON value; write null, true or false`;
  if (token === "'") return "single quotes, where JSON takes double ones";
  if (token === '"') return "a string that does not end on its line";
  if (token === "/" || token === "#") return "a comment, which JSON does not allow";
  return lookalike(token) ?? (/\w/.test(token) ? "a word without double quotes" : "a stray character");
}

function findMistake(text: string, error: unknown): { offset: number; reason: string } {
  if (text.trim() === "") return { offset: 0, reason: "it is empty" };
  const [, said, position] = /^(.*?)(?: in JSON)? at position (\d+)/.exec(messageOf(error)) ?? [];
  const offset = position === undefined ? text.length : Number(position);
  for (const { 1: token, index } of text.matchAll(MISTAKE)) {
    if (index > offset) break;
    if (token !== undefined) return { offset: index, reason: describeMistake(token) };
  }
  if (text[offset] === ",") return { offset, reason: "a trailing comma" };
  if (said !== undefined && offset < text.length) return { offset, reason: said.replace(/^./, (c) => c.toLowerCase()) };
  return { offset: text.trimEnd().length, reason: "a value or a closing bracket is missing" };
}

function notJson(origin: string, line: number | undefined, reason: string): InputError {
  return new InputError("bad_json", `${origin}${line ? `, line ${line}` : ""}: not valid JSON: ${reason}.`);
}

/** `origin` names the file or flag in errors. */
export function parseJson(text: string, origin: string): unknown {
  try {
    return parseExactJson(text);
  } catch (error) {
    const { offset, reason } = findMistake(text, error);
    throw notJson(origin, text.trim().includes("\n") ? lineAt(text, offset) : undefined, reason);
  }
}

export const readJson = (path: string): unknown => parseJson(readText(path), path);

export interface JsonRecord {
  value: Record<string, unknown>;
  /** Where it stands, for errors: "tasks.jsonl, line 3" or "tasks.json, item 3". */
  origin: string;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function toRecord(value: unknown, origin: string): JsonRecord {
  if (isRecord(value)) return { value, origin };
  throw new InputError("bad_json", `${origin}: not a JSON object. Write each record as {"name": value, ...}.`);
}

/** The objects of JSON Lines, or of one JSON list, which people save under the same names. Blank lines are skipped. */
export function parseJsonRecords(text: string, origin: string): JsonRecord[] {
  if (/^\s*\[\s*(\{|\]\s*$)/.test(text)) {
    return (parseJson(text, origin) as unknown[]).map((value, index) =>
      toRecord(value, `${origin}, item ${index + 1}`),
    );
  }
  return text.split("\n").flatMap((line, index) => {
    if (line.trim() === "") return [];
    const where = `${origin}, line ${index + 1}`;
    if (line.trim() === "{") throw notJson(origin, index + 1, "JSON Lines takes each object on one line");
    return [toRecord(parseJson(line, where), where)];
  });
}

export const readJsonRecords = (path: string): JsonRecord[] => parseJsonRecords(readText(path), path);
