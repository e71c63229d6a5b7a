// Starts trials as children of the running branch, and collects them.
import { blankResult, type TrialInput, type TrialOrigin } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { type ChildOutcome, hostBranch } from "../runtime/branch-context.ts";
import { unpaged } from "../store/paged.ts";
import { crashed, TRIAL_RESULT, type Trial, type TrialResult, trialResultIn, unscored } from "../traces/result.ts";
import { asTrial } from "./read.ts";
import { type BatchInput, TRIALS } from "./trials.ts";

/** Once for each key. */
export async function spawnTrial(
  key: string,
  input: TrialInput,
  { name, ...origin }: TrialOrigin & { name?: string } = {},
): Promise<string> {
  const branch = hostBranch();
  const { durable } = evaluatorOf(input);
  if (!durable?.takes(input.task)) return branch.spawn(key, TRIALS, input, { name });
  const { workflow, input: own, ...options } = await durable.branchFor(input, origin);
  return branch.spawn(key, workflow, own, { name, ...options });
}

async function unfinished(input: TrialInput, outcome: Exclude<ChildOutcome, { status: "completed" }>): Promise<Trial> {
  const evaluator = evaluatorOf(input);
  const result: TrialResult = {
    ...blankResult(input, evaluator.conditions(input)),
    ...(evaluator.durable?.takes(input.task) && (await evaluator.durable.spentBy(outcome.branchId))),
    stop: outcome.status === "cancelled" ? "cancelled" : null,
    // No checkpoint can hold such a workspace, so the trial could not record this failure of its agent itself.
    ...(outcome.code === "workspace_too_large" ? crashed : unscored)(outcome.error),
  };
  return asTrial(result, outcome.branchId);
}

async function trialsIn(outcome: ChildOutcome): Promise<Trial[]> {
  const { reader, blobs } = hostBranch();
  const { branchId } = outcome;
  const own = outcome.status === "completed" ? trialResultIn(outcome.result) : undefined;
  if (own) return [asTrial(own, branchId)];

  const results = await reader.history(branchId, [TRIAL_RESULT]);
  const trials = results.map(({ data }, position): Trial => ({ ...asTrial(data as TrialResult, branchId), position }));
  if (outcome.status === "completed") return trials;
  const input = (await reader.input(branchId)) as TrialInput | BatchInput;
  if ("task" in input) return [await unfinished(input, outcome)];
  for (const task of await unpaged(blobs, input.tasks, trials.length)) {
    trials.push({ ...(await unfinished({ ...input, task }, outcome)), position: trials.length });
  }
  return trials;
}

/** Waits for the children of these keys. A trial that its branch did not finish is as a rule unscored. */
export async function collectTrials(keys: readonly string[]): Promise<Trial[]> {
  const trials: Trial[][] = [];
  for (const outcome of await hostBranch().settle(keys)) trials.push(await trialsIn(outcome));
  return trials.flat();
}
