import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findTraces } from "../../src/benchmark/import-traces.ts";
import { readAtif, readTrajectories } from "../../src/traces/atif-read.ts";
import { writeAtif } from "../../src/traces/atif-write.ts";
import { TraceFinder } from "../../src/traces/find-traces.ts";
import { readHarborTrial } from "../../src/traces/harbor-trial.ts";
import { readPrimeLog } from "../../src/traces/prime-log.ts";
import { tempFolder } from "../support/folders.ts";
import { harborPython, harborResult } from "../support/harbor.ts";
import { needsShared, sharedPath } from "../support/needs.ts";

const atif = (steps, more = {}) => JSON.stringify({ agent: { name: "a", version: "1" }, steps, ...more });
const reply = (message, more = {}) => ({ source: "agent", message, ...more });
const ofType = (events, type) => events.filter((event) => event.type === type).map(({ data }) => data);
const texts = ({ events }) => ofType(events, "model_call").map(({ text }) => text);

describe("a trace as users save it", () => {
  const call = { tool_call_id: "c", function_name: "get", arguments: { id: "ID" } };
  const line = atif([reply("Voilà", { tool_calls: [call], metrics: { prompt_tokens: 1200, cost_usd: 0.25 } })]).replace(
    '"ID"',
    "9007199254740993",
  );
  const saved = (name, content) => join(tempFolder({ [name]: content }), name);

  test.for([
    ["as it is", "t.json", line],
    ["with quoted numbers", "t.json", line.replace(/1200|0\.25/g, '"$&"')],
    ["as lines that end in CR", "t.jsonl", `${line}\r${line}\r`],
  ])("keeps its text, its amounts and a long id, %s", ([, name, content]) => {
    const [{ events, result }] = readTrajectories(saved(name, content));

    expect(events).toMatchObject([{ data: { text: "Voilà" } }, { data: { arguments: { id: "9007199254740993" } } }]);
    expect(result).toMatchObject({ tokens: 1200, cost_usd: 0.25 });
  });

  test.for([
    [Buffer.from(line, "latin1"), /Windows-1252/],
    [Buffer.from(line, "utf16le"), /UTF-16/],
    [line.replace("0.25", "NaN"), /NaN is no JSON value/],
  ])("is refused with its cause, case %#", ([content, cause]) => {
    expect(() => readAtif(saved("t.json", content))).toThrow(cause);
  });

  test.for(['{"steps": [], "cost": NaN}', '{"type": "session"}\n{"type": "message", "cost": NaN}'])(
    "is skipped with the cause if its lines cannot be read: %j",
    (text) => {
      expect(new TraceFinder(saved("t.jsonl", text)).skipped[0].reason).toMatch(/line \d .*NaN is no JSON value/i);
    },
  );

  test("loses only its last line if it was cut off inside a character", () => {
    const said = JSON.stringify({ type: "message", message: { role: "assistant", content: "日本" } });
    const log = Buffer.from(`{"type": "session"}\n${said}\n${said}`).subarray(0, -4);

    const trace = readPrimeLog(saved("log.jsonl", log));

    expect([texts(trace), trace.warnings.length]).toEqual([["日本"], 1]);
  });
});

describe("ATIF", () => {
  test("a continuation joins its first part, without the copied steps and with the last part's totals", (context) => {
    needsShared(context, "data/atif");
    const { events, result, warnings } = readAtif(sharedPath("data/atif/continuation/trajectory.json"));

    expect(ofType(events, "model_call").map((call) => call.input_tokens)).toEqual([682, 750, 820, 1700, 850, 850, 850]);
    expect(ofType(events, "model_call").findIndex((call) => call.compacted)).toBe(3);
    expect(ofType(events, "tool_result")).toHaveLength(7);
    expect(result).toMatchObject({ agent: "terminus-2", model: "openai/gpt-4o", turns: 7, tokens: 7802 + 1030 });
    expect(warnings).toEqual(Array(3).fill(expect.stringMatching(/summarization-1.*does not exist/)));
  });

  test("a result that names no call answers the turn's last call", (context) => {
    needsShared(context, "data/atif");
    const { events } = readAtif(sharedPath("data/atif/terminus-2-timeout.trajectory.json"));

    expect(ofType(events, "tool_result").map((one) => one.call_id)).toEqual(["call_0_1", "call_1_1", "call_2_1"]);
  });

  test("references that loop, or leave the folder by a path or a link, are not followed", () => {
    const naming = (...paths) => ({
      observation: { results: [{ subagent_trajectory_ref: paths.map((trajectory_path) => ({ trajectory_path })) }] },
    });
    const folder = tempFolder({
      "private.json": atif([reply("private")]),
      "trial/a.json": atif([reply("a", naming("../private.json", "link.json"))], {
        continued_trajectory_ref: "b.json",
      }),
      "trial/b.json": atif([reply("b")], { continued_trajectory_ref: "a.json" }),
    });
    symlinkSync(join(folder, "private.json"), join(folder, "trial/link.json"));

    const trace = readAtif(join(folder, "trial/a.json"));

    expect(texts(trace)).toEqual(["a", "b"]);
    expect(trace.warnings).toEqual(Array(2).fill(expect.stringContaining("outside")));
  });

  test("an embedded subagent's calls are marked as its own, where it was called", () => {
    const helper = { trajectory_id: "h", agent: { name: "helper" }, steps: [reply("found it")] };
    const calls = { observation: { results: [{ subagent_trajectory_ref: [{ trajectory_id: "h" }] }] } };
    const folder = tempFolder({
      "t.json": `\ufeff${atif([reply("ask", calls), reply([{ type: "text", text: "done" }])], { subagent_trajectories: [helper] })}`,
    });

    const trace = readAtif(join(folder, "t.json"));

    expect(texts(trace)).toEqual(["ask", "found it", "done"]);
    expect(ofType(trace.events, "model_call").map(({ by }) => by)).toEqual([undefined, "helper", undefined]);
    expect(trace.result).toMatchObject({ turns: 2, cost_usd: null });
  });

  const call = { model: "m", finish_reason: "stop", input_tokens: 9, output_tokens: 2, cost_usd: 0.1, input: [] };
  const EVENTS = [
    { type: "tool_call", data: { call_id: "h", name: "run_bash", arguments: { command: "ls" }, by: "hook" } },
    {
      type: "tool_result",
      data: { call_id: "h", name: "run_bash", is_error: false, exit_code: 2, output: "", by: "hook" },
    },
    { type: "model_call", data: { ...call, phase: "act", text: "\0", input: [{ role: "user", content: "Fix it" }] } },
    { type: "tool_call", data: { call_id: "1", name: "read_file", arguments: { path: "a" } } },
    {
      type: "tool_result",
      data: { call_id: "1", name: "read_file", is_error: true, error_type: "gone", output: "no" },
    },
    { type: "verify", data: { command: "npm test", passed: false, exit_code: 1, output: "1 failing" } },
    { type: "model_call", data: { ...call, text: "done", compacted: true } },
  ];

  test("what we export reads back as the same events", () => {
    const folder = tempFolder({ "t.json": writeAtif("branch", EVENTS) });

    expect(readAtif(join(folder, "t.json")).events).toEqual(EVENTS);
  });

  test("a numeric score, its metrics and its feedback survive an export", () => {
    const trial = { task: "a", status: "failed", reward: -2.5, metrics: { steps: 4 }, feedback: "Too slow." };
    const folder = tempFolder({ "t.json": writeAtif("branch", EVENTS, { ...trial, agent: "harness" }) });

    expect(readAtif(join(folder, "t.json")).result).toMatchObject(trial);
  });

  test("JSON Lines are read as whole trajectories, as steps, or as the records of version 2", () => {
    const lines = (...values) => values.map((value) => JSON.stringify(value)).join("\r\n");
    const record = (type, trajectory_id, body) => ({ type, trajectory_id, [type]: body });
    const says = (id, text, more) =>
      record("step", id, { source: "agent", content: [{ type: "text", text }], ...more });
    const canonical = { type: "shell_command", shell_command: { exit_code: 3 } };
    const folder = tempFolder({
      "a.jsonl": `${atif([reply("one")])}\n\n${atif([reply("two")])}\n`,
      "b.jsonl": lines({ schema_version: "ATIF-v1.7", agent: { name: "b" } }, reply("three"), reply("four")),
      "c.atif.jsonl": lines(
        { type: "meta", meta: { schema_version: "ATIF-v2.0", document_type: "trajectories" } },
        record("trajectory", "t", {
          agent: { name: "c" },
          extensions: { "com.harborframework.evaluation": { reward: 0.5 } },
        }),
        says("t", "five", { actions: [{ action_id: "1", name: "Bash", arguments: { command: "make" }, canonical }] }),
        record("trajectory", "old", { parent_trajectory_id: "t", parent_reason: "rewind" }),
        says("old", "taken back"),
      ),
    });

    const { found, skipped } = findTraces(folder);

    expect(skipped).toEqual([]);
    expect(found.map(({ read }) => texts(read()))).toEqual([["one"], ["two"], ["three", "four"], ["five"]]);
    expect(found[3].result).toMatchObject({ task: "c", agent: "c", reward: 0.5 });
    expect(ofType(found[3].read().events, "tool_result")).toMatchObject([{ name: "Bash", exit_code: 3 }]);
  });

  test("Harbor's validator accepts an export with broken arguments, a stray result and half a surrogate pair", (context) => {
    const python = harborPython(context);
    const awkward = [
      ...EVENTS,
      { type: "tool_call", data: { call_id: "2", name: "run_bash", arguments: '{"cut off' } },
      { type: "tool_result", data: { call_id: "unknown", name: "run_bash", is_error: true, output: "\ud800" } },
    ];
    const folder = tempFolder({ "t.json": writeAtif("branch", awkward) });

    const said = execFileSync(python, ["-m", "harbor.utils.trajectory_validator", join(folder, "t.json")]);

    expect(String(said)).toContain("Trajectory is valid");
  });
});

describe("Harbor trials", () => {
  test.for([
    [{ reward: 1 }, "passed"],
    [{ reward: 0 }, "failed"],
    [{ reward: { accuracy: 0.5 } }, "failed"],
    [{ reward: { speed: 1, accuracy: 0 } }, "unscored"],
    [{}, "unscored"],
    [{ reward: 1, exception: "AgentTimeoutError" }, "passed"],
    [{ reward: 0, exception: "NonZeroAgentExitCodeError" }, "failed"],
    [{ reward: 1, exception: "ApiRateLimitError" }, "passed"],
    [{ exception: "VerifierTimeoutError" }, "failed"],
    [{ exception: "ContextLengthExceededError", reached: "agent_execution" }, "failed"],
    [{ exception: "KeyError", reached: "agent_execution" }, "failed"],
    [{ exception: "APIConnectionError", reached: "agent_execution" }, "unscored"],
    [{ exception: "AuthenticationError", reached: "agent_execution" }, "unscored"],
    [{ exception: "CancelledError", reached: "agent_execution" }, "unscored"],
    [{ exception: "RuntimeError", reached: "environment_setup" }, "unscored"],
    [{ exception: "RewardFileNotFoundError" }, "unscored"],
  ])("%j is %s", ([result, status]) => {
    const trial = readHarborTrial(tempFolder({ "result.json": harborResult(result) }));

    expect(trial.result).toMatchObject({ status, task: "sort", model: "openai/gpt-4o", tokens: 120, cost_usd: 0.5 });
  });

  test("the reward is the score, and a trajectory among the artifacts is read, with arguments in a string", () => {
    const step = reply("", {
      tool_calls: [{ tool_call_id: "1", function_name: "bash", arguments: '{"command": "make"}' }],
      observation: { results: [{ source_call_id: "1", content: "no", extra: { metadata: { returncode: 2 } } }] },
    });
    const { result, events } = readHarborTrial(
      tempFolder({
        "result.json": harborResult({ reward: { reward: 0.1, style: 3 } }),
        "artifacts/trajectory.json": atif([step]),
        "verifier/test-stdout.txt": "9 of 10 failed\n",
      }),
    );

    expect(result).toMatchObject({ status: "failed", reward: 0.1, metrics: { style: 3 }, feedback: "9 of 10 failed" });
    expect(ofType(events, "tool_call")).toMatchObject([{ arguments: { command: "make" } }]);
    expect(ofType(events, "tool_result")).toMatchObject([{ exit_code: 2 }]);
  });

  test("a job's missing, corrupt and unfinished trials are counted as unscored", () => {
    const job = tempFolder({
      "config.json": "{}",
      "result.json": JSON.stringify({ n_total_trials: 4 }),
      "sort__a/result.json": harborResult({ reward: 1 }),
      "sort__b/result.json": harborResult({ reward: 1 }).slice(0, 50),
      "cut__c/config.json": JSON.stringify({ trial_name: "cut__c", task: { path: "tasks/cut-name" } }),
      "cut__c/agent/trajectory.json": atif([reply("so far")]),
    });

    const { found, skipped } = findTraces(job);

    expect(found.map(({ result }) => [result.task, result.status ?? "unscored"])).toEqual([
      ["cut-name", "unscored"],
      ["sort", "passed"],
      ["sort", "unscored"],
      ["(missing)", "unscored"],
    ]);
    expect(texts(found[0].read())).toEqual(["so far"]);
    expect(skipped).toEqual([]);
  });

  test("a link that the agent left in its logs does not bring in a file of the host", () => {
    const folder = tempFolder({
      secret: "host",
      "trial/result.json": harborResult({ reward: 1 }),
      "trial/verifier/x": "",
    });
    symlinkSync(join(folder, "secret"), join(folder, "trial/verifier/test-stdout.txt"));

    const { events, warnings } = readHarborTrial(join(folder, "trial"));

    expect(events).toEqual([]);
    expect(warnings).toEqual([expect.stringContaining("outside")]);
  });
});

describe("Prime Agent logs", () => {
  const usage = { input: 10, output: 5, cacheRead: 100, cacheWrite: 1, cost: { total: 0.25 } };
  const assistant = (text, ...more) => ({
    role: "assistant",
    provider: "p",
    model: "m",
    usage,
    content: [{ type: "text", text }, ...more],
  });
  const read = (lines, tail = "") =>
    readPrimeLog(
      join(tempFolder({ "s.jsonl": lines.map((line) => JSON.stringify(line)).join("\r\n") + tail }), "s.jsonl"),
    );

  test("only the live branch is read, and a cell that raised is an error whatever its flag", () => {
    const cell = { type: "toolCall", id: "c", name: "ipython", arguments: { code: "1/0" } };
    const details = { status: "error", error: { ename: "ZeroDivisionError" } };
    const raised = { role: "toolResult", toolCallId: "c", toolName: "ipython", isError: false, content: [], details };

    const trace = read([
      { type: "session", version: 3, id: "s" },
      { type: "message", id: "1", parentId: null, message: { role: "user", content: "Divide" } },
      { type: "message", id: "2", parentId: "1", message: assistant("abandoned") },
      { type: "model_change", id: "3", parentId: "1" },
      { type: "message", id: "4", parentId: "3", message: assistant("kept", cell) },
      { type: "message", id: "5", parentId: "4", message: raised },
    ]);

    expect(trace.events).toMatchObject([
      { type: "model_call", data: { text: "kept", input: [{ role: "user", content: "Divide" }], input_tokens: 111 } },
      { type: "tool_call", data: { call_id: "c", name: "ipython", arguments: { code: "1/0" } } },
      { type: "tool_result", data: { call_id: "c", is_error: true, error_type: "ZeroDivisionError" } },
    ]);
    expect(trace.result).toEqual({ agent: "prime-agent", model: "p/m", turns: 1, tokens: 116, cost_usd: 0.25 });
  });

  test("a log without ids is read in order, up to a last line that was cut off", () => {
    const lines = [{ type: "session" }, ...["a", "b"].map((text) => ({ type: "message", message: assistant(text) }))];

    const trace = read(lines, '\n\n{"type":"mess');

    expect(texts(trace)).toEqual(["a", "b"]);
    expect(trace.warnings).toEqual([expect.stringMatching(/^Line 5 is left out: .*not valid JSON/)]);
  });
});
