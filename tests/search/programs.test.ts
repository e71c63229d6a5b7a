// Searches over a user's own program, on rows.
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { compareRuns } from "../../src/api/compare.ts";
import { exportTraces } from "../../src/api/export-traces.ts";
import { loopRequest, planLoop } from "../../src/api/loop.ts";
import { streamOutput } from "../../src/base/output.ts";
import { planSearchFork } from "../../src/search/fork.ts";
import { listMemories } from "../../src/search/memory.ts";
import { readReply } from "../../src/search/proposers/reflect.ts";
import { findCandidate, readSearch } from "../../src/search/read.ts";
import { spendByPart, spendLines } from "../../src/search/summary.ts";
import { toWire } from "../../src/store/wire.ts";
import { writePage } from "../../src/ui/pages/document.ts";
import { reportPage } from "../../src/ui/pages/report/page.ts";
import { buildTree, listTree } from "../../src/workspace/tree.ts";
import { programProject, refusal, shouted } from "../program/support.ts";
import { modelServer } from "../support/model-server.ts";
import { filesIn, jsonLines, manifest, proposerOf, writes } from "./support.ts";

const WORDS = ["ash", "beech", "cedar", "elm", "fir", "hazel", "larch", "oak", "pine", "yew", "lime", "plum"];
const program = (body) => `export const run = async ({ text }) => ${body};\n`;
const SHOUTS = program("text.toUpperCase()");

async function project(files, defaults = {}) {
  const made = await programProject({ "main.mjs": program("text + 1"), "rows.csv": shouted(...WORDS), ...files });
  const { client, notes } = made;
  const whole = { program: "main.mjs:run", tasks: "rows.csv", expected: "label", sandbox: "subprocess", ...defaults };
  const request = (spec) =>
    loopRequest(client, { ...whole, concurrency: 1, ...spec }, { note: (text) => notes.push(text) });
  async function finish(queued) {
    const branch = await client.drive((await queued).branchId);
    return { ...(await readSearch(client, branch.branchId)), branch };
  }
  const search = async (spec) => finish(client.start(await request({ runName: "s", budget: 1, ...spec })));
  return { ...made, request, search, finish, plan: (spec) => planLoop(client, { ...whole, ...spec }) };
}

test.each(["rows.csv", "held.csv"])("a copy of %s alone in the harness is refused", async (copied) => {
  const rowsOf = (kind) => shouted(...WORDS.map((word) => `${kind} question about the ${word}`));
  const tables = { "rows.csv": rowsOf("one"), "held.csv": rowsOf("another") };
  const { request } = await project({ ...tables, "backup.txt": tables[copied] });
  await expect(request({ proposer: "ask", holdout: "held.csv" })).rejects.toEqual(refusal(/backup.txt holds the rows/));
});

test("a fork's harness may not hold a copy of the rows either", async () => {
  const rows = shouted(...WORDS.map((word) => `a question about the ${word}`));
  const { request } = await project({ "rows.csv": rows });
  const { draft, input } = await request({ proposer: "ask", holdout: 0.5, detach: true });
  const harness = await buildTree(draft.blobs, { "backup.csv": rows }, input.harness);
  const { problemWith } = await planSearchFork(input, draft);
  await expect(problemWith(harness)).rejects.toEqual(refusal(/backup.csv holds the rows/));
});

test("compare says when the two sides had different scorers", async () => {
  const { benchmark, client } = await project();
  const scored = async (scorer) =>
    (await benchmark({ program: "main.mjs:run", scorer, limit: 1, skipCheck: true })).branch.runId;
  const [exact, contains] = [await scored("exact"), await scored("contains")];
  const notes = async (a, b) => (await compareRuns(client, a, b, 0.05)).notes.join();
  expect(await notes(exact, contains)).toContain("The scorers differ");
  expect(await notes(exact, exact)).not.toContain("The scorers differ");
});

test("a run's report, archive, traces and saved JSON are no part of the next harness", async () => {
  const own = { "page.html": "<!doctype html>", "words.gz": gzipSync("words"), "steps.json": '{"run_id": "mine"}' };
  const { benchmark, request, client, notes } = await project(own);
  const { branch } = await benchmark({ program: "main.mjs:run", limit: 1, skipCheck: true });
  writePage("report.html", await reportPage(client, await client.run(branch.runId)));
  await streamOutput("all", (stream) => client.exportArchive(branch.runId, stream));
  await exportTraces(client, branch.runId, "trace.json");
  writeFileSync("saved.json", JSON.stringify(toWire(branch), null, 2));

  const { draft, input } = await request({ proposer: "ask", detach: true });
  const kept = (await listTree(draft.blobs, input.harness)).map(({ path }) => path);
  expect(kept.sort()).toEqual(["main.mjs", ...Object.keys(own)].sort());
  expect(notes.at(-1)).toBe("Left out of the harness: rows.csv, all, report.html, saved.json, trace.json.");
});

test("ask: the search waits with a folder and a prompt, keeps the work done there, and ends with a verdict", async () => {
  const { search, finish, client, notes } = await project();

  const waiting = await search({ proposer: "ask", holdout: 0.5 });

  const [{ value }] = waiting.branch.waiting.requests;
  expect(Object.keys(value)).toEqual(["folder", "prompt"]);
  const seen = filesIn(value.folder);
  expect(seen["prompt.md"]).toBe(value.prompt);
  const trials = jsonLines(seen["candidates/baseline/trials.jsonl"]);
  const { text } = trials[0].input;
  expect(trials[0]).toMatchObject({ score: 0, output: `${text}1`, expected: text.toUpperCase() });
  const shown = WORDS.filter((word) => new RegExp(`\\b${word}\\b`, "i").test(JSON.stringify(seen)));
  expect(shown.sort()).toEqual(trials.map(({ input }) => input.text).sort());
  expect([trials.length, notes]).toEqual([6, ["Left out of the harness: rows.csv."]]);

  cpSync(join(value.folder, "candidates/baseline/source"), join(value.folder, "proposals/shout"), { recursive: true });
  writeFileSync(join(value.folder, "proposals/shout/main.mjs"), SHOUTS);
  const early = await finish(client.answer("s", true));
  expect(early.branch.waiting.requests[0].value).toEqual({
    ...value,
    prompt: expect.stringMatching(/wrote no pending_eval.json/),
  });
  writeFileSync(join(value.folder, "pending_eval.json"), '{"candidates":[{"name":"shout","hypothesis":"Capitals."}]}');
  const ended = await finish(client.answer("s", true));

  expect(ended).toMatchObject({ branch: { status: "completed" }, promoted: "shout", holdout_isolated: false });
  expect(ended.sessions).toHaveLength(1);
  const lost = { ...(await client.run("s")), spentTokens: 1578 };
  const afterKill = Object.create(client, { run: { value: async () => lost } });
  expect((await spendLines(client, ended)).join()).not.toContain("cut off");
  expect((await spendLines(afterKill, ended)).join()).toMatch(/1,578 tokens of these: work that was cut off/);
  expect(await spendByPart(client, ended.branch.runId)).toMatchObject({
    proposer: { count: 1 },
    search: { count: 13 },
  });
});

test("a candidate that changes, adds or removes what is not editable is refused by name; a syntax error at once", async () => {
  const { search, request, client } = await project({ "lib/util.mjs": "export {};", "notes.txt": "" });
  const changes = {
    edits: "echo // >> lib/util.mjs; rm notes.txt; touch new.txt",
    syntax: "echo 'export const = {' > main.mjs",
    good: writes("main.mjs", SHOUTS),
  };
  const shell = Object.entries(changes).map(
    ([name, change]) => `cp -R candidates/baseline/source proposals/${name}; (cd proposals/${name}; ${change})\n`,
  );

  const proposer = proposerOf(shell.join("") + manifest(...Object.keys(changes).map((name) => ({ name }))));
  const { candidates } = await search({ editable: "./*.mjs", limit: 2, proposer, skipSmoke: true });

  expect(candidates.map(({ problem, score }) => problem ?? score.score)).toEqual([
    0,
    "It changes what is not editable: lib/util.mjs (modified), new.txt (added), notes.txt (removed). Only *.mjs may change.",
    expect.stringMatching(/^It does not load: .*SyntaxError/s),
    1,
  ]);
  expect(await client.events("s", { types: ["trial_result"] })).toHaveLength(4);
  await expect(request({ proposer, editable: "mian.mjs" })).rejects.toEqual(
    refusal(/mian.mjs matches no file.*main.mjs/),
  );
});

test("a program never gets the mock proposer", async () => {
  const { request } = await project();
  await expect(request({})).rejects.toEqual(refusal(/Nothing would write the candidates.*ask/));
  await expect(request({ proposer: "mock" })).rejects.toEqual(refusal(/only our own agent/));
});

test("with no rows and a score below zero, the highest score wins and a crash does not", async () => {
  const scorer =
    "export const score = (output) => ({ score: -output, metrics: { bins: output }, feedback: output + ' bins' });";
  const defaults = { tasks: undefined, expected: undefined, scorer: "score.mjs:score" };
  const { search, client, folder } = await project(
    { "main.mjs": program("9"), "score.mjs": scorer, "rows.csv": "" },
    defaults,
  );
  const offers = (name, body) =>
    writes(`${name}/main.mjs`, program(body)) + manifest({ name, path: name, predicted_delta: "+2.5" });

  const proposer = proposerOf(offers("fewer", "6.5"), offers("throws", "text.no.such"), offers("more", "12"));
  const ended = await search({ proposer, budget: 3, skipSmoke: true });

  expect((await findCandidate(client, "s/best")).candidate).toMatchObject({ name: "fewer", predicted_delta: 2.5 });
  expect(ended.frontier).toMatchObject({ pareto: ["fewer"], best_by_task: [{ candidate: "fewer", score: -6.5 }] });
  const files = filesIn(join(folder, "runs/s"));
  expect(jsonLines(files["evolution_summary.jsonl"])[1]).toMatchObject({
    score: -6.5,
    delta: 2.5,
    outcome: "improved",
    metrics: { bins: 6.5 },
  });
  expect(jsonLines(files["evolution_summary.jsonl"])[2].outcome).toBe("no_improvement");
  expect(jsonLines(files["candidates/fewer/trials.jsonl"])).toMatchObject([{ score: -6.5, feedback: "6.5 bins" }]);
  expect(files["iterations/2/prompt.md"]).toContain("build on `fewer`, which scores -6.5");
  expect((await listMemories(client)).map(({ text }) => text).join()).toContain("Observed: +2.5 on 1 search task");
});

describe("with a model", () => {
  const asks = `(await (await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {
    method: "POST", headers: { authorization: "Bearer " + process.env.OPENAI_API_KEY, "content-type": "application/json" },
    body: JSON.stringify({ model: "m", max_tokens: 5, messages: [{ role: "user", content: text }] }),
  })).json()).choices[0].message.content`;
  const many = Array.from({ length: 400 }, (_, at) => `word${at}`);

  test("the first rows project the cost; a search that its cap cannot pay for waits with a --limit that fits", async () => {
    const { baseUrl, requests } = await modelServer(() => ({ text: "no", usage: { input: 90, output: 10 } }));
    const files = { "main.mjs": program(asks), "rows.csv": shouted(...many) };
    const { search, client, plan } = await project(files, { model: "openai/m", baseUrl, price: "1,1", maxCost: 0.01 });
    const proposer = proposerOf(
      writes("main.mjs", program(`${asks} + ""`)) + manifest({ name: "same", path: "main.mjs" }),
    );
    const guessed = await plan({ proposer });

    const { branch } = await search({ proposer });

    const [, limit] = /need about \$0\.0801.*--limit (\d+), which fits/.exec(branch.waiting.requests[0].value);
    expect(branch.waiting.reason).toBe("spend_cap");
    expect(requests.filter(({ request }) => request.messages[0].content.startsWith("word"))).toHaveLength(10);
    const fitting = await search({ proposer, limit: Number(limit), runName: "fits" });
    expect(fitting).toMatchObject({
      branch: { status: "completed" },
      candidates: [{ score: { failed: Number(limit) } }, {}],
    });
    expect((await client.run("fits")).spentCostUsd).toBeGreaterThan(0.004);
    const ofStart = (await client.events("fits", { types: ["trial_result"] })).filter(
      ({ data }) => data.harness === fitting.harness,
    );
    expect(ofStart).toHaveLength(Number(limit));
    expect(guessed).toMatchObject({ basis: "assumed", tokens_per_trial: 1000 });
    expect(await plan({ proposer })).toMatchObject({ basis: "measured", measured_in: "fits", tokens_per_trial: 100 });

    const fork = (mods) => client.fork(fitting.branch.headCheckpointId, { mods });
    await expect(fork({ model: "openai/no-such-model" })).rejects.toEqual(refusal(/no known price/));
  });

  test("a scorer that is broken on every output stops the search before any proposal", async () => {
    const { baseUrl, requests } = await modelServer(() => ({ text: "no" }));
    const scorers = "export const typo = (_, row) => row.lable.length, lacks = () => import('no-such-package');";
    const files = { "main.mjs": program(asks), "s.mjs": scorers };
    const { request, search, finish, client } = await project(files, { model: "openai/m", baseUrl, proposer: "ask" });
    await expect(request({ scorer: "s.mjs:lacks" })).rejects.toEqual(refusal(/scorer cannot run.*no-such-package/s));
    expect(requests).toEqual([]);

    const { branch } = await search({ scorer: "s.mjs:typo", limit: 2 });
    expect(branch.waiting.requests[0].value).toMatch(/Every trial of the starting harness crashed.*'length'/s);
    expect((await finish(client.resume("s"))).branch.waiting.reason).toBe("answer");
  });

  test("reflect makes one call with the editable files and a few failures, and its edit is scored", async () => {
    const replies = ["I would rather not.", `Use capitals.\n\n\`\`\`js\n${SHOUTS}\`\`\`\nThat is all.`];
    const { baseUrl, requests } = await modelServer((_, number) => ({
      text: replies[number - 1],
      usage: { input: 50, output: 5 },
    }));
    const { search, folder } = await project({ "fixed.txt": "NOT-EDITABLE" });

    const ended = await search({
      proposer: "reflect",
      proposerModel: "openai/m",
      proposerBaseUrl: baseUrl,
      editable: "main.mjs",
      budget: 2,
    });

    expect(ended.branch).toMatchObject({ status: "completed", error: null, waiting: null });
    const prompts = requests.map(({ request }) => request.messages[0].content);
    expect(prompts[0]).toMatch(
      /^File main.mjs:\n```\nexport const run.*Input: \{"text":"(\w+)"\}\nOutput: \1\d\nExpected: [A-Z]+\n/s,
    );
    expect(prompts.map((prompt) => prompt.match(/^Failure/gm).length)).toEqual([5, 5]);
    expect(new Set(prompts.join("\n").match(/^Input.*/gm)).size).toBe(10);
    expect(prompts.join()).not.toContain("NOT-EDITABLE");
    expect(ended.sessions).toMatchObject([
      { problem: expect.stringMatching(/no file in a code block/), tokens: 55 },
      { problem: null },
    ]);
    expect(ended.candidates[1]).toMatchObject({
      name: "reflect-2",
      hypothesis: "Use capitals. That is all.",
      score: { score: 1 },
    });
    expect(readdirSync(join(folder, "runs/s/candidates/reflect-2/source"))).toEqual(["fixed.txt", "main.mjs"]);
    expect(readFileSync(join(folder, "runs/s/iterations/2/prompt.md"), "utf8")).toContain(prompts[1]);
    expect(existsSync(join(folder, "runs/ask"))).toBe(false);
  });

  test.for([
    ["reflect", "m", 0, 4_096],
    ["reflect", "m", 50_000, 20_020],
    ["model", "m", 0, 8_192],
    ["model", "m-reasoning", 0, 32_000],
  ])(
    "%s on the model %s, with %i bytes more to edit, may reply with %i tokens",
    async ([proposer, id, bytes, limit]) => {
      const { baseUrl, requests } = await modelServer(() => ({ text: "Nothing." }));
      const { search } = await project({ "prompt.txt": "a".repeat(bytes) });
      await search({ proposer, proposerModel: `openai/${id}`, proposerBaseUrl: baseUrl, limit: 1 });
      expect(requests.at(-1).body.max_tokens).toBe(limit);
    },
  );
});

test.for([
  [
    "a name on the line before",
    "**lib/a.py**:\n```python\nA\n```\n\nAnd `b.txt`\n\n```\nB\n```",
    { "lib/a.py": "A\n", "b.txt": "B\n" },
  ],
  ["a name on the fence, without its folder", "```python a.py\r\nA\r\n```", { "lib/a.py": "A\n" }],
  ["blocks that follow each other", "```b.txt\nB\n```\n```lib/a.py\nA\n```", { "lib/a.py": "A\n", "b.txt": "B\n" }],
  ["a fence inside a longer one", "b.txt\n````\n```\nB\n```\n````", { "b.txt": "```\nB\n```\n" }],
  ["no block in its thinking", "<think>b.txt\n```\nX\n```</think>b.txt\n```\nB\n```", { "b.txt": "B\n" }],
  ["no block that names no file, or has no end", "Like so:\n```\nX\n```\nb.txt\n```\nB", {}],
])("reflect reads %s", ([, reply, edits]) => {
  expect(Object.fromEntries(readReply(reply, ["lib/a.py", "b.txt"]).edits)).toEqual(edits);
});

test.for([
  ["File `my prompts/b (new).txt`:", ["my prompts/b (new).txt"]],
  ["**old b.txt**", ["old b.txt"]],
  ["./one/a.py.", ["one/a.py"]],
  ["a.py", []],
])("reflect takes the block after %s for %j", ([line, named]) => {
  const paths = ["b.txt", "old b.txt", "my prompts/b (new).txt", "one/a.py", "two/a.py"];
  expect([...readReply(`${line}\n\`\`\`\nX\n\`\`\``, paths).edits.keys()]).toEqual(named);
});
