// What is found before the starting harness has cost anything.
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { benchmarkRequest } from "../../src/api/benchmark.ts";
import { loopRequest, planLoop } from "../../src/api/loop.ts";
import { describeSearchPlan } from "../../src/cli/presenters/search-plan.ts";
import { programProject, refusal, shouted } from "../program/support.ts";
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
