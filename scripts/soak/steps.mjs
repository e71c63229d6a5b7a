// Step workflows with children. Each must complete, with every step committed once.
import assert from "node:assert/strict";
import { STEPS } from "./project/workflow.mjs";

const BRANCHES_PER_RUN = 20;

async function audit({ client, count }, runId) {
  const expected = Array.from({ length: BRANCHES_PER_RUN - 1 }, (_, seed) => seed + (STEPS * (STEPS - 1)) / 2);
  const branches = await client.branches(runId);
  assert.deepEqual(branches[0].result, expected, `run ${runId}: ${branches[0].error}`);
  assert.equal(branches.filter(({ status }) => status === "completed").length, BRANCHES_PER_RUN);
  const added = (await client.events(runId))
    .filter(({ type }) => type === "added")
    .map(({ branchId, data }) => `${branchId}:${data.index}`);
  assert.equal(new Set(added).size, expected.length * STEPS, "a step is missing");
  assert.equal(added.length, expected.length * STEPS, "a step was committed twice");
  count("branches", BRANCHES_PER_RUN);
}

export async function queueSteps(soak, branches) {
  const [file, runs] = [new URL("project/workflow.mjs", import.meta.url), []];
  for (let left = branches; left > 0; left -= BRANCHES_PER_RUN) {
    runs.push(await soak.client.start(file, { children: BRANCHES_PER_RUN - 1 }));
  }
  return async () => {
    for (const { runId } of runs) {
      await soak.settled(runId);
      await audit(soak, runId);
    }
  };
}
