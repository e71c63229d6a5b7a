// What is found before the starting harness has cost anything.
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { benchmarkRequest } from "../../src/api/benchmark.ts";
import { loopRequest, planLoop } from "../../src/api/loop.ts";
import { describeSearchPlan } from "../../src/cli/presenters/search-plan.ts";
import { needsPython, programProject, refusal, shouted } from "../program/support.ts";
import { project } from "../support/cli.ts";
import { answerTask } from "../support/evaluation.ts";
import { tempFolder } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { withoutBubblewrap } from "./support.ts";

const ASKS = `export const run = ({ text }) => fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {
  method: "POST", headers: { authorization: "Bearer " + process.env.OPENAI_API_KEY, "content-type": "application/json" },
  body: JSON.stringify({ model: "m", messages: [{ role: "user", content: text }] }),
}).then(String);`;
const FILES = {
  "app/asks.mjs": ASKS,
  "app/alone.mjs": "export const run = ({ text }) => text;",
  "rows.csv": shouted("ash", "elm"),
  "propose.py": "",
  ...answerTask("task"),
};
const ALONE = { program: "app/alone.mjs:run", tasks: "rows.csv", expected: "label", sandbox: "subprocess" };
const BUILTIN = { program: undefined, expected: undefined, tasks: "task" };

test.for([
  ["our own agent's", benchmarkRequest, (baseUrl) => ({ ...BUILTIN, model: "openai/typo", baseUrl })],
  ["a program's", benchmarkRequest, (baseUrl) => ({ program: "app/asks.mjs:run", model: "openai/typo", baseUrl })],
  [
    "a judge's",
    benchmarkRequest,
    (baseUrl) => ({ scorer: "judge:It is kind", judgeModel: "openai/typo", model: "openai/m", baseUrl }),
  ],
  ...["model", "reflect"].map((proposer) => [
    `the ${proposer} proposer's`,
    loopRequest,
    (proposerBaseUrl) => ({ proposer, proposerModel: "openai/typo", proposerBaseUrl }),
  ]),
])("%s model must answer, or nothing is queued", async ([, requestOf, specOf]) => {
  const answers = [{ status: 404, message: "The model typo does not exist." }, { text: "OK" }];
  const { baseUrl, requests, checks } = await modelServer(undefined, { check: () => answers[0] });
  const { client } = await programProject(FILES);
  const request = (more) => requestOf(client, { ...ALONE, ...specOf(baseUrl), ...more });

  await expect(request()).rejects.toEqual(refusal(/typo does not exist/));
  answers.shift();
  checks.length = 0;
  await request();
  await request({ detach: true });

  expect([checks.length, requests]).toEqual([1, []]);
});

const SENTENCES = ["an ash by the river", "an elm on the green", "an oak in the field", "a yew behind the wall"];

test.for(
  [
    ["a column that the rows lack", { program: "app/column.py:run" }, /reads the column "txt"/],
    ["a missing command", { program: "command:no-such-program", harness: "app" }, /not found/],
    ["a scorer that throws", { scorer: "score.mjs:score" }, /no such grade/],
    ["a copy of the answers", { program: "leaky/alone.mjs:run", tasks: "long.csv" }, /backup.txt holds the rows/],
    ["tests that cannot start", { ...BUILTIN, tasks: "broken", model: "openai/m" }, /even with its own solution/],
  ].flatMap((one) => [
    ["benchmark", ...one],
    ["search", ...one],
  ]),
)(
  "a %s that was only queued, with %s, waits with the cause and has no score",
  async ([kind, , spec, cause], context) => {
    if (spec.program?.includes(".py")) needsPython(context);
    const { baseUrl, requests, checks } = await modelServer();
    const { client } = await programProject({
      ...FILES,
      "app/column.py": 'def run(row):\n    return row["txt"]\n',
      "score.mjs": 'export function score() { throw new Error("no such grade"); }',
      "long.csv": shouted(...SENTENCES),
      "leaky/alone.mjs": FILES["app/alone.mjs"],
      "leaky/backup.txt": shouted(...SENTENCES.toReversed()),
      ...answerTask("broken", { test_command: "false" }),
    });
    const queued = { ...ALONE, ...spec, ...(spec.model && { baseUrl }), detach: true };
    const request =
      kind === "search" ? loopRequest(client, { ...queued, proposer: "ask" }) : benchmarkRequest(client, queued);

    const { branchId, runId } = await client.start(await request);
    const { status, waiting } = await client.drive(branchId);

    expect([status, waiting?.requests[0].value]).toEqual(["waiting", expect.stringMatching(cause)]);
    expect([(await client.branches(runId)).length, requests, checks]).toEqual([1, [], []]);
  },
);

test("a queued benchmark goes on once its worker has the program, and asks no model outside the cap", async () => {
  const { baseUrl, requests, checks } = await modelServer(() => ({ text: "Hello." }));
  const { client, folder } = await programProject(FILES);
  const tool = join(folder, "tool");
  const program = `command:sh ${tool} && node -e 'import("./asks.mjs").then(({ run }) => run({ text: "a" }))' && echo ASH`;
  const spec = { ...ALONE, program, harness: "app", model: "openai/m", baseUrl, detach: true };
  const { branchId } = await client.start(await benchmarkRequest(client, spec));
  expect((await client.drive(branchId)).status).toBe("waiting");

  writeFileSync(tool, "");
  const { result } = await client.drive((await client.resume(branchId)).branchId);

  expect([result.passed, result.failed, requests.length, checks]).toEqual([1, 1, 2, []]);
});

test("a proposer's command that cannot start is refused, without being run", async () => {
  const { client } = await programProject(FILES);
  const request = (command) => loopRequest(client, { ...ALONE, proposer: `command:${command}` });

  await expect(request("no-such-proposer --go")).rejects.toEqual(refusal(/no-such-proposer was not found/));
  await expect(request("echo 'open")).rejects.toEqual(refusal(/cannot start/));
  for (const command of ["sh propose.py", "./propose.py now"])
    await expect(request(command)).rejects.toEqual(refusal(/Write "\$META_HARNESS_PROJECT\/(.\/)?propose.py"/));
  for (const command of ['sh "$META_HARNESS_PROJECT/propose.py"', "A=1 exit 1", "if true; then :; fi"])
    await expect(request(command)).resolves.toMatchObject({ workflow: "search" });
});

test("without bubblewrap, what could reach the held-out tasks or the keys is refused unless that is chosen", async () => {
  const claude = join(tempFolder({ claude: "#!/bin/sh\n" }), "claude");
  chmodSync(claude, 0o755);
  const files = { "program.txt": "", "search/a": "a", "held/b": "b", "held/c": "c" };
  const { cli } = project({ files, env: { ...withoutBubblewrap(), META_HARNESS_CLAUDE: claude } });
  const own = [
    "loop",
    "--harness",
    "program.txt",
    "--evaluator",
    `command:echo '{"passed":true}'`,
    "--tasks",
    "search",
  ];
  const gated = [...own, "--proposer", "command:true", "--holdout", "held", "--alpha", "0.3", "--budget", "1"];

  const [exposed, agent] = [await cli(...gated), await cli(...own, "--proposer", "claude")];
  const chosen = await cli(...gated, "--sandbox", "subprocess");

  expect([exposed.exitCode, agent.exitCode]).toEqual([2, 2]);
  expect(exposed.stderr).toMatch(/could read the held-out tasks.*\n.*--sandbox subprocess/);
  expect(agent.stderr).toMatch(/a model's commands.*\n.*--proposer model or ask.*--sandbox subprocess/);
  expect(chosen.stdout).toContain("holdout_isolated: false");
});

test("--plan says that it guesses, until a benchmark has measured a trial", async () => {
  const { client, benchmark } = await programProject(FILES);
  const plan = () => planLoop(client, { ...ALONE, proposer: "ask" });

  const guessed = await plan();
  await benchmark({ ...ALONE, limit: 1, runName: "few" });
  const measured = await plan();

  expect(describeSearchPlan(guessed)).toContain("That is a guess");
  expect(describeSearchPlan(measured)).toContain("0 tokens a trial, as measured in the run few");
});
