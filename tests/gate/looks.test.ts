import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { compareRuns } from "../../src/api/compare.ts";
import { loopRequest } from "../../src/api/loop.ts";
import { prune } from "../../src/runtime/client/prune.ts";
import { ANY_SANDBOX } from "../search/support.ts";
import { freshDatabase, STORES } from "../support/databases.ts";
import { lettersGame, workbench } from "../support/refinement.ts";

const before = async (client, branch, node) =>
  (await client.checkpoints(branch.branchId)).find(({ next }) => next.includes(node));

test.for(STORES)("forks that reach the gate together share the run's looks, on %s", async (store, context) => {
  const { client, search } = await workbench(await freshDatabase(context, store));
  const { evaluating, proposer, holdout, heldOutTrials } = lettersGame();
  const main = await search({ ...evaluating, proposer, holdout, budget: 1, looks: 2 });
  const forks = await client.fork((await before(client, main, "gate")).checkpointId, { count: 2 });
  await client.work({ exitWhenIdle: true, concurrency: 4 });
  const ended = await Promise.all(forks.map(async ({ branchId }) => (await client.status(branchId)).result));

  expect(main.result.looks).toMatchObject([{ verdict: { verdict: "promote", alpha: 0.025, look: 1, looks: 2 } }]);
  const [looked, refused] = ended.sort((a, b) => b.looks.length - a.looks.length);
  expect(looked.looks).toMatchObject([{ verdict: { alpha: 0.025, look: 2, earlier_looks: 0 } }]);
  expect(refused).toMatchObject({
    promoted: null,
    looks: [],
    untested: { reason: expect.stringContaining("2 looks") },
  });
  // Each look drew its own two trials of the incumbent and one of the candidate.
  expect(heldOutTrials().filter((line) => line.startsWith("x "))).toHaveLength(2 * 2 * 6);
  expect(heldOutTrials()).toHaveLength(2 * 3 * 6);
});

test("the plan precedes every held-out trial; a forked gate is a new look; later runs are told of earlier looks", async () => {
  const { client, search, drive } = await workbench();
  const { evaluating, proposer, holdout, heldOutTrials } = lettersGame();
  const options = { ...evaluating, proposer, holdout, budget: 1 };
  const first = await search(options);

  const events = await client.events(first.runId);
  const heldOut = events.findIndex(({ type, data }) => type === "trial_result" && data.task.startsWith("h"));
  expect(events.slice(0, heldOut).find(({ type }) => type === "gate_started").data.plan).toMatchObject({
    tasks: 6,
    looks: 1,
  });

  const admitted = (await client.checkpoints(first.result.looks[0].branch_id)).find(({ label }) => label === "admit");
  const [again] = await client.fork(admitted.checkpointId);
  expect((await drive(again)).result).toMatchObject({ verdict: null });
  expect(heldOutTrials()).toHaveLength(3 * 6);

  const { verdict } = (await search(options)).result.looks[0];
  expect(verdict.earlier_looks).toBe(1);
  expect(verdict.notes.join()).toContain("Other runs took 1 look");
});

test("compare takes candidates, searches and the agents of an import", async () => {
  const { client, search } = await workbench();
  const { evaluating, proposer } = lettersGame();
  await search({ ...evaluating, proposer, budget: 1, runName: "ours" });
  const trial = (agent, task, reward) => ({
    name: task,
    events: [],
    result: {
      agent,
      task,
      trial: 1,
      reward,
      status: reward ? "passed" : "failed",
      tokens: 0,
      model: null,
      harness: null,
    },
  });
  const branches = [trial("one", "s1", 1), trial("one", "s2", 0), trial("two", "s1", 0)];
  await client.importRun({ runName: "theirs", result: {}, branches });

  const within = await compareRuns(client, "ours/baseline", "ours", 0.05);
  expect(within).toMatchObject({
    verdict: "inconclusive",
    difference: 1,
    b: { name: "ours/try1", tokens_per_trial: 10 },
  });
  expect(within.notes.join()).toContain("Only the gate");
  expect(await compareRuns(client, "theirs/one", "ours/best", 0.05)).toMatchObject({
    difference: 0.5,
    a: { tokens_per_trial: null },
  });
  await expect(compareRuns(client, "theirs", "ours", 0.05)).rejects.toThrow("Name one of: theirs/one, theirs/two");
});

test.for([
  ["before its gate", (client, queued) => client.drive(queued.branchId, { signal: AbortSignal.abort() })],
  ["in its gate", (client, queued, gateStarts) => client.drive(queued.branchId, { signal: gateStarts })],
])("a search that was exported %s, gated, pruned and imported has used its look", async ([, stopEarly]) => {
  const { client, drive } = await workbench();
  const { evaluating, proposer, holdout } = lettersGame();
  const options = { ...evaluating, proposer, holdout, budget: 1, runName: "s", skipSmoke: true, ...ANY_SANDBOX };
  const queued = await client.start(await loopRequest(client, options, { runsFolder: null }));
  const gateStarts = new AbortController();
  const watching = (async () => {
    for await (const { type } of client.follow("s")) if (type === "gate_started") return gateStarts.abort();
  })();
  async function exported() {
    const stream = new PassThrough();
    const [bytes] = await Promise.all([buffer(stream), client.exportArchive("s", stream)]);
    return Readable.from([bytes]);
  }
  await stopEarly(client, queued, gateStarts.signal);
  const early = await exported();
  expect((await drive(queued)).result.looks).toMatchObject([{ verdict: { look: 1 } }]);
  await watching;
  const late = await exported();

  await prune(client.store, { runs: ["s"] });
  await client.importArchive(early);
  const again = await drive(await client.resume("s"));
  expect(again.result).toMatchObject({ promoted: null, untested: { reason: expect.stringContaining("1 look") } });

  const elsewhere = await workbench();
  await elsewhere.client.importArchive(late);
  expect((await elsewhere.search({ ...options, runName: "later" })).result.looks[0].verdict.earlier_looks).toBe(1);
});
