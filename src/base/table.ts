// CSV and TSV as spreadsheets and scripts save them: any usual separator, a title above the header, empty rows, an
// index column. Whatever could be read in two ways is refused with its line.
import { CsvError, type Options, parse } from "csv-parse/sync";
import { InputError } from "./errors.ts";
import { readSpreadsheetText } from "./text.ts";

const SEPARATORS = [",", "\t", ";", "|"];
const TOTAL =
  /^(((grand|sub) ?)?totals?|sum|summe|gesamt|total général|totale|totaal|合計|合计|总计|итого|합계) ?:?$/iu;
const FIGURE = /^\P{L}*\d\P{L}*$/u;
/** The header is looked for in this much of the file. */
const SAMPLE = { rows: 100, characters: 2 ** 20 };

export interface TableRow {
  cells: string[];
  /** Where the row starts, counted from 1. */
  line: number;
}

export interface Table {
  columns: string[];
  /** Each has a cell for every column. Empty rows and repeats of the header are left out. */
  rows: TableRow[];
}

export const badTable = (path: string, problem: string, line?: number): InputError =>
  new InputError("bad_table", `${path}${line ? `, line ${line}` : ""}: ${problem}`);

/** Names that a person would read as the same are the same. */
export const foldName = (name: string): string => name.normalize("NFKC").replace(/\s+/g, " ").trim().toLowerCase();

/** The rows up to the first that cannot be read, with the line on which that one starts. */
function parseRows(text: string, options: Options, firstLine = 1): { rows: TableRow[]; brokenAt?: number } {
  const rows: TableRow[] = [];
  let line = firstLine;
  try {
    parse(text, {
      record_delimiter: "\n",
      relax_column_count: true,
      ...options,
      on_record(cells, { lines }) {
        rows.push({ cells: options.trim ? cells : cells.map((cell) => cell.trim()), line });
        line = firstLine + lines;
        return null;
      },
    });
    return { rows };
  } catch (error) {
    if (error instanceof CsvError) return { rows, brokenAt: line };
    throw error;
  }
}

const LENIENT = { ltrim: true, relax_quotes: true };

const sampleOf = (text: string, delimiter: string): TableRow[] =>
  parseRows(text.slice(0, SAMPLE.characters), { delimiter, to: SAMPLE.rows, ...LENIENT }).rows;

const spansLines = ({ cells }: TableRow): boolean => cells.some((cell) => cell.includes("\n"));
const filled = ({ cells }: TableRow): number => cells.filter(Boolean).length;

/** The commonest number, with how often it occurs. A tie goes to the earlier one. */
function commonest(numbers: number[]): { value: number; count: number } {
  const counted = numbers.map((value) => ({ value, count: numbers.filter((other) => other === value).length }));
  return counted.sort((one, other) => other.count - one.count)[0] ?? { value: 0, count: 0 };
}

interface Layout {
  delimiter: string;
  header: TableRow;
}

/** By shape alone: the separator that cuts most rows alike, and the first row as full as the usual one. */
function guessLayout(path: string, samples: Map<string, TableRow[]>): Layout {
  const fits = [...samples].map(([delimiter, lines]) => {
    const rows = lines.filter((row) => filled(row) > 0 && !/^(# |sep=|```)/i.test(row.cells[0] ?? ""));
    return { delimiter, rows, ...commonest(rows.map(({ cells }) => cells.length).filter((width) => width > 1)) };
  });
  fits.sort((one, other) => other.count - one.count || other.value - one.value);
  const { delimiter, rows, count } = fits[0] as (typeof fits)[number];
  const [first] = rows;
  if (!first) throw badTable(path, "it is empty. Give a header, and a row for each task.");
  // One column, in which a few cells hold a separator.
  if (count * 2 < rows.length && first.cells.length === 1) return { delimiter: "\0", header: first };

  const usual = commonest(rows.toReversed().map(filled)).value;
  const header = rows.find((row) => filled(row) + (row.cells[0] === "" ? 1 : 0) >= usual) ?? first;
  const above = rows[rows.indexOf(header) - 1];
  if (above?.line === header.line - 1 && above.cells.length < header.cells.length) {
    const remedy = "If it is a title, remove it. If it is the header, put quotes around cells that hold the separator.";
    throw badTable(path, `it has fewer cells than the rows below it. ${remedy}`, above.line);
  }
  return { delimiter, header };
}

function findLayout(path: string, text: string, wanted: readonly string[]): Layout {
  const samples = new Map(SEPARATORS.map((delimiter) => [delimiter, sampleOf(text, delimiter)]));
  const hasWanted = ({ cells }: TableRow): boolean =>
    wanted.length > 0 && wanted.every((name) => cells.some((cell) => foldName(cell) === foldName(name)));
  const named = [...samples].flatMap(([delimiter, lines]) =>
    lines.filter(hasWanted).map((header) => ({ delimiter, header })),
  );
  return named.sort((one, other) => one.header.line - other.header.line)[0] ?? guessLayout(path, samples);
}

/** The header and what follows it. Scripts that only join cells leave their quotes unescaped, so those get a second try. */
function bodyOf(path: string, text: string, { delimiter, header }: Layout): TableRow[] {
  let start = 0;
  for (let line = 1; line < header.line; line++) start = text.indexOf("\n", start) + 1;
  const read = (options: Options) => parseRows(text.slice(start), { delimiter, ...options }, header.line);
  const strict = read({ trim: true });
  if (strict.brokenAt === undefined) return strict.rows;

  const { rows, brokenAt } = read(delimiter === "\t" && !strict.rows.some(spansLines) ? { quote: false } : LENIENT);
  // A quote that is left open swallows the rows below it, up to the next quote.
  const open = rows.find((row) => spansLines(row) && row.cells.some((cell) => cell.startsWith('"')))?.line ?? brokenAt;
  if (open) throw badTable(path, 'a quote is opened and not closed. Inside a quoted cell, write a quote as "".', open);
  return rows;
}

/** A spreadsheet's last row, with a word such as Total and otherwise only figures. */
function isTotal({ cells }: TableRow): boolean {
  const [first = "", ...others] = cells.filter(Boolean);
  return TOTAL.test(first) && !others.some((cell) => /\p{L}/u.test(cell));
}

/** A row below the header that holds only words, and only over columns of figures. */
function startsWithUnits([first, ...others]: readonly TableRow[]): boolean {
  const hasFigures = (column: number): boolean =>
    others.some(({ cells }) => cells[column]) && others.every(({ cells }) => FIGURE.test(cells[column] || "0"));
  return first?.cells.every((cell, column) => cell === "" || (!/^\P{L}*\d/u.test(cell) && hasFigures(column))) ?? false;
}

/** `wanted` are columns that the caller will ask for, which show where the header is. They are not required. */
export function readTable(path: string, wanted: readonly string[] = []): Table {
  const text = readSpreadsheetText(path);
  const body = bodyOf(path, text, findLayout(path, text, wanted));
  const header = body[0] as TableRow;
  const names = header.cells.map((cell) => cell.trim());
  const columns = names.filter(Boolean);
  const folded = columns.map(foldName);
  const twice = columns.find((name, index) => folded.indexOf(foldName(name)) < index);
  if (twice) throw badTable(path, `two columns are called ${twice}. Rename or remove one.`, header.line);

  const places = columns.map((name) => names.indexOf(name));
  const rows: TableRow[] = [];
  for (const { cells, line } of body) {
    // Tables that were pasted together repeat their header.
    const isHeader = names.every((name, index) => name === (cells[index]?.trim() ?? ""));
    if (isHeader || cells.every((cell) => cell.trim() === "")) continue;
    if (cells.length === 1 && columns.length > 1) {
      throw badTable(path, `it has one cell, and the header ${columns.length}. Remove the row if it is a note.`, line);
    }
    // pandas and R write each row's number first, under no name. In a sorted file it would give the answer away.
    const stray = cells.findIndex((cell, index) => cell && !names[index] && !(index === 0 && /^\d+$/.test(cell)));
    if (stray > (places.at(-1) ?? 0)) {
      throw badTable(
        path,
        "there are more cells than columns. Put quotes around a cell that holds the separator.",
        line,
      );
    }
    if (stray >= 0) throw badTable(path, `column ${stray + 1} has a value, but no name in the header.`, line);
    rows.push({ cells: places.map((place) => cells[place] ?? ""), line });
  }
  if (rows.length > 1 && columns.length > 1) {
    const [first, last] = [rows[0], rows.at(-1)] as [TableRow, TableRow];
    const remedy = "Remove it, or move it among the other rows if it is one of them.";
    if (startsWithUnits(rows)) throw badTable(path, `it looks like a row of units. ${remedy}`, first.line);
    if (isTotal(last)) throw badTable(path, `it looks like a total. ${remedy}`, last.line);
  }
  return { columns, rows };
}
