// The workflow `trials` gives an evaluator's runner one step for each trial, so a crash repeats only the one in flight.
import { withoutSecrets } from "../base/secrets.ts";
import { blankResult, type Runner, type TrialInput } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { likelySpend, overshootOf, SPEND_OVERSHOOT } from "../evaluators/outside/spend.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { builtinName, defineWorkflow } from "../runtime/workflow.ts";
import { type Paged, unpaged } from "../store/paged.ts";
import type { Task } from "../tasks/task.ts";
import { isCredentialsError } from "../traces/harbor-verdict.ts";
import { clipped, TRIAL_RESULT, type TrialResult } from "../traces/result.ts";

/** One trial of each task. Their results are the branch's `TRIAL_RESULT` events, in this order. */
export interface BatchInput extends Omit<TrialInput, "task"> {
  tasks: Paged<Task>;
}

export const TRIALS = builtinName<TrialInput | BatchInput, TrialResult | null>("trials");

async function runTrial(runner: Runner, input: TrialInput, metered: boolean): Promise<TrialResult> {
  const branch = hostBranch();
  const reservation = metered ? undefined : await branch.reserve(await likelySpend(branch), input);
  const trace = withoutSecrets(await runner.run(input.task));
  // The evaluator says how the trial went; which trial it was is ours to say.
  const blank = blankResult(input, evaluatorOf(input).conditions(input));
  const { task, task_hash, trial, agent, model, fixture } = blank;
  const result = { ...blank, ...trace.result, task, task_hash, trial, agent, model, fixture };
  if (result.output !== undefined) result.output = clipped(result.output);
  await reservation?.settle({ costUsd: result.cost_usd ?? 0, tokens: result.tokens });
  if (result.status === "unscored" && isCredentialsError(result.stop)) {
    await branch.pause("credentials", `The model provider refused the agent. ${result.error}`);
  }
  for (const { type, data } of trace.events) branch.emit(type, data);
  for (const message of trace.warnings) branch.emit("trace_warning", { message });
  branch.emit(TRIAL_RESULT, result);
  const overshoot = reservation && overshootOf(await branch.reader.run(branch.runId));
  if (overshoot) branch.emit(SPEND_OVERSHOOT, overshoot);
  return result;
}

/** A cap that nothing counts against would never be reached. */
async function waitIfUncounted({ cost_usd, tokens, error }: TrialResult): Promise<void> {
  const branch = hostBranch();
  const { maxCostUsd, maxTokens } = await branch.reader.run(branch.runId);
  const unseen = (maxCostUsd !== null && cost_usd === null) || (maxTokens !== null && tokens === 0 && cost_usd !== 0);
  if (!unseen || error !== null) return;
  const message = "The evaluator did not say what this trial spent, so the run's cap cannot be kept.";
  await branch.pause("spend_cap", `${message} Make it report tokens and cost, or start a run without a cap.`, "unseen");
}

export const trials = defineWorkflow(async (input: TrialInput | BatchInput, context): Promise<TrialResult | null> => {
  const { open, metered } = evaluatorOf(input).runner ?? {};
  if (!open) throw new Error(`The ${input.evaluator.kind} evaluator has no runner.`);
  const single = "task" in input;
  const list = single ? [input.task] : input.tasks;
  // Opened by the first step that runs in this claim: those before it are replayed.
  let opened: { runner: Runner; tasks: Task[] } | undefined;

  async function evaluate(at: number): Promise<TrialResult | null> {
    if (!opened) {
      const branch = hostBranch();
      const tasks = await unpaged(branch.blobs, list);
      const runner = await (open as NonNullable<typeof open>)(input);
      branch.onClaimEnd(() => runner.close?.());
      opened = { runner, tasks };
    }
    const result = await runTrial(opened.runner, { ...input, task: opened.tasks[at] as Task }, metered === true);
    return single || !metered ? result : null;
  }

  let result: TrialResult | null = null;
  for (let at = 0; at < list.length; at++) {
    const own = await context.step("evaluate", () => evaluate(at));
    if (own && !metered) await context.step("check spend", () => waitIfUncounted(own));
    result = own;
  }
  return single ? result : null;
});
