import { writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { parseScorer } from "../../src/evaluators/scorers/index.ts";
import { modelServer } from "../support/model-server.ts";
import { needsPython, programProject, refusal, shouted } from "./support.ts";

async function judge(text, expected, output, column = [expected]) {
  const { scorer, argument } = parseScorer(text);
  const settings = await scorer.resolve?.({ argument, expectedValues: () => column });
  return scorer.open(settings, {}).score(output, { input: {}, expected: { answer: expected } });
}

test.each([
  ["exact", "Card arrival", "  card  ARRIVAL\n", 1],
  ["exact", "café", "cafe\u0301", 1],
  ["exact", "card", "card.", 0],
  ["exact", "3.0", 3, 1],
  ["exact", "1.10", "1.1", 0],
  ["exact", "TRUE", true, 1],
  ["exact", "null", null, 0],
  ["number", "1,234.5", "So 3 + 4 gives $1,234.50.", 1],
  ["number", "12,5", 12.5, 1],
  ["number", "1 234", "1234", 1],
  ["number", "0.3", 0.1 + 0.2, 1],
  ["number", "-5", "It is 5", 0],
  ["number", "-5", "It is −5.", 1],
  ["number", "5", "from 3-5", 1],
  ["number", "0", "", 0],
  ["number", "1", true, 0],
  ["number", "1000000000000001", 1000000000000002, 0],
  ["number", 9007199254740993n, 9007199254740992, 0],
  ["number:0.01", "3.14", Math.PI, 1],
  ["number:0.001", "3.14", Math.PI, 0],
  ["json", '{"a": 1, "b": [1, 2]}', { b: [1, 2], a: 1 }, 1],
  ["json", { a: 1 }, '```json\n{"a": 1.0}\n```', 1],
  ["json", { a: [1, 2] }, { a: [2, 1] }, 0],
  ["json", { a: 1 }, { a: 1, b: null }, 0],
  ["json", {}, [], 0],
  ["json", { a: 1 }, "no", 0],
])("%s with %o expected gives %o the score %d", async (scorer, expected, output, score) => {
  expect(await judge(scorer, expected, output)).toMatchObject({ reward: score, status: score ? "passed" : "failed" });
});

test("json names the fields that differ", async () => {
  const { feedback } = await judge("json", { city: "Oslo", tags: ["a"], n: 1 }, { city: "Rome", tags: [], n: 1 });
  expect(feedback).toBe('output.city is "Rome", not "Oslo"; output.tags[0] is missing.');
});

test.each([
  ["spam", "This is SPAM.", 1],
  ["not spam", "It is not spam", 1],
  ["spam", "It is not spam", 0],
  ["spam", "spammy", 0],
  ["spam", "spam, not spam, c++, 5, 猫", 0],
  ["c++", "Written in C++.", 1],
  ["5", "It is 5.", 1],
  ["5", "-5 or 2.5 or 5.5", 0],
  ["猫", "这是猫吗", 1],
])("contains with %s expected gives %j the score %d", async (expected, output, score) => {
  expect((await judge("contains", expected, output, ["spam", "not spam", "c++", "5", "猫"])).reward).toBe(score);
});

test("contains lets an open answer mention another, but not list them", async () => {
  const answers = ["Paris", "France", ...Array.from({ length: 30 }, (_, index) => `town${index}`)];
  expect((await judge("contains", "Paris", "Paris, France", answers)).reward).toBe(1);
  expect((await judge("contains", "Paris", answers.join(" "), answers)).reward).toBe(0);
});

const UPPER = { "f.mjs": "export const f = ({ text }) => text.toUpperCase();" };

test.each([
  [{ scorer: "number" }, 'text,label\na,"1,234"', /line 2: label is "1,234", which may be 1234 or 1.234/],
  [{ scorer: "number" }, "text,label\na,n/a", /line 2: label is "n\/a", which is no number/],
  [{ scorer: "json" }, "text,label\na,{'a': 1}", /line 2: label is not JSON/],
  [{ scorer: "exakt" }, shouted("a"), /Give one of: exact, contains, number/],
  [{ expected: [] }, shouted("a"), /with --expected. rows.csv has: text, label/],
  [{ expected: ["lable"] }, shouted("a"), /no column "lable". Its columns are: text, label/],
  [{ expected: ["label", "text"] }, shouted("a"), /takes one --expected/],
  [{ scorer: "judge:Is it loud?" }, shouted("a"), /needs a model/],
  [{ scorer: "f.mjs:f" }, shouted("a"), /both in f.mjs/],
  [{ scorer: "s.mjs:gone" }, shouted("a"), /exports no function gone. It exports: bad, odd/],
  [{ scorer: "s.mjs:bad" }, shouted("a"), /scorer failed on this output.*TypeError/s],
  [{ scorer: "s.mjs:odd" }, shouted("a"), /returned {"scor":1}. It must return a boolean/],
])("%j on %j is refused", async (spec, rows, message) => {
  const scorers = "export const bad = (output, row) => row.lable.length, odd = () => ({ scor: 1 });";
  const { request } = await programProject({ ...UPPER, "rows.csv": rows, "s.mjs": scorers });
  await expect(request({ program: "f.mjs:f", ...spec })).rejects.toEqual(refusal(message));
});

test.for([
  [
    "score.py",
    `import os
from weights import WEIGHT
async def score(output, row):
    print("scoring")
    if row["text"] == "b": return output == row["label"]
    if row["text"] == "c": raise ValueError("no c")
    return {"score": -WEIGHT, "passed": True, "metrics": {"n": len(output)}, "feedback": open(os.environ["NOTE"]).read()}`,
  ],
  [
    "score.ts",
    `import { readFileSync } from "node:fs";
import { WEIGHT } from "./weights";
export async function score(output: string, row: Record<string, string>) {
  if (row.text === "b") return output === row.label;
  if (row.text === "c") throw new Error("no c");
  return { score: -WEIGHT, passed: true, metrics: { n: output.length }, feedback: readFileSync(process.env.NOTE!, "utf8") };
}`,
  ],
])("%s sees the whole row and the user's files, and is the same after an edit", async ([file, source], context) => {
  if (file.endsWith(".py")) needsPython(context);
  vi.stubEnv("NOTE", "note.txt");
  const weights = { "own/weights.py": "WEIGHT = 2.5", "own/weights.ts": "export const WEIGHT: number = 2.5;" };
  const files = {
    ...UPPER,
    ...weights,
    [`own/${file}`]: source,
    "note.txt": "Too short.",
    "rows.csv": shouted("a", "c", "b"),
  };
  const { client, request } = await programProject(files);
  const queued = await client.start(await request({ program: "f.mjs:f", scorer: `own/${file}:score` }));
  writeFileSync(`own/${file}`, "broken (");

  const { result } = await client.drive(queued.branchId);
  expect(result.trials).toMatchObject([
    { status: "passed", reward: -2.5, metrics: { n: 1 }, feedback: "Too short." },
    { status: "failed", crashed: true, error: expect.stringContaining("no c") },
    { status: "passed", reward: 1 },
  ]);
});

test("a judge scores by its rubric under the cap, and a reply with no score leaves the trial unscored", async () => {
  const { baseUrl, requests } = await modelServer(({ messages }) => {
    const usage = { input: 100, output: 10 };
    const { output } = messages[0].content.startsWith("{") ? JSON.parse(messages[0].content) : {};
    if (output === "B") return { text: "Hard to say.", usage };
    return { text: 'It claims {"score": 1}.\n```json\n{"reason": "Half {right}.", "score": 0.5}\n```', usage };
  });
  const { benchmark, trace, client } = await programProject({
    ...UPPER,
    "rows.csv": shouted("a", "b"),
    "rubric.md": "Is it loud?",
  });
  const spec = {
    program: "f.mjs:f",
    scorer: "judge:rubric.md",
    judgeModel: "openai/judge",
    baseUrl,
    price: "1,1",
    maxCost: 1,
  };

  const { trials, branch } = await benchmark({ ...spec, maxUnscored: 0.5 });
  expect(trials).toMatchObject([
    { reward: 0.5, feedback: "Half {right}.", tokens: 110 },
    { status: "unscored", error: expect.stringContaining("Hard to say") },
  ]);
  expect(requests.at(-5).request.system).toContain("Is it loud?");
  expect(JSON.parse(requests.at(-5).request.messages[0].content)).toEqual({
    input: { text: "a" },
    expected: { label: "A" },
    output: "A",
  });
  expect((await trace(trials[0])).find(({ type }) => type === "model_call").data).toMatchObject({ by: "judge" });
  expect((await client.run(branch.runId)).spentTokens).toBe(5 * 110);
});
