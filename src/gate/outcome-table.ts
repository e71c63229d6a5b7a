import { readFileSync, statSync } from "node:fs";
import { type Options, parse } from "csv-parse/sync";
import { InputError, messageOf } from "../base/errors.ts";
import type { Outcome, Side } from "./verdict.ts";

const MAX_BYTES = 64 * 1024 * 1024;
const HEADER_WITHIN_LINES = 50;
const SEPARATORS = [",", ";", "\t", "|"];
const COLUMNS = ["task", "harness", "trial", "reward"] as const;

const REWARD_WORDS = new Map<string, number | null>([
  ...["true", "pass", "passed", "yes"].map((word) => [word, 1] as const),
  ...["false", "fail", "failed", "no"].map((word) => [word, 0] as const),
  ...["", "na", "n/a", "#n/a", "nan", "null", "none", "unscored"].map((word) => [word, null] as const),
]);

interface Row {
  /** Trimmed. */
  cells: string[];
  line: number;
}

const bad = (path: string, problem: string, line?: number): InputError =>
  new InputError("bad_table", `${path}${line ? `, line ${line}` : ""}: ${problem}`);

/** Names that a person would read as the same are the same. */
const fold = (name: string): string => name.normalize("NFKC").replace(/\s+/g, " ").toLowerCase();

function rowsOf(bytes: Buffer, options: Options): Row[] {
  const rows: Row[] = [];
  parse(bytes, {
    ...options,
    bom: true,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    relax_quotes: true,
    on_record: (cells, { lines }) => {
      rows.push({ cells: cells.map((cell) => cell.trim().replace(/^"(.*)"$/, "$1")), line: lines });
      return null;
    },
  });
  return rows;
}

const missingFrom = ({ cells }: Row): string[] => COLUMNS.filter((name) => !cells.some((cell) => fold(cell) === name));

/** The separator is whichever one makes a header appear. */
function findHeader(path: string, bytes: Buffer): { delimiter: string; header: Row } {
  const [nearest] = SEPARATORS.flatMap((delimiter) =>
    rowsOf(bytes, { delimiter, to_line: HEADER_WITHIN_LINES, quote: false }).map((header) => ({ delimiter, header })),
  ).sort((one, other) => missingFrom(one.header).length - missingFrom(other.header).length);
  const missing = nearest ? missingFrom(nearest.header) : COLUMNS;
  if (nearest && missing.length === 0) return nearest;
  const lack = missing.length === COLUMNS.length ? "no header was found" : `the header lacks ${missing.join(" and ")}`;
  throw bad(path, `${lack}. Give a CSV file with the columns ${COLUMNS.join(", ")}.`);
}

/** Undefined if it is no reward. Rewards end at 1, so a comma can only be a decimal one. */
function rewardOf(cell: string): number | null | undefined {
  const text = fold(cell);
  if (REWARD_WORDS.has(text)) return REWARD_WORDS.get(text);
  const [, digits, percent] = /^'?\+?((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?) ?(%)?$/.exec(text) ?? [];
  const reward = Number(digits?.replace(",", ".")) / (percent ? 100 : 1);
  return reward <= 1 ? reward : undefined;
}

function readRows(path: string): { header: Row; rows: Row[] } {
  try {
    if (statSync(path).size > MAX_BYTES) throw bad(path, `an outcome table may have ${MAX_BYTES / 2 ** 20} MB.`);
    const bytes = readFileSync(path);
    const { delimiter, header } = findHeader(path, bytes);
    const [first = header, ...rows] = rowsOf(bytes, { delimiter, from_line: header.line });
    return { header: first, rows };
  } catch (cause) {
    throw cause instanceof InputError ? cause : bad(path, `it cannot be read. ${messageOf(cause)}`);
  }
}

/** Each harness of a table with the columns `task`, `harness`, `trial` and `reward`. */
export function readOutcomeTable(path: string): Side[] {
  const { header, rows } = readRows(path);
  const names = header.cells.map(fold);
  const twice = COLUMNS.find((name) => names.indexOf(name) !== names.lastIndexOf(name));
  if (twice) throw bad(path, `two columns are called ${twice}. Remove one.`, header.line);

  const sides = new Map<string, Side & { outcomes: Outcome[] }>();
  const taskNames = new Map<string, string>();
  const seen = new Map<string, number>();
  for (const { cells, line } of rows) {
    const values = COLUMNS.map((name) => cells[names.indexOf(name)] ?? "");
    const [task = "", harness = "", trial = "", written = ""] = values;
    // Tables that were pasted together repeat their header.
    if (values.every((value) => value === "") || values.map(fold).join() === COLUMNS.join()) continue;
    const empty = COLUMNS.find((name, index) => name !== "reward" && values[index] === "");
    if (empty)
      throw bad(path, `the ${empty} is empty. Fill it in, or remove the row if it is a note or a total.`, line);
    if (cells.slice(names.length).some((cell) => cell !== "")) {
      throw bad(path, "there are more cells than columns. Put quotes around a cell that holds the separator.", line);
    }
    const reward = rewardOf(written);
    if (reward === undefined) {
      throw bad(path, `the reward "${written.slice(0, 40)}" is not a number from 0 to 1, or empty for unscored.`, line);
    }
    const key = JSON.stringify([task, harness, trial].map(fold));
    if (seen.has(key))
      throw bad(path, `trial ${trial} of ${harness} on ${task} is also on line ${seen.get(key)}.`, line);
    seen.set(key, line);

    const side = sides.get(fold(harness)) ?? { name: harness, outcomes: [], fixture: false };
    const taskName = taskNames.get(fold(task)) ?? task;
    sides.set(fold(harness), side);
    taskNames.set(fold(task), taskName);
    side.outcomes.push({ task: taskName, reward, tokens: null });
  }
  if (sides.size === 0) throw bad(path, "there is no row below the header.");
  return [...sides.values()];
}

/** By its name in any letter case, or by a start of it that no other shares. */
export function pickByName<Named extends { name: string }>(all: readonly Named[], name: string, holder: string): Named {
  const equal = all.filter((one) => fold(one.name) === fold(name));
  const fitting = equal.length > 0 ? equal : all.filter((one) => fold(one.name).startsWith(fold(name)));
  if (fitting[0] && fitting.length === 1) return fitting[0];
  const choices = (fitting.length > 0 ? fitting : all).slice(0, 20).map((one) => one.name);
  const problem = fitting.length > 0 ? `several harnesses that fit "${name}"` : `no harness "${name}"`;
  throw new InputError("unknown_harness", `${holder} has ${problem}. Name one of: ${choices.join(", ")}`);
}
