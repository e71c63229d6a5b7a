import { type AgentValues, cutAt, type Prefix } from "../../agent/state.ts";
import { hashOf } from "../../base/hash.ts";
import { scoreOf, type Trial } from "../../benchmark/result.ts";
import { collectTrials, spawnTrial } from "../../benchmark/spawn.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import type { StoredTask } from "../../tasks/task.ts";
import { copyTree } from "../../workspace/tree.ts";
import type { RefineSettings, Rescues, Screening, Site } from "./state.ts";

interface Entrant {
  name: string;
  harness: string;
}

async function prefixAt({ branch_id: branchId, effect }: Site): Promise<Prefix> {
  const { reader, blobs, runId } = hostBranch();
  const branch = await reader.status(branchId);
  const { effects } = branch.result as AgentValues;
  const prefix = cutAt(effects, effect ?? effects.length);
  const trees = new Set(branch.runId === runId ? [] : prefix.effects.flatMap(({ workspace }) => workspace ?? []));
  for (const tree of trees) await copyTree(reader.blobsOf(branch.runId), blobs, tree);
  return prefix;
}

function rescuesIn(trials: readonly Trial[]): Rescues {
  const { passed, failed } = scoreOf("", trials);
  return { passed, scored: passed + failed };
}

/**
 * Inside a node: runs each candidate on from the steps where failures began. The sites were picked for failing, so
 * anything would seem to gain on them: a candidate is kept only if it beats its parent's rerun from the same steps.
 */
export async function screen(
  parent: Entrant,
  candidates: readonly Entrant[],
  sites: readonly Site[],
  { evaluation, tasks, screenTrials }: RefineSettings,
): Promise<Screening[]> {
  const { evaluator, model, sandbox } = evaluation;
  const entrants = [{ ...parent, name: "control" }, ...candidates].map((entrant) => ({
    ...entrant,
    keys: [] as string[],
  }));
  for (const site of sites) {
    const from = await prefixAt(site);
    const task = tasks.find(({ id }) => id === site.task) as StoredTask;
    for (const { name, harness, keys } of entrants) {
      for (let trial = 1; trial <= screenTrials; trial++) {
        // Without the iteration, so that every attempt shares one control.
        const key = `screen:${hashOf(JSON.stringify([harness, model.id, site, trial])).slice(0, 16)}`;
        const input = { evaluator, model, sandbox, task, trial, harness, agent: "harness" } as const;
        await spawnTrial(key, input, { name: `screen:${name} ${task.id}#${trial}`, from });
        keys.push(key);
      }
    }
  }
  await hostBranch().settle(entrants.flatMap(({ keys }) => keys));

  const [ofControl, ...others] = entrants;
  const control = rescuesIn(await collectTrials(ofControl?.keys ?? []));
  const screenings: Screening[] = [];
  for (const { name, keys } of others) {
    const trials = await collectTrials(keys);
    const forks = rescuesIn(trials);
    // An outage must not throw a candidate out: whole trials will judge it.
    const unknown = forks.scored === 0 || control.scored === 0;
    const kept = unknown || forks.passed / forks.scored > control.passed / control.scored;
    screenings.push({ candidate: name, forks, control, reuse: scoreOf("", trials).reuse, kept });
  }
  return screenings;
}
