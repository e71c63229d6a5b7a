import { describe, expect, test } from "vitest";
import { prepareFork } from "../../src/api/fork.ts";
import { readBenchmark } from "../../src/benchmark/read.ts";
import { refusal } from "../program/support.ts";
import { sandboxSpec } from "../support/sandboxes.ts";
import { agentFiles, agentProject, bash, EIGHT_LINES, TIMES, tenCalls, tokensIn, turnOf } from "./support.ts";

const turnsOf = (requests) => requests.map(({ request }) => turnOf(request));
const withCode = (code) => agentFiles("app", { code });
const ASK = `const ask = (body, path = "chat/completions", signal) =>
  fetch(process.env.OPENAI_BASE_URL + "/" + path, { method: "POST", body: JSON.stringify(body), signal });
const chat = async (content, signal) =>
  (await (await ask({ max_tokens: 10, messages: [{ role: "user", content }] }, undefined, signal)).json()).choices[0].message.content;
const fs = require("node:fs");`;

async function forkOf({ client }, checkpoint, request = {}) {
  const forks = await client.fork(checkpoint, request);
  return Promise.all(forks.map(({ branchId }) => client.drive(branchId, { concurrency: 2 })));
}

describe("an agent on a task with a workspace", () => {
  test("is graded by the task's tests, with a trace, and a checkpoint with the files at each call", async (context) => {
    const project = await agentProject((request) => tenCalls(request));
    const { trials, tokens } = await project.benchmark({ sandbox: sandboxSpec(context, "bubblewrap").mode });
    expect(trials).toMatchObject([{ status: "passed", stop: "submitted", turns: 10, sandbox: "bubblewrap" }]);
    expect(tokens).toBe(tokensIn(project.requests));
    expect(project.requests[0].request.messages).toMatchObject([{ content: "Write the answer (tasks/a)." }]);

    const id = trials[0].branch_id;
    const labels = (await project.client.checkpoints(id)).map(({ label }) => label);
    expect(labels).toEqual(["start", ...Array.from({ length: 10 }, (_, at) => `call ${at + 1}`), "exit", "grade"]);
    expect(await project.fileAt(`${id}@4`, "log")).toBe("1\n2\n3\n");
    const types = (await project.trace(trials[0])).map(({ type }) => type).join(" ");
    expect(types).toBe(`${"model_call tool_call tool_result ".repeat(9)}model_call trial_result`);
  });

  test.for([
    ["exits with an error", "process.exit(3)", { stop: "harness_error", error: expect.stringContaining("status 3") }],
    ["runs out of time", "setInterval(() => {}, 1000)", { stop: "time_limit", error: "It was stopped after 2 s." }],
  ])("fails if it %s, though its files would pass", async ([, ending, expected]) => {
    const code = `${ASK} fs.writeFileSync("answer.txt", "42"); chat("hello").then(() => ${ending});`;
    const project = await agentProject(() => ({ text: "Hello." }), withCode(code));
    const { trials } = await project.benchmark({
      trialTimeout: expected.stop === "time_limit" ? 2 : 60,
      skipCheck: true,
    });
    expect(trials).toMatchObject([{ status: "failed", crashed: true, ...expected }]);
  });

  test("that cannot start, or is given flags for rows, is refused before any model call", async () => {
    const { request, requests } = await agentProject(() => ({ text: "Hello." }));
    await expect(request({ program: "command:./agent.cjs" })).rejects.toEqual(refusal(/\$META_HARNESS_CANDIDATE/));
    await expect(request({ model: undefined, baseUrl: undefined })).rejects.toEqual(refusal(/Name it with --model/));
    await expect(request({ program: "agent.cjs:run" })).rejects.toEqual(refusal(/command:CMD/));
    await expect(request({ expected: ["label"] })).rejects.toEqual(refusal(/graded by its tests/));
    expect(requests).toEqual([]);
  });

  test("stores what each request adds, and not its whole conversation", async () => {
    const project = await agentProject((request) => tenCalls(request, "head -c 15000 /dev/urandom | base64"));
    const { branch } = await project.benchmark({ skipCheck: true });
    const { default: Database } = await import("better-sqlite3");
    const database = new Database(project.client.location, { readonly: true });
    const { bytes } = database.prepare("SELECT sum(length(bytes)) AS bytes FROM blobs").get();
    database.close();
    const sent = project.requests.map(({ body }) => JSON.stringify(body).length);
    expect(branch.status).toBe("completed");
    expect(sent.reduce((sum, size) => sum + size)).toBeGreaterThan(5 * sent.at(-1));
    expect(bytes).toBeLessThan(2.5 * sent.at(-1));
  });
});

describe("replay", () => {
  test("a trial that waited at its cap pays for no call twice, though its output holds times", async () => {
    const usage = { input: 9_999, output: 1 };
    const project = await agentProject((request) => ({ ...tenCalls(request, TIMES), usage }));
    const { client, requests } = project;
    const { branch } = await project.benchmark({ maxTokens: 61_000, skipCheck: true });
    expect([branch.status, turnsOf(requests)]).toEqual(["waiting", [1, 2, 3, 4, 5, 6]]);

    await client.resume(branch.branchId, { maxTokens: 200_000 });
    await client.drive(branch.branchId);
    const { trials } = await readBenchmark(client, branch.branchId);
    expect(turnsOf(requests)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    const replay = { recorded: 6, replayed: 6, requests_differed: 5, went_live: 0, files_differed: 1 };
    expect(trials).toMatchObject([{ status: "passed", tokens: 100_000, replay }]);
    expect(await project.fileAt(trials[0].branch_id, "log")).toBe(EIGHT_LINES);
    expect((await project.trace(trials[0])).filter(({ type }) => type === "model_call")).toHaveLength(10);
  });

  test("forks pay only from their checkpoint, start on its files, and keep their own", async () => {
    const project = await agentProject((request, number) =>
      turnOf(request) === 9
        ? bash(`echo ${number} >> own`)
        : tenCalls(request, `[ ${turnOf(request)} = 8 ] || ${TIMES}`),
    );
    const [{ branch_id: id }] = (await project.benchmark({ skipCheck: true })).trials;
    const forks = await forkOf(project, `${id}@8`, { count: 3 });
    expect(turnsOf(project.requests.slice(10)).sort()).toEqual([10, 10, 10, 9, 9, 9]);
    const filesOf = (path) =>
      Promise.all([{ branchId: id }, ...forks].map(({ branchId }) => project.fileAt(branchId, path)));
    expect(new Set(await filesOf("own")).size).toBe(4);
    expect(new Set(await filesOf("time")).size).toBe(1);
    expect(await filesOf("log")).toEqual(Array(4).fill(EIGHT_LINES));
  });

  test("a fork under another harness takes over the replies, and then asks in its own words", async () => {
    const project = await agentProject((request) => tenCalls(request), { "other/prompt.txt": "Think." });
    const { client, requests } = project;
    const { trials, runId } = await project
      .benchmark({ skipCheck: true })
      .then(({ trials, branch }) => ({ trials, ...branch }));
    const at = `${trials[0].branch_id}@8`;
    const notes = [];
    const given = { harness: "other/prompt.txt", blobs: client.blobsFor(runId), note: (text) => notes.push(text) };
    const mods = await prepareFork(client, at, given);
    expect(notes).toEqual([expect.stringContaining("what they did outside is done again")]);
    const [{ result }] = await forkOf(project, at, { mods });
    expect(requests.slice(10).map(({ request }) => [turnOf(request), request.system])).toEqual([
      [9, "Think."],
      [10, "Think."],
    ]);
    const harness = mods["input.harness"];
    expect(result).toMatchObject({ status: "passed", harness, replay: { replayed: 8, requests_differed: 8 } });
    const [ofEnded] = await forkOf(project, `${trials[0].branch_id}@12`, { mods });
    expect([ofEnded.result.harness, requests.length]).toEqual([harness, 12]);
  });

  test("a tool that runs while its call still streams has its effect once in a fork", async () => {
    const code = `${ASK} (async () => {
      const reply = await ask({ stream: true, messages: [{ role: "user", content: "Go." }] });
      let ran;
      for await (const _ of reply.body) ran ??= [fs.appendFileSync("log", "ran\\n"), await chat("Tell me.")];
    })();`;
    let second = () => {};
    const told = new Promise((resolve) => (second = resolve));
    const project = await agentProject((_, number) => {
      if (number === 2) second();
      return { text: "Some text.", events: (all) => [...all.slice(0, 2), () => told, ...all.slice(2)] };
    }, withCode(code));
    const [{ branch_id: id }] = (await project.benchmark({ skipCheck: true })).trials;
    const { state } = await project.client.show(`${id}@2`);
    const streamed = Object.values(state.steps).findIndex(({ call }) => call.http.streamed) + 1;
    expect(await project.fileAt(`${id}@${streamed}`, "log")).toBeUndefined();
    const [fork] = await forkOf(project, `${id}@2`);
    expect([await project.fileAt(fork.branchId, "log"), project.requests.length]).toEqual(["ran\n", 2]);
  });

  test("parallel calls get their own replies, and one whose request differs goes live and is counted", async () => {
    const code = `${ASK} (async () => {
      const first = await chat("first");
      const replies = await Promise.all(["a", "b", "time " + Math.random()].map((text) => chat(text)));
      fs.writeFileSync("out", [first, ...replies.slice(0, 2), await chat("last " + Math.random())].join());
    })();`;
    let release = () => {};
    const together = new Promise((resolve) => (release = resolve));
    const project = await agentProject(async ({ messages }, number) => {
      if (number === 4) release();
      if (number > 1) await together;
      return { text: messages[0].content.split(" ")[0].toUpperCase() };
    }, withCode(code));
    const [{ branch_id: id }] = (await project.benchmark({ skipCheck: true })).trials;
    const [fork] = await forkOf(project, `${id}@5`);
    expect(project.requests.slice(5).map(({ request }) => request.messages[0].content.slice(0, 4))).toEqual(["time"]);
    expect(fork.result.replay).toEqual({
      recorded: 5,
      replayed: 4,
      requests_differed: 1,
      went_live: 1,
      files_differed: 0,
    });
    expect(await project.fileAt(fork.branchId, "out")).toBe("FIRST,A,B,LAST");
  });

  test("fifty calls at once stay under the cap, and those that were paid for are kept across the wait", async () => {
    const code = `${ASK} Promise.all(Array.from({ length: 50 }, (_, at) => chat("part " + at)));`;
    const project = await agentProject(() => ({ text: "Yes.", usage: { input: 999, output: 1 } }), withCode(code));
    const { client, requests } = project;
    const { branch } = await project.benchmark({ maxTokens: 20_000, skipCheck: true });
    expect(branch.status).toBe("waiting");
    expect(tokensIn(requests)).toBeLessThanOrEqual(20_000);
    expect(requests.length).toBeGreaterThan(10);
    await client.resume(branch.branchId, { maxTokens: 100_000 });
    await client.drive(branch.branchId);
    expect([(await readBenchmark(client, branch.branchId)).tokens, requests.length]).toEqual([50_000, 50]);
  });

  test("a client that gave up and asked again is given the reply that it saw", async () => {
    // The slow reply starts, which is the client's sign to give up, and ends only when it has asked again.
    const code = `${ASK} (async () => {
      const question = { stream: true, messages: [{ role: "user", content: "question" }] };
      const stop = new AbortController();
      let reply = await ask(question, undefined, stop.signal);
      const pieces = reply.body[Symbol.asyncIterator]();
      let text = Buffer.from((await pieces.next()).value).toString();
      if (text.includes("slow")) {
        stop.abort();
        await fetch(process.env.OPENAI_BASE_URL + "/models");
        text = await (await ask(question)).text();
        fs.writeFileSync("retried", "");
      }
      await chat(text.includes("fast") ? "saw the second" : "saw the first");
    })();`;
    let askedAgain = () => {};
    const again = new Promise((resolve) => (askedAgain = resolve));
    const project = await agentProject((_, number) => {
      if (number > 1) askedAgain();
      const events = (all) => [...all.slice(0, 2), () => again, ...all.slice(2)];
      return number === 1 ? { text: "slow slow", events } : { text: "fast fast" };
    }, withCode(code));
    const [{ branch_id: id, turns }] = (await project.benchmark({ skipCheck: true })).trials;
    const [fork] = await forkOf(project, `${id}@3`);
    expect([turns, project.requests.length]).toEqual([3, 3]);
    expect(fork.result.replay).toEqual({
      recorded: 2,
      replayed: 2,
      requests_differed: 0,
      went_live: 0,
      files_differed: 1,
    });
  });

  test("a conversation that the provider keeps is continued from the replayed response", async () => {
    const code = `${ASK} (async () => {
      let previous_response_id;
      for (const turn of [1, 2, 3]) {
        const reply = await ask({ input: turn + " " + Math.random(), previous_response_id }, "responses");
        previous_response_id = (await reply.json()).id;
      }
    })();`;
    let expired = false;
    const gone = { status: 400, message: "Previous response with id 'x' not found.", param: "previous_response_id" };
    const project = await agentProject(() => (expired ? gone : { text: "Yes." }), withCode(code));
    const [{ branch_id: id }] = (await project.benchmark({ skipCheck: true })).trials;
    await forkOf(project, `${id}@2`);
    const continued = project.requests.map(({ body }) => body.previous_response_id);
    expect(continued).toEqual([undefined, expect.any(String), expect.any(String), continued[2]]);
    expired = true;
    const [late] = await forkOf(project, `${id}@2`);
    expect(late).toMatchObject({ status: "failed", error: expect.stringContaining("no longer keeps") });
  });
});

describe("prefix reuse", () => {
  const files = { ...agentFiles("late", { late: "Check your work." }), ...agentFiles("early", { prompt: "Think." }) };
  const deterministic = (request) => {
    const reply = tenCalls(request, "cat log");
    return { ...reply, toolCalls: reply.toolCalls?.map((call) => ({ ...call, id: `call_${turnOf(request)}` })) };
  };

  test("a late change pays only from there, and equals the same trial from scratch", async () => {
    const project = await agentProject(deterministic, files, { skipCheck: true });
    const parent = (await project.benchmark()).branch.branchId;
    const [reused] = (await project.benchmark({ harness: "late", parent })).trials;
    expect(turnsOf(project.requests.slice(10))).toEqual([10]);
    expect(reused.reuse).toMatchObject({ shared_steps: 9, spent_tokens: tokensIn(project.requests.slice(10)) });
    expect(reused.tokens).toBeGreaterThan(3 * reused.reuse.spent_tokens);

    const [scratch] = (await project.benchmark({ harness: "late" })).trials;
    const essenceOf = async ({ branch_id, reuse: _, ...result }) => ({
      result,
      trace: (await project.trace({ branch_id })).slice(0, -1).map(({ data: { shared: _, ...data } }) => data),
      files: (await project.client.checkpoints(branch_id)).map(({ workspace }) => workspace),
    });
    expect(await essenceOf(reused)).toEqual(await essenceOf(scratch));
  });

  test("a change to the first prompt shares nothing, nor does a second trial of the same harness", async () => {
    const project = await agentProject(deterministic, files, { skipCheck: true });
    const parent = (await project.benchmark()).branch.branchId;
    for (const harness of ["early", "app"]) {
      expect((await project.benchmark({ harness, parent })).reuse).toMatchObject({ shared_steps: 0, spent_steps: 10 });
    }
    expect(project.requests).toHaveLength(30);
  });
});
