import { hashOf } from "../../base/hash.ts";
import { scoreOf } from "../../benchmark/score.ts";
import { setupOf } from "../../benchmark/settings.ts";
import { collectTrials, spawnTrial } from "../../benchmark/spawn.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import type { Task } from "../../tasks/task.ts";
import type { Trial } from "../../traces/result.ts";
import type { Screening, SearchSettings, Site } from "../state.ts";

interface Entrant {
  name: string;
  harness: string;
}

function rescuesIn(trials: readonly Trial[]): Screening["forks"] {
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
  { evaluation, tasks, screenTrials = 0 }: SearchSettings,
): Promise<Screening[]> {
  const entrants = [{ ...parent, name: "control" }, ...candidates].map((entrant) => ({
    ...entrant,
    keys: [] as string[],
  }));
  for (const site of sites) {
    const from = { branchId: site.branch_id, effect: site.effect };
    const task = tasks.find(({ id }) => id === site.task) as Task;
    for (const { name, harness, keys } of entrants) {
      for (let trial = 1; trial <= screenTrials; trial++) {
        // Without the iteration, so that every attempt shares one control.
        const key = `screen:${hashOf(JSON.stringify([harness, evaluation.model.id, site, trial])).slice(0, 16)}`;
        const input = { ...setupOf(evaluation), task, trial, harness, agent: "harness" } as const;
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
