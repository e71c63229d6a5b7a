import { describe, expect, test } from "vitest";
import { detect, survey } from "../../src/api/detect.ts";
import { project } from "../support/cli.ts";
import { needsShared, sharedPath } from "../support/needs.ts";
import { fixtureTasks, PLANTED, workbench } from "../support/refinement.ts";
import { bash, read, times } from "../support/traces.ts";

const RETRIES = times(3, () => bash("make", 2, "no rule"));
const OFFLINE = times(3, () => bash("pip install x", 1, "Temporary failure in name resolution"));
const CALM = read("a");

const trial = (task, status, steps, fields = {}) => {
  const result = { task, trial: 1, status, stop: null, error: null, agent: "a", harness: null, model: "m", ...fields };
  return { name: task, result, events: [...steps.flat(), { type: "trial_result", data: result }] };
};
const trials = (count, status, steps, fields) =>
  times(count, (at) =>
    trial(`${fields?.task ?? status}${at}`, status, steps, { ...fields, task: `${fields?.task ?? status}${at}` }),
  );

async function findingsOf(...branches) {
  const { client } = await workbench();
  const { runId } = await client.importRun({ result: {}, branches: branches.flat() });
  return Object.fromEntries((await survey(client, [runId])).findings.map((finding) => [finding.pattern, finding]));
}

describe("attribution", () => {
  test("a pattern that sets failed trials apart from passed ones is the harness's", async () => {
    const { blind_retry: found } = await findingsOf(trials(4, "failed", RETRIES), trials(4, "passed", CALM));
    expect(found).toMatchObject({
      trajectories: 4,
      failed: { hit: 4, of: 4 },
      passed: { hit: 0, of: 4 },
      attribution: { blame: "harness", component: "systemPrompt", step: { task: "failed0", checkpoint_id: null } },
    });
    expect(found.attribution.evidence.join()).toContain("chance 0.014");
  });

  test.each([
    ["as common in passed trials", [trials(4, "failed", RETRIES), trials(4, "passed", RETRIES)]],
    ["seen once", [trials(1, "failed", RETRIES), trials(3, "passed", CALM)]],
    ["seen only in passed trials", [trials(3, "failed", CALM), trials(3, "passed", RETRIES)]],
    ["with no passed trial to set against it", [trials(9, "failed", RETRIES)]],
    ["during an outage that only one harness met", [trials(4, "failed", OFFLINE), trials(4, "passed", CALM)]],
  ])("a pattern %s is undecided", async (_, branches) => {
    expect((await findingsOf(...branches)).blind_retry.attribution.blame).toBe("undecided");
  });

  test("it is the harness's if another harness passes the same tasks without it", async () => {
    const other = trials(2, "passed", CALM, { task: "t", agent: "b" });
    const { blind_retry: found } = await findingsOf(trials(2, "failed", RETRIES, { task: "t" }), other);
    expect(found.attribution.blame).toBe("harness");
  });

  test("a task that fails under its reference solution excuses the pattern", async () => {
    const found = await findingsOf(
      trials(4, "failed", RETRIES),
      trials(4, "failed", [], { agent: "oracle" }),
      trials(4, "passed", CALM),
    );
    expect(found.blind_retry.attribution).toMatchObject({ blame: "environment", component: "task" });
    expect(found.broken_task).toMatchObject({ trajectories: 4, failed: { of: 4 } });
  });

  test("a task that some agent passes is not broken, whatever its solution does", async () => {
    const branches = [
      ["a", "failed"],
      ["b", "passed"],
      ["oracle", "failed"],
    ];
    expect(await findingsOf(branches.map(([agent, status]) => trial("t", status, CALM, { agent })))).toEqual({});
  });

  test("an outage that hits every harness alike is the environment's", async () => {
    const found = await findingsOf(
      ["a", "b"].flatMap((agent) => trials(3, "failed", OFFLINE, { agent })),
      trials(4, "passed", CALM),
    );
    expect(found.blind_retry.attribution).toMatchObject({ blame: "environment", component: "network" });
    expect(found.outage.attribution.evidence).toEqual([expect.stringContaining("it hit 2 of 2 harnesses")]);
  });

  test("a sandbox that never started is the environment's, and a trace with no verdict is nobody's", async () => {
    const found = await findingsOf(
      trial("down", "unscored", [], { error: "EnvironmentStartTimeoutError" }),
      trial("bare", "unscored", CALM),
    );
    expect(found).toMatchObject({
      outage: { trajectories: 1, attribution: { blame: "environment", component: "sandbox" } },
    });
  });
});

test("a hit in our own trial gives the event and a checkpoint from which the step happens again", async () => {
  const { client, benchmark, drive } = await workbench();
  const { runId } = await benchmark({ harness: PLANTED, tasks: fixtureTasks("search", ["chunk"]) });
  const [{ occurrences }] = (await detect(client, [runId])).findings;
  const [event] = await client.events(runId, { after: occurrences[0].seq - 1, limit: 1 });
  expect(event).toMatchObject({ type: "tool_call", branchId: occurrences[0].branch_id, data: { name: "apply_patch" } });

  const [fork] = await client.fork(occurrences[0].checkpoint_id);
  await drive(fork);
  const [again] = await client.events(runId, { branchId: fork.branchId, types: ["tool_call"] });
  expect(again.data).toEqual(event.data);
  expect((await detect(client, [fork.branchId])).findings).toMatchObject([
    { occurrences: [{ branch_id: fork.branchId }] },
  ]);
});

test("on Harbor's sample traces, a user's predicate runs beside ours, and a bad one is named", async (context) => {
  needsShared(context, "data", "atif");
  const { cli, json } = project({
    files: {
      "naps.ts": `import type { Predicate } from "meta-harness";
        export default { name: "naps", find: ({ actions }) => actions
          .filter((action) => action.text.startsWith("sleep"))
          .map(({ seq, text }) => ({ seq, evidence: text })) } satisfies Predicate;`,
      "wrong.js": "export default { name: 'wrong', find: () => [{ seq: -1 }] };",
    },
  });
  await json("import", sharedPath("data", "atif"), "--run-name", "samples");
  const findings = await json("detect", "samples", "--predicates", "naps.ts");
  expect(Object.fromEntries(findings.map(({ pattern, occurrences }) => [pattern, occurrences.length]))).toEqual({
    naps: 2,
    unverified_finish: 1,
    context_overflow: 1,
  });
  const { exitCode, stderr } = await cli("detect", "samples", "--predicates", "wrong.js");
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining('The predicate "wrong" failed on branch')]);
});
