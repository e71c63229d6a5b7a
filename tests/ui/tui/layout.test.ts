import fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import { keyNames } from "../../../src/ui/tui/keys.ts";
import { toWidth, wrap } from "../../../src/ui/tui/text.ts";
import { buildTree, opensByDefault, treeRows } from "../../../src/ui/tui/tree.ts";

const textOf = (spans) => spans.map(({ text }) => text).join("");
const unit = fc.constantFrom(
  "a",
  "word",
  " ",
  "日",
  "😀",
  "e\u0301",
  "\u001b[2J",
  "\u009b",
  "\u0007",
  "\r",
  "\n",
  "\t",
);
const line = fc.array(fc.string({ unit, maxLength: 40 }), { maxLength: 3 });

test("any text fills exactly its width, and holds no control code", () => {
  const property = fc.property(line, fc.integer({ min: 1, max: 60 }), (parts, width) => {
    const text = textOf(toWidth(parts, width));
    expect(stringWidth(text)).toBe(width);
    expect(text).not.toMatch(/\p{Cc}/u);
  });
  fc.assert(property, { seed: 1 });
});

test("wrapping loses nothing and overflows no row", () => {
  const property = fc.property(line, fc.integer({ min: 8, max: 60 }), (parts, width) => {
    const rows = wrap(parts, width).map(textOf);
    expect(rows.join("").trimEnd()).toBe(textOf(toWidth(parts, 2_000)).trimEnd());
    expect(Math.max(...rows.map((row) => stringWidth(row)))).toBeLessThanOrEqual(width);
  });
  fc.assert(property, { seed: 1 });
});

test("keys that arrive in one read are each pressed", () => {
  expect(keyNames("jj\r\u007f\u0003", {})).toEqual(["j", "j", "enter", "backspace", "ctrl-c"]);
});

const branch = (name, parentBranchId, more = {}) => ({
  branchId: name,
  name,
  parentBranchId,
  kind: parentBranchId ? "child" : "root",
  status: "completed",
  ...more,
});

test("trials fold under their iteration, apart from those that run and those that were forked", () => {
  const nodes = buildTree(
    [
      branch("search", null),
      branch("0:baseline", "search"),
      branch("a#1", "0:baseline", { status: "failed" }),
      branch("1:better", "search", { status: "waiting" }),
      branch("b#1", "1:better"),
      branch("b#2", "1:better", { status: "running" }),
      branch("2:worse", "search"),
      branch("c#1", "2:worse"),
      branch("retry", "c#1", { kind: "fork" }),
    ],
    new Set(),
  );
  const rows = treeRows(nodes, opensByDefault);

  expect(rows.map(({ guide, label }) => guide + label)).toEqual([
    "search",
    "├ iteration 0",
    "├ iteration 1",
    "│ └ better",
    "│   └ b#2",
    "└ iteration 2",
    "  └ worse",
    "    └ c#1",
    "      └ retry",
  ]);
  expect(rows[1].below).toEqual({ completed: 1, failed: 1 });
});

test("a chain of 20,000 forks is laid out, with a bounded indent", () => {
  const chain = Array.from({ length: 20_000 }, (_, n) => branch(`f${n}`, n ? `f${n - 1}` : null, { kind: "fork" }));
  const rows = treeRows(buildTree(chain, new Set()), opensByDefault);

  expect(rows).toHaveLength(20_000);
  expect(rows.at(-1).guide.length).toBeLessThan(20);
});
