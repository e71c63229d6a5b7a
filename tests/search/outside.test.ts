// Searches under a `command:` evaluator, which runs the candidate itself and sees only its answers.
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { benchmarkRequest } from "../../src/api/benchmark.ts";
import { prepareFork } from "../../src/api/fork.ts";
import { loopRequest } from "../../src/api/loop.ts";
import { refineRequest } from "../../src/api/refine.ts";
import { canHidePaths } from "../../src/sandbox/program.ts";
import { readSearch } from "../../src/search/read.ts";
import { syntaxProblem } from "../../src/search/syntax.ts";
import { textsOf } from "../../src/workspace/texts.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { needsPython, programProject, refusal } from "../program/support.ts";
import { needs } from "../support/needs.ts";
import { ANY_SANDBOX, manifest, proposerOf, writes } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

const answerTo = (word) => `${word} is the word, and this is the whole of its secret answer`;
const records = (...words) =>
  words.map((word) => `${JSON.stringify({ id: word, word, answer: answerTo(word) })}\n`).join("");

// The candidate is a script that is given a task's id. It passes if it prints "pass" or the task's answer.
const FILES = {
  "agent/lib/main.sh": "case $1 in ash) echo pass;; esac\n",
  "agent/notes.txt": "",
  "search.jsonl": records("ash", "elm"),
  "held.jsonl": records("fir", "oak"),
  ".env": "HIDDEN=is the word, and this is a key\n",
  "evaluate.sh": `read -r request
field() { printf %s "$request" | sed "s/.*\\"$1\\":\\"\\([^\\"]*\\)\\".*/\\1/"; }
id=$(field task_id); said=$(cd "$(field candidate_path)" && PROJECT=$OLDPWD sh lib/main.sh $id)
case $said in poison) exit 9;; pass | *"is the word"*) passed=true;; *) passed=false;; esac
echo '{"tokens":1,"cost_usd":0,"passed":'$passed}`,
};

const offers = (name, script, file = "main.sh") =>
  writes(`${name}/${file}`, script) + manifest({ name, path: `${name}/${file}` });
const PASSES_ALL = offers("all", "echo pass");

async function project(files = {}) {
  const made = await programProject({ ...FILES, ...files });
  const { client } = made;
  const evaluating = { evaluator: "command:sh evaluate.sh", harness: "agent", tasks: "search.jsonl", ...ANY_SANDBOX };
  const request = (spec, ...iterations) =>
    loopRequest(client, {
      ...{ ...evaluating, runName: "s", budget: iterations.length, proposer: proposerOf(...iterations) },
      ...spec,
    });
  async function finish(queued) {
    const branch = await client.drive((await queued).branchId);
    return { ...(await readSearch(client, branch.branchId)), branch };
  }
  const search = async (...args) => finish(client.start(await request(...args)));
  const benchmark = async (spec) =>
    client.drive((await client.start(await benchmarkRequest(client, { ...evaluating, ...spec }))).branchId);
  return { ...made, request, search, finish, benchmark };
}

const GATED = { holdout: "held.jsonl", alpha: 0.3 };
const results = ({ candidates }) => candidates.map(({ score, problem }) => problem ?? score.score);

test("a candidate finds no task beside it, nor the held-out file, the database or .env; copied answers are refused", async (context) => {
  needs(context, canHidePaths(), "bubblewrap");
  const { search } = await project();
  const looks = "cat ../task ../task/* ../*/* $PROJECT/held.jsonl $PROJECT/.env $PROJECT/.meta-harness/* 2>&1";
  // What is not hidden shows that the script would find the rest.
  const [hidden, shown] = [looks, "cat $PROJECT/search.jsonl"].map((look) => `${look} | grep -a 'is the wor[d]'`);

  const ended = await search(
    { ...GATED, skipSmoke: true },
    offers("looks", hidden),
    offers("copies", `echo "${answerTo("elm")}"`),
    offers("control", shown),
  );

  expect(results(ended)).toEqual([0.5, 0, expect.stringMatching(/^It quotes the solution.*"elm"/), 1]);
});

test("held-out tasks are refused under another name, or inside the harness of the run to refine", async () => {
  const renamed = records("fir") + records("elm").replace('"id":"elm"', '"id":"other"');
  const { request, benchmark, client } = await project({
    "renamed.jsonl": renamed,
    "agent/held.jsonl": FILES["held.jsonl"],
  });
  await benchmark({ runName: "b" });
  const refine = { ...GATED, ...ANY_SANDBOX, holdout: "agent/held.jsonl", proposer: "ask" };

  await expect(request({ ...GATED, holdout: "renamed.jsonl" })).rejects.toEqual(refusal(/"other" is also.*as "elm"/));
  await expect(refineRequest(client, "b", refine)).rejects.toEqual(refusal(/holds the held-out tasks, as held.jsonl/));
  await expect(request({ ...GATED, holdout: "agent/held.jsonl" })).resolves.toBeDefined();
});

const inFolder = (id, word) => ({ [`${id}/task.json`]: JSON.stringify({ id, word }), [`${id}/tests/run.sh`]: "true" });

test.for([
  ["the id in its task.json changed", inFolder("elm", "elm"), inFolder("other", "elm"), inFolder("fir", "fir")],
  ["another editor's line ends", { "elm.txt": "a\nb\n" }, { "other.txt": "\ufeffa\r\nb\r\n" }, { "fir.txt": "a\n" }],
  [
    "inner keys in another order",
    { "elm.json": '{"ask": [{"a": 1, "b": 2}]}' },
    { "other.json": '{"ask": [{"b": 2, "a": 1}]}' },
    { "fir.json": '{"ask": [{"a": 2, "b": 1}]}' },
  ],
])("a held-out copy of a search task is refused with %s", async ([, original, copy, different]) => {
  const under = (folder, files) => Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]);
  const files = [...under("seen", original), ...under("unseen", { ...different, ...copy })];
  const { request } = await project(Object.fromEntries(files));

  await expect(request({ ...GATED, tasks: "seen", holdout: "unseen" })).rejects.toEqual(
    refusal(/"other" is also.*as "elm"/),
  );
});

test("a fork's harness is stored without the held-out tasks", async () => {
  const { search, client } = await project();
  const { branch } = await search(GATED);
  const blobs = client.blobsFor(branch.runId);

  const { harness } = await prepareFork(client, branch.headCheckpointId, { harness: ".", blobs });

  const paths = [...(await textsOf(blobs, harness)).keys()];
  expect([paths.includes("evaluate.sh"), paths.includes("held.jsonl")]).toEqual([true, false]);
});

test("a benchmark leaves the tasks out of its harness, so that a search can take its score", async () => {
  const { benchmark, search } = await project({ "agent/tasks.jsonl": FILES["search.jsonl"] });
  await benchmark({ runName: "b", tasks: "agent/tasks.jsonl" });

  expect(await search({ baseline: "b", tasks: "agent/tasks.jsonl" })).toMatchObject({ trials_used: 0 });
});

test("a candidate with a syntax error is stopped before any trial, with the error", async () => {
  const { search } = await project();

  const ended = await search({}, offers("broken", "case $1 in\n"));

  expect(results(ended)).toEqual([0.5, expect.stringMatching(/lib\/main.sh has a syntax error: .*line \d/)]);
  expect([ended.trials_used, ended.frontier.pareto]).toEqual([2, ["baseline"]]);
});

test.for([
  ["a.py", "x = '\\d'\n", "def f(:\n", /line 1: .*Python 3/],
  ["lib/a.mjs", "await 1;", "\nlet = = 1", /line 2: /],
  ["a.ts", "let a = <number>1;", "let a: = 1", /line 1: /],
  ["a.json", "\ufeff[1]", "[1,]", /JSON/],
])("the syntax of %s is checked, unless it did not parse at the start", async ([path, good, bad, error], context) => {
  if (path.endsWith(".py")) needsPython(context);
  const { blobs } = (await programProject({})).client.draft();
  const problem = async (before, after) =>
    syntaxProblem(blobs, await buildTree(blobs, { [path]: before }), await buildTree(blobs, { [path]: after }));

  expect(await problem(good, bad)).toMatch(error);
  expect(await problem(null, bad)).toMatch(error);
  expect([await problem(null, good), await problem(bad, `${bad} `)]).toEqual([null, null]);
});

test("a candidate that crashes the evaluator where its parent failed gains nothing, and is not waited for", async () => {
  const { search } = await project();
  const poisons = offers("poisons", "case $1 in ash) echo pass;; *) echo poison;; esac");

  const ended = await search({ skipSmoke: true }, poisons, offers("always", "echo poison"));

  expect(ended).toMatchObject({ branch: { status: "completed" }, frontier: { best: "baseline" } });
  expect(ended.candidates.map(({ score }) => [score.score, score.accuracy, score.unscored])).toEqual([
    [0.5, 0.5, 0],
    [0.5, 0.5, 1],
    [0, 0, 2],
  ]);
});

test("an evaluator that is down for the parent too makes the search wait, and costs the candidate nothing", async () => {
  const { search, finish, client, folder } = await project({
    "evaluate.sh": `[ -e down ] && exit 9\n${FILES["evaluate.sh"]}`,
  });

  const { branch } = await search({ skipSmoke: true }, `touch ${folder}/down\n${PASSES_ALL}`);
  rmSync("down");

  expect(branch.status).toBe("waiting");
  expect(results(await finish(client.resume("s")))).toEqual([0.5, 1]);
});

test("a winner that crashes the evaluator on held-out tasks is not waited for, and not promoted", async () => {
  const { search } = await project();

  const ended = await search(GATED, offers("poisons", "case $1 in ash | elm | fir) echo pass;; *) echo poison;; esac"));

  expect(ended).toMatchObject({ branch: { status: "completed" }, frontier: { best: "poisons" }, promoted: null });
  expect(ended.looks).toHaveLength(1);
});

test("a lone file replaces the file of its name, in a proposal and in a fork, or is refused", async () => {
  const { search, client } = await project({ "main.sh": "echo forked", "other.py": "" });

  const ended = await search({ skipSmoke: true }, PASSES_ALL, offers("stray", "", "other.py"));

  const blobs = client.blobsFor(ended.branch.runId);
  const filesOf = async (tree) => Object.fromEntries(await textsOf(blobs, await tree));
  const forkWith = async (harness) =>
    (await prepareFork(client, ended.branch.headCheckpointId, { harness, blobs })).harness;
  expect(results(ended)).toEqual([0.5, 1, expect.stringMatching(/other.py replaces none of the harness's files/)]);
  expect(await filesOf(ended.candidates[1].harness)).toEqual({ "lib/main.sh": "echo pass", "notes.txt": "" });
  expect(await filesOf(forkWith("main.sh"))).toEqual({ "lib/main.sh": "echo forked", "notes.txt": "" });
  await expect(forkWith("other.py")).rejects.toEqual(refusal(/replaces none/));
});

test("if one of the gate's benchmarks is cancelled, the winner ends untested", async () => {
  const waits = `case $(field task_id) in fir | oak) ! grep -qx "echo pass" "$(field candidate_path)/lib/main.sh" || sleep 600;; esac\nid=`;
  const { client, request, finish } = await project({ "evaluate.sh": FILES["evaluate.sh"].replace("id=", waits) });
  const ending = finish(client.start(await request({ ...GATED, skipSmoke: true }, PASSES_ALL)));
  const named = async (name) => (await client.branchSummaries("s")).find((branch) => branch.name === name);

  await vi.waitUntil(() => named("candidate").catch(() => false), { timeout: 60_000 });
  await client.cancel((await named("candidate")).branchId);

  expect(await ending).toMatchObject({
    branch: { status: "completed" },
    promoted: null,
    untested: { candidate: "all", reason: expect.stringMatching(/cancelled/) },
  });
});

test("a fork or a resume of a refinement takes no value that a start would refuse", async () => {
  const { benchmark, client, finish } = await project();
  await benchmark({ runName: "b" });
  const spec = {
    ...ANY_SANDBOX,
    proposer: proposerOf(PASSES_ALL),
    runName: "r",
    model: "openai/gpt-4o-mini",
    maxCost: 1,
  };
  const { branch } = await finish(client.start(await refineRequest(client, "b", spec)));
  const checkpoint = branch.headCheckpointId;

  for (const mods of [
    { budget: "abc" },
    { trials: 0 },
    { max_trials: 1.5 },
    { parallel_proposals: null },
    { iteration: "x" },
  ]) {
    await expect(client.fork(checkpoint, { mods })).rejects.toEqual(refusal(/must be a whole number/));
    await expect(client.resume("r", { mods })).rejects.toEqual(refusal(/must be a whole number/));
  }
  await expect(client.fork(checkpoint, { mods: { model: "openai/unheard-of" } })).rejects.toEqual(
    refusal(/no known price/),
  );
});

test("Claude Code is kept from the tasks, .env and the database with nothing held out too", async (context) => {
  needs(context, canHidePaths(), "bubblewrap");
  const claude = `#!/bin/sh
cd "$META_HARNESS_PROJECT"; grep -alr 'is the word' . > found; echo '{"type":"result"}'`;
  const { search, folder } = await project({ claude });
  chmodSync("claude", 0o755);
  vi.stubEnv("META_HARNESS_CLAUDE", join(folder, "claude"));

  await search({ proposer: "claude", budget: 1 });

  expect(readFileSync("found", "utf8").trim().split("\n").sort()).toEqual([
    "./claude",
    "./evaluate.sh",
    "./held.jsonl",
  ]);
});
