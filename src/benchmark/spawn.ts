import type { AgentInput, Effect, Prefix } from "../agent/state.ts";
import { sharedPrefix } from "../evaluators/builtin/reuse.ts";
import { spendOf } from "../evaluators/builtin/spend.ts";
import { type ChildOutcome, hostBranch } from "../runtime/branch-context.ts";
import { readHarborTask } from "../tasks/harbor.ts";
import { readTask, sandboxFor, solvedTree } from "../tasks/task.ts";
import { asTrial, trialResultIn } from "./read.ts";
import { type Trial, type TrialResult, unscoredResult } from "./result.ts";
import type { TrialInput } from "./settings.ts";

interface SpawnOptions {
  name?: string;
  /** A history to carry on from. Its workspace must be in this run's blobs. */
  from?: Prefix;
  /** A finished trial, of any run, whose start is shared for as long as this harness makes the same requests. */
  parent?: string;
  /** An earlier attempt at this trial. What it committed is not done, or paid for, again. */
  retries?: string;
}

async function committedBy(branchId: string): Promise<Prefix | undefined> {
  const { reader } = hostBranch();
  const { headCheckpointId } = await reader.status(branchId);
  if (headCheckpointId === null) return undefined;
  const { state, workspace } = await reader.show(headCheckpointId);
  const effects = state.effects as Effect[] | undefined;
  return effects?.length ? { effects, workspace } : undefined;
}

async function spawnHarborTrial(key: string, input: TrialInput, name: string | undefined): Promise<string> {
  const branch = hostBranch();
  const { instruction, sandbox, agent } = await readHarborTask(branch.blobs, input.task);
  const assignment = { instruction, testCommand: null, timeLimitMs: agent.timeoutMs };
  return branch.spawn(key, "harbor-trial", { ...input, sandbox, assignment }, { name, sandbox, restartsWhole: true });
}

/** Makes a trial a child of the running branch, once for each key. */
export async function spawnTrial(key: string, input: TrialInput, options: SpawnOptions = {}): Promise<string> {
  const branch = hostBranch();
  const { name, parent, retries } = options;
  if (input.evaluator.kind !== "builtin") return branch.spawn(key, "external-trial", input, { name });
  if (input.task.harbor) return spawnHarborTrial(key, input, name);

  const task = await readTask(branch.blobs, input.task);
  const sandbox = sandboxFor(task, input.sandbox);
  const assignment = {
    instruction: task.instruction,
    testCommand: task.testCommand,
    testTimeoutMs: task.testTimeoutMs,
    timeLimitMs: task.agentTimeoutMs ?? undefined,
  };
  const own = { ...input, sandbox, assignment } as TrialInput & AgentInput;
  let from = retries ? await committedBy(retries) : undefined;
  from ??= options.from ?? (parent ? await sharedPrefix(parent, own) : undefined);
  const workspace =
    from?.workspace ?? (input.agent === "oracle" ? await solvedTree(branch.blobs, task) : task.workspace);
  return branch.spawn(key, "trial", { ...own, effects: from?.effects ?? [] }, { name, workspace, sandbox });
}

async function resultOf(outcome: ChildOutcome): Promise<TrialResult> {
  if (outcome.status === "completed") return trialResultIn(outcome.result) as TrialResult;
  const input = (await hostBranch().reader.input(outcome.branchId)) as TrialInput;
  const effects = (await committedBy(outcome.branchId))?.effects ?? [];
  const stop = outcome.status === "cancelled" ? "cancelled" : null;
  const result = { ...unscoredResult(input, outcome.error), ...spendOf(effects), stop };
  // No checkpoint can hold such a workspace, so the trial could not record this failure of its agent itself.
  return outcome.code === "workspace_too_large"
    ? { ...result, status: "failed", reward: 0, stop: "harness_error" }
    : result;
}

/** Waits for the trials of these keys. One whose branch did not complete is as a rule unscored. */
export async function collectTrials(keys: readonly string[]): Promise<Trial[]> {
  const trials: Trial[] = [];
  for (const outcome of await hostBranch().settle(keys))
    trials.push(asTrial(await resultOf(outcome), outcome.branchId));
  return trials;
}
