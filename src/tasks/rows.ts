// A table's rows as tasks: CSV, TSV, JSON Lines or a JSON list. A row is known by its content, so its id and hash do
// not depend on its place in the file, the order of the columns or the file's format.
import { statSync } from "node:fs";
import { InputError } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import { isRecord, parseExactJson, parseJson, parseJsonRecords, stringifyJson } from "../base/json.ts";
import { foldName, readTable } from "../base/table.ts";
import { readText } from "../base/text.ts";

export const MAX_ROWS = 1_000_000;

const ID_COLUMNS = ["id", "task_id"];
const ID_DIGITS = 14;
const MAX_ID_CHARACTERS = 200;
const MAX_COLUMNS_NAMED = 40;

export interface Row {
  /** What a program is given. */
  input: Record<string, unknown>;
  /** The columns that only the scorer sees. */
  expected: Record<string, unknown>;
}

export interface RowTask {
  id: string;
  hash: string;
  row: Row;
}

export interface RowOptions {
  /** The columns to withhold, in any letter case. */
  expected?: readonly string[];
  /** Why a value of such a column cannot be scored against, as in "is empty". */
  problemWith?(value: unknown): string | undefined;
  note?(text: string): void;
}

interface Records {
  columns: string[];
  count: number;
  valueAt(index: number): Record<string, unknown>;
  /** As in "line 3". */
  placeOf(index: number): string;
}

const bad = (where: string, problem: string): InputError => new InputError("bad_rows", `${where}: ${problem}`);

export const isRowsFile = (path: string): boolean =>
  /\.(csv|tsv|tab|txt|jsonl?|ndjson)(\.gz)?$/i.test(path) && !statSync(path, { throwIfNoEntry: false })?.isDirectory();

function tableRecords(path: string, wanted: readonly string[]): Records {
  const { columns, rows } = readTable(path, wanted);
  return {
    columns,
    count: rows.length,
    valueAt: (index) => Object.fromEntries(columns.map((name, place) => [name, rows[index]?.cells[place]])),
    placeOf: (index) => `line ${rows[index]?.line}`,
  };
}

function wholeObject(text: string, path: string): Record<string, unknown> | undefined {
  if (/^\s*\{\s*\n/.test(text)) return parseJson(text, path) as Record<string, unknown>;
  try {
    const value = parseExactJson(text);
    return isRecord(value) ? value : undefined;
  } catch {
    // JSON Lines under the name of JSON, or a mistake that its reader will name.
    return undefined;
  }
}

/** A `.json` file may hold its list under one key, as in `{"data": [...]}`. */
function jsonItems(path: string): { value: Record<string, unknown>; origin: string }[] {
  const text = readText(path);
  const object = /\.json(\.gz)?$/i.test(path) ? wholeObject(text, path) : undefined;
  if (!object) return parseJsonRecords(text, path);
  const lists = Object.values(object).filter((held) => Array.isArray(held) && held.length > 0 && held.every(isRecord));
  if (lists.length !== 1) {
    throw bad(path, 'it is one object. Give a list with an object for each row; in pandas, use orient="records".');
  }
  const items = lists[0] as Record<string, unknown>[];
  return items.map((value, index) => ({ value, origin: `${path}, item ${index + 1}` }));
}

function jsonRecords(path: string): Records {
  const items = jsonItems(path);
  const columns = new Set<string>();
  for (const { value } of items) for (const name in value) columns.add(name);
  return {
    columns: [...columns],
    count: items.length,
    valueAt: (index) => items[index]?.value ?? {},
    placeOf: (index) => items[index]?.origin.slice(path.length + 2) ?? "",
  };
}

function recordsOf(path: string, wanted: readonly string[]): Records {
  if (/\.(xlsx?|ods|numbers|parquet)$/i.test(path)) throw bad(path, "this format is not read. Save it as CSV (UTF-8).");
  const records = /\.(jsonl?|ndjson)(\.gz)?$/i.test(path) ? jsonRecords(path) : tableRecords(path, wanted);
  if (records.count === 0) throw bad(path, "it holds no row.");
  if (records.count > MAX_ROWS) {
    throw bad(path, `it has ${records.count} rows, and the most is ${MAX_ROWS}. Give a sample of them.`);
  }
  return records;
}

export function listColumns(columns: readonly string[]): string {
  const more = columns.length - MAX_COLUMNS_NAMED;
  return `${columns.slice(0, MAX_COLUMNS_NAMED).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

const columnNamed = (columns: readonly string[], name: string): string | undefined =>
  columns.includes(name) ? name : columns.find((column) => foldName(column) === foldName(name));

/** The file's columns, for a message. */
export const columnsOf = (path: string): string[] => recordsOf(path, []).columns;

/** The same for equal values, whatever the order of their keys. */
function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (!isRecord(value)) return typeof value === "string" ? JSON.stringify(value.normalize()) : String(value);
  const entries = Object.entries(value).map(([name, held]) => `${JSON.stringify(name)}:${canonical(held)}`);
  return `{${entries.sort()}}`;
}

function givenId(value: unknown, where: () => string): string | undefined {
  if (value === undefined || value === null || value === "") return undefined;
  const id = typeof value === "string" ? value.trim() : stringifyJson(value);
  if (typeof value !== "object" && id.length <= MAX_ID_CHARACTERS && /^\P{Cc}+$/u.test(id)) return id;
  throw bad(where(), `an id must be one line of 1 to ${MAX_ID_CHARACTERS} characters.`);
}

/** Throws `InputError`. */
export function readRows(path: string, { expected = [], problemWith, note }: RowOptions = {}): RowTask[] {
  const { columns, count, valueAt, placeOf } = recordsOf(path, expected);
  const withheld = expected.map((name) => {
    const column = columnNamed(columns, name);
    if (column === undefined) throw bad(path, `it has no column "${name}". Its columns are: ${listColumns(columns)}.`);
    return column;
  });
  const given = columns.filter((name) => !withheld.includes(name));
  if (given.length === 0)
    throw bad(path, `no column is left for the program. Its columns are: ${listColumns(columns)}.`);
  const idColumn = ID_COLUMNS.map((name) => columnNamed(given, name)).find(Boolean);
  // A row under another id is the same problem, unless the id is all that a program gets.
  const label = given.length > 1 ? idColumn : undefined;

  const tasks: RowTask[] = [];
  const [byHash, byId] = [new Map<string, number>(), new Map<string, number>()];
  let firstRepeat: string | undefined;
  for (let index = 0; index < count; index++) {
    const where = (): string => `${path}, ${placeOf(index)}`;
    const value = valueAt(index);
    for (const name of withheld) {
      const problem = Object.hasOwn(value, name) ? problemWith?.(value[name]) : "is missing";
      if (problem) throw bad(where(), `${name} ${problem}. Correct it, or remove the row if it is a note or a total.`);
    }
    const entries = Object.entries(value);
    const hash = hashOf(canonical(Object.fromEntries(entries.filter(([name]) => name !== label))));
    const id = (idColumn && givenId(value[idColumn], where)) || `row-${hash.slice(0, ID_DIGITS)}`;
    const [sameRow, sameId] = [byHash.get(hash), byId.get(id)];
    if (sameRow !== undefined) {
      firstRepeat ??= `${placeOf(index)} repeats ${placeOf(sameRow)}`;
      continue;
    }
    if (sameId !== undefined) {
      const remedy = "Make the ids differ, or rename the column if it does not identify rows.";
      throw bad(where(), `the ${idColumn} "${id}" is also on ${placeOf(sameId)}. ${remedy}`);
    }
    byHash.set(hash, index);
    byId.set(id, index);
    const part = (isWithheld: boolean) =>
      Object.fromEntries(entries.filter(([name]) => withheld.includes(name) === isWithheld));
    tasks.push({ id, hash, row: { input: part(false), expected: part(true) } });
  }
  // Copies would pass for independent evidence, and could lie on both sides of the held-out split.
  if (firstRepeat) note?.(`${path}: equal rows count once, so ${count - tasks.length} are left out (${firstRepeat}).`);
  return tasks;
}
