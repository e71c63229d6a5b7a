import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { overshootOf } from "../../src/evaluators/outside/spend.ts";
import { tempFolder } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { filesIn, handsIn, harnessWith, jsonLines, manifest, proposerOf, workbench, writes } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

const mocked = (...iterations) => ({ mockBench: true, budget: iterations.length, proposer: proposerOf(...iterations) });
const GOOD = handsIn("good", "maxActTurns: 30");

describe("a proposer that goes wrong", () => {
  test.for([
    ["crashes", "echo out of cheese >&2; exit 7", /status 7: out of cheese/],
    ["writes no manifest", "true", /wrote no pending_eval.json/],
    ["writes broken JSON", writes("pending_eval.json", '{"candidates": ['), /not valid JSON/],
    ["lists no candidate", writes("pending_eval.json", "[]"), /1 to 10 entries/],
    ["leaves out the hypothesis", GOOD + manifest({ name: "good", hypothesis: " " }), /hypothesis must not be empty/],
    ["names a file above its folder", manifest({ name: "x", path: "../harness.ts" }), /not inside/],
    ["names a file by an absolute path", manifest({ name: "x", path: import.meta.filename }), /not inside/],
    ["names a link", `ln -s ${import.meta.dirname} proposals/x; ${manifest({ name: "x" })}`, /is a link/],
    ["hides a link", `${handsIn("x", "")} ln -s ../../memory.md proposals/x/notes`, /link that leads outside/],
  ])("%s: the reason is recorded and shown to the next, and the search goes on", async ([, shell, reason]) => {
    const { search, read } = await workbench();

    const ended = await search(mocked(shell, GOOD));

    expect(ended.branch.status).toBe("completed");
    const rows = jsonLines(read("runs/search/evolution_summary.jsonl"));
    expect(rows.map(({ iteration }) => iteration)).toEqual([0, 1, 2]);
    expect(rows[1].problem).toMatch(reason);
    expect(rows[2]).toMatchObject({ outcome: "improved", accuracy: 0.8 });
    expect(read("runs/search/iterations/2/prompt.md")).toMatch(reason);
  });

  test("hangs: it is stopped at its time-out, and the search goes on", async () => {
    const { search } = await workbench();

    expect(await search({ ...mocked("sleep 600", GOOD), proposeTimeout: 1 })).toMatchObject({
      branch: { status: "completed" },
      sessions: [{ problem: expect.stringContaining("stopped after 1 s") }, { problem: null }],
    });
  });

  test.for([1, 3, 4])(
    "every time, of %i: the search fails, and resume tries those iterations again",
    async (budget) => {
      const { search, resume, folder } = await workbench();
      const turns = (at) =>
        `test -e ${folder}/mended || { echo no such module >&2; exit 1; }\n${handsIn("good", `maxActTurns: 3${at}`)}`;

      const stopped = await search(mocked(...Array.from({ length: budget }, (_, at) => turns(at))));
      const again = await resume();
      writeFileSync(join(folder, "mended"), "");
      const mended = await resume();

      for (const { branch } of [stopped, again]) {
        expect(branch).toMatchObject({
          status: "failed",
          error: expect.stringMatching(/gave no candidate.*no such module/),
        });
      }
      expect([stopped.sessions.length, again.sessions.length]).toEqual([1, 2].map((n) => n * Math.min(3, budget)));
      expect(mended).toMatchObject({ branch: { status: "completed" }, iteration: budget, stopped: null });
      expect(mended.candidates.map(({ iteration }) => iteration)).toEqual([0, 1, 2, 3, 4].slice(0, budget + 1));
    },
  );

  test.for([
    ["Not logged in · Please run /login", "credentials"],
    ["You've hit your usage limit. Try again at 5pm.", "outage"],
  ])("exiting 0 with %s pauses the run, and costs no iteration", async ([said, reason]) => {
    const { search, resume, folder } = await workbench();

    const paused = await search(mocked(`if [ -e ${folder}/fixed ]; then ${GOOD} else echo "${said}"; fi`));

    expect(paused.branch.waiting.reason).toBe(reason);
    expect(JSON.stringify(paused.branch.waiting)).toContain(said);
    writeFileSync(join(folder, "fixed"), "");
    expect((await resume()).candidates.at(-1)).toMatchObject({ name: "good", iteration: 1 });
  });

  test("words of a usage limit do not pause a proposer that hands in a candidate", async () => {
    const { search } = await workbench();
    expect((await search(mocked(`${GOOD} echo "The trace said: usage limit"`))).frontier.best).toBe("good");
  });
});

describe("what a proposer hands in", () => {
  test("of three candidates, two with one name, each is scored and none is overwritten", async () => {
    const { search, read } = await workbench();
    const files = [31, 32, 33].map((turns) => writes(`${turns}.ts`, harnessWith(`maxActTurns: ${turns}`))).join("");
    const entries = [
      { name: "twin", path: "31.ts" },
      { name: "Twin", path: "32.ts" },
      { name: "../baseline", path: "33.ts" },
    ];

    const { candidates } = await search(mocked(files + manifest(...entries)));

    expect(candidates.filter(({ score }) => score).map(({ name }) => name)).toEqual([
      "baseline",
      "twin",
      "Twin-2",
      "baseline-2",
    ]);
    const turnsOf = ({ name }) =>
      /maxActTurns: (\d+)/.exec(read(`runs/search/candidates/${name}/source/harness.ts`))[1];
    expect(candidates.map(turnsOf)).toEqual(["25", "31", "32", "33"]);
  });

  test("a manifest with a byte order mark and CRLF reads as a clean one", async () => {
    const { search } = await workbench();
    const entry = { name: "good", hypothesis: "More turns.", changes: ["a", "b"], predicted_delta: 0.1 };
    const text = `\ufeff${JSON.stringify({ candidates: [entry] }, null, 2).replaceAll("\n", "\r\n")}`;

    const { candidates } = await search(mocked(GOOD + writes("pending_eval.json", text)));

    expect(candidates[1]).toMatchObject({ ...entry, changes: "a; b", parent: "baseline", problem: null });
  });

  test("quoted numbers in a manifest are read, with their signs and units", async () => {
    const { search } = await workbench();
    const entry = { name: "good", hypothesis: "More turns.", predicted_delta: "+10%" };
    const text = JSON.stringify({ candidates: [entry], turns: "3", tokens: "1,200", cost_usd: "$0.25" });

    const { candidates, sessions } = await search(mocked(GOOD + writes("pending_eval.json", text)));

    expect([candidates[1].predicted_delta, sessions[0]]).toMatchObject([
      0.1,
      { turns: 3, tokens: 1_200, cost_usd: 0.25 },
    ]);
  });

  test("edits to earlier candidates and to the history have no effect", async () => {
    const { search, folder } = await workbench();
    const tamper = "for f in candidates/*/source/* candidates/*/*.json *.jsonl *.json; do echo TAMPERED > $f; done\n";

    await search(mocked(tamper + GOOD, `cp -R . ${folder}/seen; ${handsIn("later", "maxActTurns: 40")}`));

    const seen = filesIn(join(folder, "seen"));
    expect(seen["candidates/baseline/source/harness.ts"]).toContain("defineHarness");
    expect(seen).not.toHaveProperty("pending_eval.json");
    expect(JSON.stringify([seen, filesIn(join(folder, "runs"))])).not.toContain("TAMPERED");
  });

  test("a key that it prints or writes reaches neither the database nor the files", async () => {
    const key = "stand-in-key-0123456789";
    vi.stubEnv("STAND_IN_API_KEY", key);
    const { search, folder } = await workbench();
    const careless = `echo $STAND_IN_API_KEY | tee report.md notes.txt\n${GOOD}`;

    const { candidates } = await search(
      mocked(careless, `${handsIn("x", "")} echo $STAND_IN_API_KEY > proposals/x/key`),
    );

    expect(candidates.map(({ problem }) => problem)).toEqual([null, null, "key holds a key from the environment."]);
    expect(Object.entries(filesIn(folder)).filter(([, text]) => text.includes(key))).toEqual([]);
  });

  test("--skill replaces the default skill, and the contract and the hint stay", async () => {
    const { search, folder, read } = await workbench({ "skill.md": "\ufeffMy own craft.\r\n" });

    await search({ ...mocked(`cat > ${folder}/stdin; ${GOOD}`), skill: join(folder, "skill.md"), hint: "Try turns." });

    expect(read("stdin")).toMatch(/^My own craft.\n.*pending_eval.json.*Try turns.\n$/s);
    expect(read("stdin")).not.toContain("Handoff");
  });
});

describe("the claude proposer, against a stand-in", () => {
  const result = (fields) => ({ type: "result", subtype: "success", is_error: false, result: "Done.", ...fields });

  function standIn(shell, ...events) {
    const lines = events.map((event) => JSON.stringify(event)).join("\n");
    const script = `#!/bin/sh\nprintf '%s\\n' "$@" > "$0.args"\ncat > "$0.stdin"\n${shell}\ncat "$0.events"\n`;
    const path = join(tempFolder({ "stand-in": script, "stand-in.events": `not json\n${lines}\n` }), "stand-in");
    chmodSync(path, 0o755);
    vi.stubEnv("META_HARNESS_CLAUDE", path);
    return path;
  }

  test("it gets the skill and its own model; its turns, tokens and cost are kept and counted", async () => {
    const counts = {
      inputTokens: 100,
      outputTokens: 20,
      cacheReadInputTokens: 3,
      cacheCreationInputTokens: 0,
      costUSD: 9,
    };
    const spent = {
      num_turns: 7,
      total_cost_usd: 1.5,
      usage: { input_tokens: 1 },
      modelUsage: { a: counts, b: counts },
    };
    const path = standIn(GOOD + writes("report.md", "Why."), { type: "novel" }, result(spent));
    const { search, client, read } = await workbench();

    await search({ mockBench: true, budget: 1, proposer: "claude", proposerModel: "anthropic/claude-x" });

    expect(readFileSync(`${path}.args`, "utf8")).toMatch(/^-p\n.*--permission-mode\ndontAsk\n.*--model\nclaude-x\n$/s);
    expect(readFileSync(`${path}.stdin`, "utf8")).toMatch(/Handoff 1: analysis.*Handoff 2: implementation/s);
    expect(jsonLines(read("runs/search/evolution_summary.jsonl"))[1].proposer).toMatchObject({
      turns: 7,
      tokens: 246,
      cost_usd: 1.5,
    });
    expect(await client.run("search")).toMatchObject({ spentTokens: 246, spentCostUsd: 1.5 });
    expect(read("runs/search/iterations/1/report.md")).toBe("Why.");
    expect(read("runs/search/iterations/1/transcript.log")).toContain('"num_turns":7');
  });

  test("spend past the cap is reported, and no further session starts until the cap is raised", async () => {
    const next =
      handsIn("turns", "maxActTurns: 3ITERATION") +
      'sed -i.bak "s/ITERATION/$META_HARNESS_ITERATION/" proposals/turns/harness.ts';
    const path = standIn(next, result({ total_cost_usd: 3 }));
    const { search, resume, client } = await workbench();

    const paused = await search({ mockBench: true, budget: 2, proposer: "claude", price: "1,1", maxCost: 2 });

    expect(paused).toMatchObject({ iteration: 1, branch: { waiting: { reason: "spend_cap" } } });
    expect(readFileSync(`${path}.args`, "utf8")).toContain("--max-budget-usd\n2.0000");
    expect(overshootOf(await client.run("search"))).toEqual({ cost_usd: 1, tokens: 0 });
    expect(await client.events("search", { types: ["spend_overshoot"] })).toHaveLength(1);
    expect(await resume({ maxCostUsd: 10 })).toMatchObject({ iteration: 2, branch: { status: "completed" } });
  });

  test("an error under the subtype success pauses the run", async () => {
    standIn("", { type: "assistant", error: "billing_error" }, result({ is_error: true, result: "Pay up." }));
    const { search } = await workbench();

    const { branch } = await search({ mockBench: true, proposer: "claude" });

    expect(branch.waiting.reason).toBe("credentials");
    expect(JSON.stringify(branch.waiting)).toContain("Pay up.");
  });

  test("a stream without a result is a crash, whatever the folder holds", async () => {
    standIn(GOOD, { type: "system", subtype: "init" });
    const { search } = await workbench();
    const { sessions } = await search({ mockBench: true, budget: 1, proposer: "claude" });
    expect(sessions[0].problem).toMatch(/without a result/);
  });

  test("a missing program is refused before anything is queued", async () => {
    const { request, folder, client } = await workbench();
    vi.stubEnv("META_HARNESS_CLAUDE", join(folder, "absent"));

    await expect(request({ proposer: "claude" })).rejects.toThrow(/cannot find.*absent/);
    expect(await client.runs()).toEqual([]);
    expect(existsSync(join(folder, "runs"))).toBe(false);
  });
});

test("the model proposer reads raw traces with our agent's tools, and its candidate is scored", async () => {
  const moves = [
    { name: "run_bash", arguments: { command: "cat candidates/baseline/traces/chunk-trial-1.*.jsonl" } },
    { name: "run_bash", arguments: { command: GOOD } },
    { name: "task_complete", arguments: {} },
  ];
  const { baseUrl, requests } = await modelServer(({ tools, messages }) => {
    const done = messages.filter(({ role }) => role === "tool").length;
    return {
      usage: { input: 100, output: 10 },
      ...(tools?.length ? { toolCalls: [moves[done]] } : { text: "A plan." }),
    };
  });
  const { search, read } = await workbench();

  const proposer = { proposerModel: "openai/proposer", proposerBaseUrl: baseUrl, proposerPrice: "1000,0" };
  const { candidates, sessions } = await search({ ...proposer, limit: 1, budget: 1, skipSmoke: true });

  expect(candidates[1]).toMatchObject({ name: "good", score: { passed: 1, model: "scripted" } });
  expect(JSON.stringify(requests[2].request.messages)).toContain("context_mismatch");
  expect(sessions[0]).toMatchObject({ turns: 3, tokens: 440, cost_usd: expect.closeTo(0.4) });
  expect(read("runs/search/iterations/1/transcript.log")).toContain("task_complete");
});
