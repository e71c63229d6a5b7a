// Unscored trials mean an outage, which a benchmark waits out, or a candidate that breaks its evaluator, for which it
// would wait for ever. A trial of another harness on the same tasks tells the two apart.
import { hostBranch } from "../runtime/branch-context.ts";
import { unpaged } from "../store/paged.ts";
import type { Task } from "../tasks/task.ts";
import { type BenchmarkInput, setupOf } from "./settings.ts";
import { collectTrials, spawnTrial } from "./spawn.ts";

const TASKS_TRIED = 3;

/** Inside a step: whether `harness` gets a score on the first few of the tasks at these places. */
export async function controlIsScored(
  { settings, tasks, fromSetAside }: BenchmarkInput,
  harness: string,
  places: readonly number[],
  round: number,
): Promise<boolean> {
  const keys: string[] = [];
  for (const place of [...new Set(places)].slice(0, TASKS_TRIED)) {
    const task = (await unpaged(hostBranch().blobs, tasks, place, place + 1))[0] as Task;
    const key = `${round}:control:${task.id}`;
    await spawnTrial(key, { ...setupOf(settings), task, trial: 1, harness, agent: "harness", fromSetAside });
    keys.push(key);
  }
  return (await collectTrials(keys)).every(({ status }) => status !== "unscored");
}
