import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { eventually, project } from "../support/cli.ts";
import { freshDatabase, STORES } from "../support/databases.ts";
import { modelServer } from "../support/model-server.ts";
import { jsonLines, workbench } from "./support.ts";

test.for(STORES)("I3 on %s: a mock search killed with SIGKILL ends as one that was not", async (store, context) => {
  const db = await freshDatabase(context, store);
  const { cli, folder } = project({ db });
  const client = await openClient({ db });
  onTestFinished(() => client.close());
  await cli("loop", "--mock-bench", "--mock-delay", "0.5", "--budget", "3", "--run-name", "m", "--detach");

  const worker = cli("worker");
  await eventually(async () => (await client.events("m", { types: ["candidate_proposed"] })).length >= 2);
  worker.kill("SIGKILL");
  await worker;
  const resumed = JSON.parse((await cli("resume", "m", "--json")).stdout);

  const { search } = await workbench();
  const { settings: _, ...undisturbed } = (await search({ mockBench: true, budget: 3 })).branch.result;
  expect(resumed).toMatchObject({ status: "completed", lease_generation: 2, result: undisturbed });
  const rows = jsonLines(readFileSync(join(folder, "runs/m/evolution_summary.jsonl"), "utf8"));
  expect(rows.map(({ iteration, accuracy, fixture }) => [iteration, accuracy, fixture])).toEqual([
    [0, 0.4, true],
    [1, 0.6, true],
    [2, 0.8, true],
    [3, 0.95, true],
  ]);
});

test("a search killed while it benchmarks repeats no finished trial and no committed model call", async () => {
  let cutOff = 0;
  const { baseUrl, requests } = await modelServer(({ system, messages }, number) => {
    const inLastTrial = system.includes("Read the tests first") && messages[0].content.includes("clamp");
    if (cutOff > 0 || !inLastTrial || messages.length < 5) return undefined;
    cutOff = number;
    return new Promise(() => {});
  });
  const { cli, json } = project();
  const model = ["--model", "openai/mock", "--base-url", baseUrl, "--proposer", "mock", "--sandbox", "subprocess"];
  const small = ["--budget", "1", "--limit", "2", "--concurrency", "1", "--skip-smoke"];

  const first = cli("loop", ...model, ...small, "--run-name", "k");
  await eventually(() => cutOff);
  first.kill("SIGKILL");
  await first;
  const { result } = await json("resume", "k");

  expect(result.candidates.map(({ score }) => score.accuracy)).toEqual([0.5, 1]);
  const bodies = requests.map(({ body }) => JSON.stringify(body));
  expect(bodies.filter((body, at) => bodies.indexOf(body) !== at)).toEqual([bodies[cutOff - 1]]);
});

test("init overwrites nothing", async () => {
  expect(await project({ files: { "meta-harness.toml": "" } }).cli("init")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("already has meta-harness.toml"),
  });
});

test("a search that fails gives the reason once, after its summary", async () => {
  const { exitCode, stdout } = await project().cli(
    "loop",
    "--mock-bench",
    "--budget",
    "4",
    "--proposer",
    "command:false",
  );

  expect([exitCode, stdout.match(/^Error: .*3 times/gm)?.length]).toEqual([1, 1]);
});

test("a note can be added, listed and removed", async () => {
  const { cli, json } = project();
  const { id } = await json("memory", "add", "Short", "prompts \u001b[2J did worse.");

  expect((await cli("memory", "list")).stdout).toBe(`${id}  Short prompts \\u001b[2J did worse.`);
  await cli("memory", "remove", id.slice(0, 4));
  expect(await cli("memory", "remove", id)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("No memory has"),
  });
});
