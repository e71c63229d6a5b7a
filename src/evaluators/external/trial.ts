import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { TRIAL_RESULT, type TrialResult, unscoredResult } from "../../benchmark/result.ts";
import type { TrialInput } from "../../benchmark/settings.ts";
import { type HostContext, hostBranch } from "../../runtime/branch-context.ts";
import { defineWorkflow } from "../../runtime/workflow.ts";
import { isCredentialsError } from "../../traces/harbor-verdict.ts";
import type { Trace } from "../../traces/trace-file.ts";
import { restoreTree } from "../../workspace/restore.ts";
import { runCommandTrial } from "./command.ts";
import { runHarborTrial } from "./harbor.ts";
import { inScratch, withoutSecrets } from "./outside.ts";
import { type ExternalEvaluator, NO_MODEL } from "./settings.ts";
import { costOf, likelySpend, overshootOf, SPEND_OVERSHOOT } from "./spend.ts";

type ExternalTrialInput = TrialInput & { evaluator: ExternalEvaluator };

function attempt({ blobs, signal }: HostContext, input: ExternalTrialInput): Promise<Trace> {
  return inScratch(async (folder) => {
    const [candidate, tasks, output] = [join(folder, "candidate"), join(folder, "task"), join(folder, "output")];
    if (input.harness) await restoreTree(blobs, input.harness, candidate);
    await restoreTree(blobs, input.task.tree, tasks);
    mkdirSync(output);
    const task = join(tasks, readdirSync(tasks)[0] as string);
    const laidOut = { input, candidate: input.harness && candidate, task, output, signal };
    const { evaluator } = input;
    return evaluator.kind === "harbor" ? runHarborTrial(evaluator, laidOut) : runCommandTrial(evaluator, laidOut);
  });
}

async function resultOf(input: ExternalTrialInput, trace: Trace): Promise<TrialResult> {
  // The evaluator says how the trial went; which trial it was is ours to say.
  const { task, task_hash, agent, model, fixture, ...blank } = unscoredResult(input, null);
  const cost_usd = input.harness ? await costOf(input.model, trace) : 0;
  const identity = { task, task_hash, agent, fixture, model: model === NO_MODEL ? null : model };
  return { ...blank, ...trace.result, ...identity, cost_usd };
}

async function runTrial(input: ExternalTrialInput): Promise<TrialResult> {
  const branch = hostBranch();
  const reservation = await branch.reserve(await likelySpend(branch), { fromSetAside: input.fromSetAside });
  const trace = withoutSecrets(await attempt(branch, input));
  const result = await resultOf(input, trace);
  await reservation.settle({ costUsd: result.cost_usd ?? 0, tokens: result.tokens });
  if (result.status === "unscored" && isCredentialsError(result.stop)) {
    await branch.pause("credentials", `The model provider refused the agent. ${result.error}`);
  }
  for (const { type, data } of trace.events) branch.emit(type, data);
  for (const message of trace.warnings) branch.emit("trace_warning", { message });
  branch.emit(TRIAL_RESULT, result);
  const overshoot = overshootOf(await branch.reader.run(branch.runId));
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

/** One trial is one batch: it is committed as it ends, and the cap is looked at before the next. */
export default defineWorkflow(async (input: ExternalTrialInput, context): Promise<TrialResult> => {
  const result = await context.step("evaluate", () => runTrial(input));
  await context.step("check spend", () => waitIfUncounted(result));
  return result;
});
