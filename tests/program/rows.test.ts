import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_ROWS, readRows } from "../../src/tasks/rows.ts";
import { tempFolder } from "../support/folders.ts";

const read = (name, content, options = {}) =>
  readRows(join(tempFolder({ [name]: content }), name), { expected: ["label"], ...options });

const RECORDS = [
  { text: "My card, please", label: "card" },
  { text: 'He said "café"\nand left', label: "other" },
  { text: "PIN?", label: "pin" },
];
const CSV = 'text,label\n"My card, please",card\n"He said ""café""\nand left",other\nPIN?,pin\n';
const withSeparator = (separator) => CSV.replace(/,(?! )/g, separator);
const LINES = RECORDS.map((record) => JSON.stringify(record)).join("\n");

const FORMS = {
  "with a BOM and CRLF": ["a.csv", `\ufeff${CSV.replaceAll("\n", "\r\n")}`],
  "with semicolons": ["a.csv", `sep=;\n${withSeparator(";")}`],
  "with tabs": ["a.TSV", withSeparator("\t")],
  "with spaces around cells": ["a.csv", withSeparator(" , ")],
  "with an empty last column": ["a.csv", CSV.replace(/(label|,card|other|pin)\n/g, "$1,\n")],
  "under a title, with empty rows": ["a.csv", `Tickets,\n,\n${CSV},\n  \n`],
  "under comments": ["a.csv", `# Exported: today, 5" wide\n# Source: desk\n${CSV}`],
  "pasted from two files": ["a.csv", CSV.replace("PIN", "text,label\nPIN")],
  "with the index of pandas": [
    "a.csv",
    `,${CSV.replace('"My', '0,"My').replace('"He', '1,"He').replace("PIN", "2,PIN")}`,
  ],
  "with the columns swapped": [
    "a.csv",
    'label,text\ncard,"My card, please"\nother,"He said ""café""\nand left"\npin,PIN?',
  ],
  gzipped: ["a.csv.gz", gzipSync(CSV)],
  "as JSON Lines": ["a.jsonl", LINES],
  "as JSON Lines named .json": ["a.json", LINES],
  "as a JSON list": ["a.json", JSON.stringify(RECORDS, null, 2)],
  "as a list under a key": ["a.json", JSON.stringify({ version: 1, data: RECORDS }, null, 2)],
};

test.each(Object.entries(FORMS))("rows are the same tasks %s", (_, [name, content]) => {
  const clean = read("a.csv", CSV);
  expect(clean.map(({ row }) => row)).toEqual(
    RECORDS.map(({ text, label }) => ({ input: { text }, expected: { label } })),
  );
  expect(read(name, content)).toEqual(clean);
  // With no expected column to look for, the header is found by its shape.
  expect(read(name, content, { expected: [] }).map(({ row }) => row.input)).toEqual(RECORDS);
});

test("any cells come back from a CSV file, with the same ids in any order", () => {
  const cell = fc
    .string({ unit: fc.constantFrom(...'ab,;|\t"\n é#'), minLength: 1 })
    .filter((text) => text.trim() !== "");
  const quoted = (cells) => cells.map((text) => `"${text.replaceAll('"', '""')}"`).join(",");
  const csv = (rows) => read("a.csv", ["text,label", ...rows.map(quoted)].join("\n"));
  fc.assert(
    fc.property(fc.uniqueArray(fc.tuple(cell, cell), { minLength: 1, selector: quoted }), (rows) => {
      const tasks = csv(rows);
      expect(tasks.map(({ row }) => [row.input.text, row.expected.label])).toEqual(rows);
      expect(csv(rows.toReversed()).toReversed()).toEqual(tasks);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test("quotes that a script left unescaped are text", () => {
  const texts = (name, content) => read(name, content).map(({ row }) => row.input.text);
  expect(texts("a.tsv", 'text\tlabel\n"Hi\ta\nso "sad"\tb\n\tc')).toEqual(['"Hi', 'so "sad"', ""]);
  expect(texts("a.csv", 'text,label\na 5" nail,a\n"b, c",b')).toEqual(['a 5" nail', "b, c"]);
});

test("one column may hold separators", () => {
  expect(read("a.csv", "text\none\ntwo; three\nfour", { expected: [] }).map(({ row }) => row.input.text)).toEqual([
    "one",
    "two; three",
    "four",
  ]);
});

test("an id column names tasks without changing what they are, and large ids stay exact", () => {
  const [named] = read("a.jsonl", '{"id": 9007199254740993, "text": "PIN?", "Label": "pin"}');
  expect(named).toMatchObject({ id: "9007199254740993", row: { input: { id: 9007199254740993n } } });
  expect(named.hash).toBe(read("a.csv", "text,Label\nPIN?,pin")[0].hash);
  expect(read("a.csv", "id,label\na.png,cat\nb.png,cat").map(({ id }) => id)).toEqual(["a.png", "b.png"]);
});

test("rows that only resemble a total or units are kept", () => {
  expect(read("a.csv", "size,label\nn/a,small\n3,large")).toHaveLength(2);
  expect(read("a.csv", "size,label\n1e3,0\n3,1")).toHaveLength(2);
  expect(read("a.csv", "text,label\nrun,verb\ntotal,noun")).toHaveLength(2);
  expect(read("a.csv", "text,label\ntotal,5\nrun,3")).toHaveLength(2);
});

test("equal rows count once, and are named", () => {
  const notes = [];
  expect(read("a.csv", `${CSV}PIN?,pin\n`, { note: (text) => notes.push(text) })).toHaveLength(3);
  expect(notes).toEqual([expect.stringContaining("line 6 repeats line 5")]);
});

test.each([
  ["a.csv", "text,category\na,b", 'no column "label". Its columns are: text, category.'],
  ["a.csv", "Tickets;\n;\ntext;category\na;b", "Its columns are: text, category."],
  ["a.jsonl", '{"text": 1}\n{"lable": 2}', "Its columns are: text, lable."],
  ["a.jsonl", `${LINES}\n{"text": "x"}`, "line 4: label is missing"],
  ["a.csv", `${CSV}End of report`, "line 6: it has one cell"],
  ["a.csv", `${CSV}Checked,`, "line 6: label is empty"],
  ["a.csv", "text,label\n1+1,2\n2+3,5\nTotal,7", "line 4: it looks like a total"],
  ["a.csv", "id;text;label\n1;a;2\n2;b;1.200,50\n;Grand total:;1.202,50 €\n;;", "line 4: it looks like a total"],
  ["a.csv", "text,area,label\n,m2,$\nflat,40,900.5\nbarn,,80", "line 2: it looks like a row of units"],
  ["a.csv", `${CSV}one, two,pin`, "line 6: there are more cells than columns"],
  ["a.csv", `${CSV}"open,pin\nnext,pin`, "line 6: a quote is opened and not closed"],
  ["a.csv", 'text,label\n"open,a\nb,b\nsay "hi" now,c', "line 2: a quote is opened and not closed"],
  ["a.csv", "text,,label\na,b,c", "column 2 has a value, but no name"],
  ["a.csv", "text,label,Text\na,b,c", "two columns are called Text"],
  ["a.csv", "id,text,label\n1,a,b\n1,c,d", 'line 3: the id "1" is also on line 2'],
  ["a.csv", "question\na, b\nc, d", "line 1: it has fewer cells than the rows below it"],
  ["a.csv", "label\na", "no column is left"],
  ["a.csv", "text,label\n", "holds no row"],
  ["a.csv", "", "it is empty"],
  ["a.csv", Buffer.from("text,label\ncafé,a", "latin1"), "Save it as UTF-8"],
  ["a.json", '{"text": {"0": "a"}, "label": {"0": "b"}}', 'orient="records"'],
  ["a.xlsx", "PK", "Save it as CSV"],
])("%s with %j is refused: %s", (name, content, message) => {
  const problemWith = (value) => (value === "" ? "is empty" : undefined);
  expect(() => read(name, content, { problemWith })).toThrow(
    expect.objectContaining({ name: "InputError", message: expect.stringContaining(message) }),
  );
});

test("more rows than the limit are refused", () => {
  expect(() => read("a.json", `[${"{},".repeat(MAX_ROWS)}{}]`)).toThrow("1000001 rows, and the most is 1000000");
});
