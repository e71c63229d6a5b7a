import { expect, test } from "vitest";
import { needsPython, programProject, refusal, shouted } from "./support.ts";

const PROGRAMS = {
  "a Python function": ["f.py:f", { "f.py": "def f(row):\n    print('noise')\n    return row['text'].upper()" }],
  "an async Python function in a package": [
    "app/f.py:f",
    {
      "app/__init__.py": "",
      "app/loud.py": "def loud(text): return text.upper()",
      "app/f.py":
        "import asyncio\nfrom .loud import loud\nasync def f(row):\n    await asyncio.sleep(0)\n    print('noise')\n    return loud(row['text'])",
    },
  ],
  "an ES module": [
    "f.mjs:f",
    { "f.mjs": "export async function f({ text }) { console.log('noise'); return text.toUpperCase(); }" },
  ],
  CommonJS: [
    "f.js:f",
    { "f.js": "module.exports = { f: (row) => (console.error('noise'), row.text.toUpperCase()) };" },
  ],
  TypeScript: [
    "f.ts:default",
    {
      "lib/loud.ts": "export enum Case { Upper }\nexport const loud = (text: string): string => text.toUpperCase();",
      "words.json": '{"log": "noise"}',
      "unused.ts": "broken (",
      "f.ts": `import { loud } from "./lib/loud.js";
import words from "./words.json";
const { existsSync } = require("node:fs");
await Promise.resolve();
export default (row: { text: string }) => (console.log(words.log), existsSync(__dirname + "/words.json") && loud(row.text));`,
    },
  ],
  "a command": ["command:sh f.sh", { "f.sh": `echo noise >&2; cut -d'"' -f4 | tr a-z A-Z` }],
};

test.for(Object.entries(PROGRAMS))(
  "%s is scored on rows, and what it prints is a log",
  async ([, [program, files]], context) => {
    if (program.includes(".py")) needsPython(context);
    const { benchmark, trace } = await programProject({ ...files, "rows.csv": `${shouted("one", "two")}\nthree,3` });

    const { score, trials } = await benchmark({ program });
    expect(score).toBeCloseTo(2 / 3);
    expect(trials[2]).toMatchObject({ status: "failed", output: "THREE", feedback: 'Expected "3", got "THREE".' });
    expect((await trace(trials[1])).slice(0, 2).map(({ data }) => data.arguments ?? data.output)).toEqual([
      { text: "two" },
      "TWO\n\n[printed]\nnoise\n",
    ]);
  },
);

const LOUD = "def loud(text): return text.upper()";
const calls = (imports) => `${imports}\ndef f(row): return loud(row['text'])`;
const LAYOUTS = {
  "a relative import without __init__.py": [
    { program: "app/f.py:f" },
    { "app/loud.py": LOUD, "app/f.py": calls("from .loud import loud") },
  ],
  "a package under src, with a file named as a standard module": [
    { program: "src/shop/jobs/f.py:f", harness: "." },
    {
      "src/shop/__init__.py": "",
      "src/shop/loud.py": LOUD,
      "src/shop/jobs/__init__.py": "",
      "src/shop/jobs/textwrap.py": "",
      "src/shop/jobs/f.py": calls("from textwrap import dedent\nfrom shop.loud import loud"),
    },
  ],
  "a scorer that imports from its package and from the project": [
    { program: "app/f.py:f", scorer: "evals/score.py:score" },
    {
      "app/loud.py": LOUD,
      "app/f.py": calls("from loud import loud"),
      "evals/same.py": "def same(a, b): return a == b",
      "evals/score.py":
        "from .same import same\nfrom app.loud import loud\ndef score(output, row): return same(output, loud(row['text']))",
    },
  ],
  "TypeScript with folder imports, a named default export and a main block": [
    { program: "lib/f.ts:f", harness: "." },
    {
      "old/index.js": "exports.loud = (text) => text.toUpperCase();",
      "lib/index.ts": 'export { loud } from "../old";',
      "lib/f.ts": `import { loud } from ".";
export default function f(row: { text: string }) { return loud(row.text); }
if (require.main === module) process.exit(1);`,
    },
  ],
};

test.for(Object.entries(LAYOUTS))("%s loads", async ([, [spec, files]], context) => {
  if (spec.program.includes(".py")) needsPython(context);
  const { benchmark } = await programProject({ ...files, "rows.csv": shouted("a") });
  expect((await benchmark({ ...spec, skipCheck: true })).trials).toMatchObject([{ status: "passed" }]);
});

test("a function that fails on the first rows alone is scored", async () => {
  const source = "export const f = ({ text }) => (text === 'last' ? 'LAST' : text.no.such);";
  const { benchmark } = await programProject({ "f.mjs": source, "rows.csv": shouted("a", "b", "c", "last") });
  expect((await benchmark({ program: "f.mjs:f" })).score).toBe(0.25);
});

const FAULTY = {
  "f.py:f": {
    "f.py": `import os, sys
def f(row):
    text = row["text"]
    if text == "throw": raise ValueError("thrown")
    if text == "exit": os.remove(__file__); os._exit(3)
    while text == "hang": pass
    while text == "flood": sys.stdout.write("x" * 65536)
    if text == "huge": return "x" * 20_000_000
    return object() if text == "odd" else text.upper()`,
  },
  "f.mjs:f": {
    "f.mjs": `export function f({ text }) {
  if (text === "throw") throw new Error("thrown");
  if (text === "exit") process.exit(3);
  while (text === "hang");
  while (text === "flood") console.log("x".repeat(65536));
  if (text === "huge") return "x".repeat(20_000_000);
  return text === "odd" ? NaN : text.toUpperCase();
}`,
  },
};

test.for(Object.entries(FAULTY))(
  "in %s, a crash, a hang or a flood fails that row alone",
  async ([program, files], context) => {
    if (program.includes(".py")) needsPython(context);
    const faults = ["throw", "exit", "hang", "flood", "huge", "odd"];
    const rows = shouted(...faults.flatMap((fault) => [`before ${fault}`, fault]), "last");
    const { benchmark } = await programProject({ ...files, "rows.csv": rows });

    const { trials } = await benchmark({ program, trialTimeout: 4 });
    expect(trials.filter((_, at) => at % 2 === 0).map(({ status }) => status)).toEqual(Array(7).fill("passed"));
    expect(trials.filter(({ crashed }) => crashed).map(({ stop, error }) => `${stop}: ${error}`)).toEqual([
      expect.stringMatching(/^harness_error: (?!.*serve\.).*thrown/s),
      "harness_error: The process exited with status 3.",
      "time_limit: It was stopped after 4 s.",
      "harness_error: It printed more than 16 MiB.",
      "harness_error: It returned more than 16 MiB.",
      expect.stringContaining("not JSON"),
    ]);
  },
);

test("in a command, a failure, a hang or a flood fails that row alone", async () => {
  const script = `text=$(cut -d'"' -f4); case $text in fail) echo why >&2; exit 2 ;; hang) sleep 300 ;; flood) yes ;; esac; echo $text`;
  const { benchmark } = await programProject({
    "f.sh": script,
    "rows.csv": shouted("a", "fail", "hang", "flood", "b"),
  });

  const { trials } = await benchmark({ program: "command:sh f.sh", trialTimeout: 4 });
  expect(trials.map(({ error, output }) => error ?? output)).toEqual([
    "a",
    "The process exited with status 2.\nwhy",
    "It was stopped after 4 s.",
    "It printed more than 16 MiB.",
    "b",
  ]);
});

test("one process serves many rows, and none twice", async () => {
  const counts = "let calls = 0; export const f = () => ++calls;";
  const { benchmark } = await programProject({ "f.mjs": counts, "rows.csv": shouted("a", "b", "c") });
  const { trials } = await benchmark({ program: "f.mjs:f", trials: 2 });
  expect(trials.map(({ output }) => output)).toEqual(["1", "2", "3", "1", "2", "3"]);
});

test.for([
  ["f.mjs:f", "export const f = (row) => ({ next: row.n + 1n, tags: new Set(row.tags) });"],
  [
    "f.py:f",
    "import dataclasses\n@dataclasses.dataclass\nclass R:\n    next: int\n    tags: set\ndef f(row): return R(row['n'] + 1, set(row['tags']))",
  ],
])("%s gets and returns large integers and nested data exactly", async ([program, source], context) => {
  if (program.includes(".py")) needsPython(context);
  const row =
    '{"n": 9007199254740992, "tags": ["é\\n\\u2028"], "want": {"next": 9007199254740993, "tags": ["é\\n\\u2028"]}}';
  const { benchmark } = await programProject({ [program.split(":")[0]]: source, "rows.jsonl": row });
  const { trials } = await benchmark({ program, tasks: "rows.jsonl", expected: ["want"], scorer: "json" });
  expect(trials).toMatchObject([{ status: "passed" }]);
});

test.for([
  ["f.py:f", "import no_such_package", /No module named 'no_such_package'.*Install it/s],
  ["f.py:f", "def f(row):\n    import no_such_package", /No module named 'no_such_package'.*Install it/s],
  ["f.py:f", "def f(row:", /line 1.*SyntaxError/s],
  ["f.py:g", "def f(row): pass", /f.py has no function g. It has: f/],
  ["f.py:f", "def f(row): return row['txet']", /reads the column "txet", which the rows lack. It gets: text/],
  ["f.py:f", "def f(row): return row['label']", /reads the column "label", which --expected withholds/],
  ["f.py:f", "def f(row): return open('app/prompt.txt').read()", /every row.*app\/prompt.txt.*--mount/s],
  ["f.py:f", "from ..util import f", /relative import.*give a --harness folder/s],
  ["f.mjs:f", "export const f = (row) => row.Text.trim();", /every row.*'trim'.*with the columns text/s],
  ["f.mjs:f", "import 'no-such-package';", /no-such-package.*Install it/s],
  ["f.ts:f", "\nconst x: = 1;", /f.ts:2: Unexpected "="/],
  ["f.rb:f", "", /names no function/],
  ["gone/f.py:f", "", /there is no file gone\/f.py/],
  ["command:no-such-command", "", /not found.*Install it/s],
  ["command:sh f.sh", "echo broken >&2; exit 1", /fails on every row that was tried.*broken/s],
])("%s with %j is refused before the run", async ([program, source, message], context) => {
  if (program.startsWith("f.py")) needsPython(context);
  const file = /f\.\w+/.exec(program)?.[0] ?? "f.sh";
  const { request } = await programProject({ [file]: source, "rows.csv": shouted("a") });
  await expect(request({ program })).rejects.toEqual(refusal(message));
});

test("the file is named from the harness or from here", async () => {
  const files = {
    "app/src/f.mjs": "export { f } from '../f.mjs';",
    "app/f.mjs": "export const f = () => 'A';",
    "g.mjs": "",
  };
  const { benchmark, request } = await programProject({ ...files, "rows.csv": shouted("a") });
  for (const program of ["src/f.mjs:f", "app/src/f.mjs:f"])
    expect((await benchmark({ harness: "app", program })).score).toBe(1);
  await expect(request({ harness: "app", program: "g.mjs:f" })).rejects.toEqual(refusal(/not in the harness app/));
  await expect(request({ program: "app/src/f.mjs:f" })).rejects.toEqual(
    refusal(/give a --harness folder that holds it/),
  );
});
