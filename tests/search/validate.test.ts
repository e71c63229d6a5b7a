import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixtureTasksPath } from "../../src/evaluators/builtin/index.ts";
import { leakIn } from "../../src/search/leaks.ts";
import { handsIn, harnessWith, manifest, proposerOf, workbench, writes } from "./support.ts";

test("each kind of bad candidate is marked failed with its reason, and the good one beside them is scored", async () => {
  const { search } = await workbench();
  const answer = readFileSync(join(fixtureTasksPath("search"), "chunk/hidden/test.js"), "utf8");
  const sources = {
    syntax: "export default {{",
    "load-loop": `for (;;) {}\n${harnessWith("")}`,
    "hook-loop": harnessWith("buildInitialContext() { for (;;) {} }"),
    "hook-throws": harnessWith("composeActPrompt() { throw new Error('oops') }"),
    "names-task": harnessWith(`composeActPrompt: (_, c) => c.instruction.includes("chunk") ? "" : c.standard`),
    "quotes-answer": harnessWith(`systemPrompt: ${JSON.stringify(answer)}`),
    good: harnessWith("maxActTurns: 30"),
    again: harnessWith("maxActTurns: 30"),
  };
  const shell = [
    ...Object.entries(sources).map(([name, source]) => writes(`proposals/${name}/harness.ts`, source)),
    "cp -R candidates/baseline/source proposals/copy; echo >> proposals/copy/harness.ts\n",
    manifest(...[...Object.keys(sources), "copy"].map((name) => ({ name }))),
  ];

  const { candidates, branch } = await search({ limit: 1, budget: 1, proposer: proposerOf(shell.join("")) });

  expect(branch.status).toBe("completed");
  expect(Object.fromEntries(candidates.map(({ name, problem }) => [name, problem]))).toEqual({
    baseline: null,
    syntax: expect.stringMatching(/^It does not load/),
    "load-loop": expect.stringMatching(/^It does not load/),
    "hook-loop": expect.stringMatching(/^Its smoke trial broke: buildInitialContext/),
    "hook-throws": expect.stringMatching(/^Its smoke trial broke: .*oops/),
    "names-task": 'It names the task "chunk".',
    "quotes-answer": 'It quotes the solution or hidden tests of "chunk".',
    good: null,
    again: "It is a copy of good.",
    copy: "It is a copy of baseline.",
  });
  expect(candidates.filter(({ score }) => score).map(({ name }) => name)).toEqual(["baseline", "good"]);
});

test("with --skip-smoke a hook that throws fails its trials, and none is unscored", async () => {
  const { search } = await workbench();
  const proposer = proposerOf(handsIn("throws", "composeActPrompt() { throw new Error('oops') }"));

  const { candidates, frontier } = await search({ limit: 1, budget: 1, proposer, skipSmoke: true });

  expect(candidates[1].score).toMatchObject({ passed: 0, failed: 1, unscored: 0 });
  expect(frontier.best).toBe("baseline");
});

test("a candidate on which an outside evaluator crashes is refused, and the search does not wait for it", async () => {
  const { search, folder, read } = await workbench({ "answer.txt": "wrong" });
  const evaluator = `command:file=$(sed 's/.*"candidate_path":"\\([^"]*\\)".*/\\1/')/answer.txt
    case $(cat $file) in right) echo '{"passed":true}';; wrong) echo '{"passed":false}';; *) exit 9;; esac`;
  const offers = (text) => writes(`${text}.txt`, text) + manifest({ name: text, path: `${text}.txt` });
  const proposer = proposerOf(offers("poison"), offers("right"));

  const { candidates } = await search({ evaluator, proposer, harness: join(folder, "answer.txt"), budget: 2 });

  expect(candidates.map(({ score, problem }) => score?.accuracy ?? problem)).toEqual([
    0,
    expect.stringMatching(/exited 9/),
    1,
  ]);
  expect(read("runs/search/candidates/right/source/answer.txt")).toBe("right");
});

const LINE = "return sorted(set(numbers), key=lambda number: -abs(number))";
const task = (id) => ({
  id,
  answers: [`import collections\n    ${LINE}\n    return result`],
  given: ["import collections"],
});

test.for([
  ["a distinctive id in prose", "On HumanEval/12, sort first.", "HumanEval/12", /names the task/],
  ["a plain id as a whole string", "if (name === 'sort')", "sort", /names the task/],
  ["an answer escaped into a string", JSON.stringify(`Use:\n\t${LINE}`), "t", /quotes the solution/],
])("the scan finds %s", ([, text, id, reason]) => {
  expect(leakIn(text, "", [task(id)])).toMatch(reason);
});

test.for([
  ["an id that is a word in prose", "Always sort the files.", "", "sort"],
  ["a longer id", "HumanEval/120", "", "HumanEval/12"],
  ["a number", 'const limit = "12"', "", "12"],
  ["lines that any code has, or that the task gives", "import collections\nreturn result", "", "t"],
  ["what the parent already held", `fix-parser ${LINE} more`, `fix-parser ${LINE}`, "fix-parser"],
])("the scan stays silent on %s", ([, text, parent, id]) => {
  expect(leakIn(text, parent, [task(id)])).toBeNull();
});
