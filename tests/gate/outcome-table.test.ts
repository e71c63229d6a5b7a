import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { againstItself } from "../../scripts/gate-study/simulate.ts";
import { pickByName, readOutcomeTable } from "../../src/gate/outcome-table.ts";
import { project } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";
import { needsShared, sharedPath } from "../support/needs.ts";

const read = (content) => readOutcomeTable(join(tempFolder({ "outcomes.csv": content }), "outcomes.csv"));

const CLEAN = "task,harness,trial,reward\ncafé,old,1,0\ncafé,old,2,\ncafé,new,1,1\nsort,new,1,0.5\n";

test.each(
  Object.entries({
    "as it is": CLEAN,
    "with a BOM and CRLF": `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`,
    "with CR alone": CLEAN.replaceAll("\n", "\r"),
    "as Excel's Unicode text": Buffer.from(`\ufeff${CLEAN.replaceAll(",", "\t").replaceAll("\n", "\r\n")}`, "utf16le"),
    "with semicolons and decimal commas": `sep=;\n${CLEAN.replaceAll(",", ";").replace("0.5", "0,50")}`,
    "with every cell quoted": CLEAN.replace(/[^,\n]+/g, '"$&"'),
    "under a title, with empty rows": `"Results, 5" wide,,,\n,,,\n\n${CLEAN},,,\n\n`,
    "with percentages and booleans": CLEAN.replace("0.5", "50%")
      .replace("old,1,0", "old,1,FALSE")
      .replace("new,1,1", "new,1,TRUE"),
    "with other columns, order and case":
      "Reward ,Note, TRIAL,Harness,Task\n0,x,1,old,café\n,,2,Old ,CAFÉ\n1,,1,new,cafe\u0301\n.5,,1,new,sort",
    "pasted from two files": CLEAN.replace("café,new", "task,harness,trial,reward\ncafé,new"),
  }),
)("a table reads the same %s", (_, content) => {
  expect(
    read(content).map(({ name, outcomes }) => [name, outcomes.map(({ task, reward }) => `${task} ${reward}`)]),
  ).toEqual([
    ["old", ["café 0", "café null"]],
    ["new", ["café 1", "sort 0.5"]],
  ]);
});

test.each([
  ["", "it is empty"],
  ["task,harness,points\na,b,1", "lacks trial and reward"],
  ["task,harness,trial,reward\n", "no row below the header"],
  ["task,harness,trial,reward,Reward\na,b,1,0,1", "two columns are called Reward"],
  [`${CLEAN}sort,new,2,"1,250"`, 'line 6: the reward "1,250" is not a plain number'],
  [`${CLEAN}sort,new,2,#DIV/0!`, 'line 6: the reward "#DIV/0!"'],
  [`${CLEAN}sort,new,2,0,5`, "line 6: there are more cells than columns"],
  [`${CLEAN}sort,new,1,1`, "line 6: trial 1 of new on sort is also on line 5"],
  [`${CLEAN}sort,,,1.5`, "line 6: the harness is empty"],
  [`${CLEAN}"sort,new,2,1`, "line 6: a quote is opened"],
])("%j is refused: %s", (content, message) => {
  expect(() => read(content)).toThrow(
    expect.objectContaining({ code: "bad_table", message: expect.stringContaining(message) }),
  );
});

test("a column named score holds any number", () => {
  const [{ outcomes }] = read("task;harness;trial;score\na;x;1;-12,5\nb;x;1;3e4\nc;x;1;0,125");
  expect(outcomes.map(({ reward }) => reward)).toEqual([-12.5, 30_000, 0.125]);
});

test("a harness is named in full or by a start that no other shares", () => {
  const all = [{ name: "goose" }, { name: "goose-opus" }, { name: "droid-1" }];
  expect(["Goose", "dr"].map((name) => pickByName(all, name, "t").name)).toEqual(["goose", "droid-1"]);
  expect(() => pickByName(all, "go", "t")).toThrow("Name one of: goose, goose-opus");
  expect(() => pickByName(all, "x", "t")).toThrow('no harness "x"');
});

test("compare on a table makes no database, and a missing table is bad input", async () => {
  const { cli, folder } = project({ files: { "o.csv": CLEAN } });
  const { stdout } = await cli("compare", "old", "new", "--outcomes", "o.csv", "--per-task");
  expect(stdout).toMatch(/^inconclusive: new cannot be told apart from old.*café +0 +1 +\+1$/s);
  expect(existsSync(join(folder, ".meta-harness"))).toBe(false);
  expect(await cli("compare", "a", "b", "--outcomes", "gone.csv")).toMatchObject({ exitCode: 2, stdout: "" });
});

describe("on published Terminal-Bench results", () => {
  const parts = ["data", "terminal-bench", "outcomes.csv"];

  test.for([
    ["cursor-cli_claude-4-sonnet", "openhands_claude-4-sonnet", "promote", 0.15, 0.0005],
    ["goose_claude-4-sonnet", "goose_claude-4-opus", "inconclusive", 0.04, 0.092],
    ["droid_claude-4-1-opus", "droid_claude-4-sonnet", "reject", -0.0825, 0.997],
  ])("%s to %s is %s", async ([a, b, verdict, difference, p], context) => {
    needsShared(context, ...parts);
    const found = await project().json("compare", a, b, "--outcomes", sharedPath(...parts));
    expect(found).toMatchObject({ verdict, difference, tasks: 80, exact: true });
    expect(found.p_value / p).toBeCloseTo(1, 1);
    expect(found.interval[0] < 0 && found.interval[1] > 0).toBe(verdict === "inconclusive");
  });

  test("an agent is promoted over itself in 5 of 180 splits", (context) => {
    needsShared(context, ...parts);
    const counts = readOutcomeTable(sharedPath(...parts)).map(againstItself);
    expect(counts.reduce(([splits, promoted], one) => [splits + one.splits, promoted + one.gate], [0, 0])).toEqual([
      180, 5,
    ]);
  });
});
