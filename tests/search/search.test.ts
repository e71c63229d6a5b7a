import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { writeFenced } from "../../src/search/fenced-folder.ts";
import { frontierOf } from "../../src/search/frontier.ts";
import { listMemories, MEMORY_NAMESPACE, recall, searchMemories } from "../../src/search/memory.ts";
import { findCandidate } from "../../src/search/read.ts";
import { resolveHarness } from "../../src/search/resolve-harness.ts";
import { writeView } from "../../src/search/view.ts";
import { tempFolder } from "../support/folders.ts";
import { filesIn, harnessWith, jsonLines, workbench } from "./support.ts";

const accuracies = ({ candidates }) => candidates.map(({ score }) => score.accuracy);

test("a fork with a higher budget runs on, in its own folder, and leaves its parent byte for byte as it was", async () => {
  const { search, finish, client, folder, read } = await workbench();
  const parent = await search({ mockBench: true, budget: 3 });
  const before = { files: filesIn(join(folder, "runs/search")), branch: await client.status("search") };

  const [fork] = await client.fork(parent.branch.headCheckpointId, { mods: { budget: 5 }, name: "longer" });
  const longer = await finish(fork);

  expect(accuracies(parent)).toEqual([0.4, 0.6, 0.8, 0.95]);
  expect(accuracies(longer)).toEqual([0.4, 0.6, 0.8, 0.95, 0.95, 0.95]);
  const own = `runs/search/forks/longer-${fork.branchId.slice(0, 8)}`;
  expect(jsonLines(read(own, "evolution_summary.jsonl")).map(({ iteration }) => iteration)).toEqual([0, 1, 2, 3, 4, 5]);
  rmSync(join(folder, "runs/search/forks"), { recursive: true });
  expect({ files: filesIn(join(folder, "runs/search")), branch: await client.status("search") }).toEqual(before);
  const late = longer.candidates[5];
  expect((await findCandidate(client, `search/${late.name}`)).candidate).toEqual(late);
});

test("a fork that changes the model scores the starting harness again, and ranks only what it ran", async () => {
  const { search, finish, client, folder } = await workbench();
  const parent = await search({ mockBench: true, budget: 1 });

  const mods = { budget: 2, model: "openai/other", hint: "try compact-results" };
  const fork = await finish((await client.fork(parent.branch.headCheckpointId, { mods }))[0]);

  expect(fork.candidates.slice(2)).toMatchObject([
    { name: "baseline-2", score: { model: "openai/other" } },
    { name: "compact-results", parent: "baseline-2" },
  ]);
  expect(fork.frontier.pareto).toEqual(["compact-results", "baseline-2"]);
  expect(readdirSync(join(folder, "runs/search/forks"))).toEqual([`fork-${fork.branch.branchId.slice(0, 8)}`]);
});

test("a fork with another harness builds on that one, though an earlier candidate scored as well", async () => {
  const { search, finish, client, folder } = await workbench({ "other.ts": harnessWith("maxActTurns: 9") });
  const { branch } = await search({ mockBench: true, budget: 1 });
  const harness = await resolveHarness(client, join(folder, "other.ts"), client.blobsFor(branch.runId));

  const fork = await finish((await client.fork(branch.headCheckpointId, { mods: { budget: 2, harness } }))[0]);

  expect(fork.candidates.slice(2)).toMatchObject([{ name: "baseline-2", harness }, { parent: "baseline-2" }]);
  await expect(client.fork(branch.headCheckpointId, { mods: { budget: "abc" } })).rejects.toThrow(/whole number/);
});

test("the files can be written again from the database, and --fresh moves an earlier run's with it", async () => {
  const { search, client, folder, read } = await workbench();
  const first = await search({ mockBench: true, budget: 1 });
  const files = filesIn(join(folder, "runs/search"));

  rmSync(join(folder, "runs"), { recursive: true });
  await writeView(client, "search");
  writeFileSync(join(folder, "runs/search/candidates/baseline/source/harness.ts"), "edited");
  await writeView(client, "search", { thorough: true });
  expect(filesIn(join(folder, "runs/search"))).toEqual(files);

  await search({ mockBench: true, budget: 0, fresh: true });
  const { name } = await client.run(first.branch.runId);
  expect(read("runs", name, "evolution_summary.jsonl")).toBe(files["evolution_summary.jsonl"]);
  expect(readdirSync(join(folder, "runs/search/candidates"))).toEqual(["baseline"]);
});

test("a writer that froze after its read cannot put the old files back", async () => {
  const folder = tempFolder();
  let committed = "old";
  const landed = [];
  const write = (whileFrozen) =>
    writeFenced(folder, async (put) => {
      const read = committed;
      await whileFrozen?.();
      await put("file", read);
      landed.push(read);
    });

  await write(async () => {
    if (committed === "new") return;
    committed = "new";
    await write();
  });

  expect(landed).toEqual(["new", "new"]);
  expect(filesIn(folder)).toEqual({ file: "new" });
  expect(readdirSync(folder)).toEqual(["file"]);
});

test("a runs folder that cannot be written does not end the search", async () => {
  const { search, client } = await workbench({ runs: "a file in the way" });

  expect((await search({ mockBench: true, budget: 0 })).branch.status).toBe("completed");
  expect(await client.events("search", { types: ["view_failed"] })).not.toEqual([]);
});

test("--baseline reuses a matching score and refuses another; --full-eval reruns the winner five times", async () => {
  const { search, request, client, folder, read } = await workbench({ "other.ts": harnessWith("") });
  const earlier = await search({ limit: 1, budget: 0, runName: "earlier" });

  const later = await search({ limit: 1, budget: 0, baseline: "earlier", fullEval: true });

  expect(later.candidates[0].score).toEqual(earlier.candidates[0].score);
  expect(existsSync(join(folder, "runs/search/candidates/baseline/traces/chunk-trial-1.passed.jsonl"))).toBe(true);
  expect(await client.events("search", { types: ["trial_result"] })).toHaveLength(5);
  expect(JSON.parse(read("runs/search/manifest.json")).full_eval).toMatchObject({
    held_out: false,
    score: { passed: 5, reuse: { shared_steps: 0 } },
  });
  await expect(request({ limit: 2, baseline: "earlier" })).rejects.toThrow(/differs from this search in its tasks\./);
  const harness = join(folder, "other.ts");
  await expect(request({ limit: 1, trials: 2, harness, baseline: "earlier" })).rejects.toThrow(/harness, trials/);
});

test("a harness is a file, a folder or RUN/NAME, and equal bytes have one hash", async () => {
  const source = harnessWith("maxActTurns: 9");
  const { search, client, folder } = await workbench({
    "mine.ts": source,
    "mine/harness.ts": source,
    "mine/.DS_Store": "",
  });
  const { harness } = await search({ mockBench: true, budget: 0, harness: join(folder, "mine.ts") });
  const resolve = (reference) => resolveHarness(client, reference, client.draft().blobs);

  expect([await resolve(join(folder, "mine")), await resolve("search/baseline"), await resolve("search/best")]).toEqual(
    [harness, harness, harness],
  );
  await expect(resolve("search/nobody")).rejects.toThrow(/no candidate "nobody". Its candidates: baseline/);
  await expect(resolve(join(folder, "mine.ts/x"))).rejects.toThrow(/no file or folder/);
  await expect(resolve("no/where")).rejects.toThrow(/no file or folder/);
});

test.for([
  [{ proposer: "gpt" }, /not a proposer/],
  [{ proposer: "command: " }, /not a proposer/],
  [{ proposer: "model" }, /scripted model cannot propose/],
  [{ proposerModel: "anthropic/any" }, /proposer's model.*ANTHROPIC_API_KEY/],
  [{ skill: "absent.md" }, /absent.md is not a file/],
  [{ proposeTimeout: 0 }, /above 0 seconds/],
  [{ budget: 1001 }, /budget.*1000/],
  [{ mockBench: true, holdout: "0.5" }, /cannot go with --holdout/],
  [{ mockDelay: 1 }, /--mock-bench, which was not given/],
])("%j is bad input", async ([options, message]) => {
  const { request } = await workbench();
  await expect(request(options)).rejects.toMatchObject({ name: "InputError", message: expect.stringMatching(message) });
});

test("memory leaves out a run's own results, fixtures for real searches, and searches on tasks now held out", async () => {
  const { client } = await workbench();
  const put = (text, fields) =>
    client.putItem(MEMORY_NAMESPACE, text, { text, run_id: "other", fixture: false, task_ids: ["a"], ...fields });
  await put("kept: retry patches");
  await put("note: patches", { run_id: null, task_ids: [] });
  await put("own patches", { run_id: "this" });
  await put("fixture patches", { fixture: true });
  await put("tainted", { task_ids: ["a", "held"] });

  const text = await recall(client, { runId: "this", fixture: false, heldOutIds: ["held"] });

  expect(text.match(/^- .*/gm)).toEqual(["- note: patches", "- kept: retry patches"]);
  const found = searchMemories(await listMemories(client), "Patches RETRY");
  expect([found.length, found[0].text]).toEqual([4, "kept: retry patches"]);
});

test("the frontier holds exactly the candidates that none beats on both score and tokens", () => {
  const point = fc.record({ passed: fc.nat(4), tokens: fc.nat(4) });
  const check = fc.property(fc.array(point, { minLength: 1 }), (points) => {
    const candidates = points.map(({ passed, tokens }, at) => {
      const counts = { passed, failed: 4 - passed, unscored: 0, score: passed / 4 };
      return {
        name: `c${at}`,
        harness: `h${at}`,
        score: { ...counts, tokens, crash_score: 0, tasks: [{ id: "t", ...counts }] },
      };
    });
    const beats = (a, b) =>
      a.passed >= b.passed && a.tokens <= b.tokens && (a.passed > b.passed || a.tokens < b.tokens);
    const unbeaten = candidates.filter((_, at) => !points.some((other) => beats(other, points[at])));

    const { pareto, best, best_by_task } = frontierOf(candidates);

    expect(new Set(pareto)).toEqual(new Set(unbeaten.map(({ name }) => name)));
    const top = Math.max(...points.map((p) => p.passed)) / 4;
    expect(best_by_task).toEqual([{ task: "t", candidate: best, score: top, pass_rate: top }]);
  });
  fc.assert(check, { seed: 1 });
});
