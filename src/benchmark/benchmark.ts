import { hostBranch } from "../runtime/branch-context.ts";
import { defineWorkflow, type WorkflowContext } from "../runtime/workflow.ts";
import { trialsOf } from "./read.ts";
import { type BenchmarkResult, scoreOf, type Trial } from "./result.ts";
import type { BenchmarkInput, TrialInput } from "./settings.ts";
import { collectTrials, spawnTrial } from "./spawn.ts";

/** An unscored trial is tried this often before it counts as unscored, and again after each `resume`. */
const ATTEMPTS = 2;
/** Bounds the size of one commit, and how many trials' histories are in memory. */
const TRIALS_A_STEP = 100;

interface Slot {
  input: TrialInput;
  /** The branch of the parent's trial with the same task and number. */
  parent?: string;
  last?: Trial;
}

const nameOf = (task: string, trial: number): string => `${task}#${trial}`;

async function parentTrials(parent: string): Promise<[string, string][]> {
  const scored = (await trialsOf(hostBranch().reader, parent)).filter(({ status }) => status !== "unscored");
  return scored.map(({ task, trial, branch_id }) => [nameOf(task, trial), branch_id]);
}

async function attempt(context: WorkflowContext, slots: readonly Slot[], round: number): Promise<void> {
  const keyOf = ({ input }: Slot): string => `${round}:${nameOf(input.task.id, input.trial)}`;
  const batches = Array.from({ length: Math.ceil(slots.length / TRIALS_A_STEP) }, (_, at) =>
    slots.slice(at * TRIALS_A_STEP, (at + 1) * TRIALS_A_STEP),
  );
  for (const batch of batches) {
    await context.step("start", async () => {
      for (const slot of batch) {
        const name = nameOf(slot.input.task.id, slot.input.trial) + (round > 1 ? ` retry ${round - 1}` : "");
        await spawnTrial(keyOf(slot), slot.input, { name, parent: slot.parent, retries: slot.last?.branch_id });
      }
    });
  }
  for (const batch of batches) {
    const trials = await context.step("collect", () => collectTrials(batch.map(keyOf)));
    for (const [at, slot] of batch.entries()) slot.last = trials[at];
  }
}

/** Scores one harness: a child branch for each trial. */
export const benchmark = defineWorkflow(async (input: BenchmarkInput, context): Promise<BenchmarkResult> => {
  const { settings, tasks, harness, agent = "harness", parent, fromSetAside } = input;
  const { evaluator, model, sandbox } = settings;
  const reuses = parent !== undefined && settings.prefixReuse && evaluator.kind === "builtin";
  const parents = new Map(reuses ? await context.step("parent", () => parentTrials(parent)) : []);
  // Every task's first trial comes before any second one, so that a benchmark stopped at its cap covers the most tasks.
  const slots = Array.from({ length: settings.trials }, (_, at) => at + 1).flatMap((trial) =>
    tasks.map(
      (task): Slot => ({
        input: { evaluator, model, sandbox, task, trial, harness, agent, fromSetAside },
        parent: parents.get(nameOf(task.id, trial)),
      }),
    ),
  );

  let open = slots;
  for (let round = 1; open.length > 0; round++) {
    const wanted = round % ATTEMPTS === 1 ? open : open.filter((slot) => slot.last?.stop !== "cancelled");
    await attempt(context, wanted, round);
    open = open.filter((slot) => slot.last?.status === "unscored");
    if (round % ATTEMPTS !== 0) continue;
    if (open.length / slots.length <= settings.maxUnscored) break;
    const why = `${open.length} of ${slots.length} trials are unscored, such as ${open[0]?.last?.task}: ${open[0]?.last?.error}`;
    await context.step("wait", () => hostBranch().pause("outage", why, `unscored ${round}`));
  }

  const trials = slots.map((slot) => slot.last as Trial);
  const score = scoreOf(await context.step("run", () => hostBranch().runId), trials);
  return { ...score, accuracy: score.passed / (score.passed + score.failed), trials };
});
