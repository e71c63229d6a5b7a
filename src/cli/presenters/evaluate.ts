import type { CheckResult } from "../../benchmark/check-tasks.ts";
import { trialsOf } from "../../benchmark/read.ts";
import { type Score, scoreOf } from "../../benchmark/score.ts";
import { describeOvershoot, type Overshoot, SPEND_OVERSHOOT } from "../../evaluators/outside/spend.ts";
import type { Event } from "../../store/records.ts";
import { TRIAL_RESULT, type Trial, type TrialResult, trialResultIn } from "../../traces/result.ts";
import { oneLine, table } from "../../ui/output.ts";
import type { Presenter } from "../foreground.ts";

const ROWS_SHOWN = 30;
const FIXTURE = "Fixture: the model is a stand-in, so this is not a measurement.";

const count = (value: number): string => value.toLocaleString("en-US");

function describeTrial({ task, trial, agent, status, error, tokens, fixture }: Omit<TrialResult, "grading">): string {
  const who = agent === "oracle" || agent === "noop" ? ` (${agent})` : `, ${count(tokens)} tokens`;
  return `${task}#${trial} ${status}${who}${fixture ? " (fixture)" : ""}${error ? `: ${oneLine(error, 160)}` : ""}`;
}

function progress({ type, data }: Event): string | undefined {
  if (type === SPEND_OVERSHOOT) return describeOvershoot(data as Overshoot);
  return type === TRIAL_RESULT ? describeTrial(data as TrialResult) : undefined;
}

function taskTable({ tasks }: Score): string[] {
  const shown = tasks.length > ROWS_SHOWN ? tasks.filter((task) => task.failed + task.unscored > 0) : tasks;
  const rows = shown.slice(0, ROWS_SHOWN).map(({ id, passed, failed, unscored }) => [id, passed, failed, unscored]);
  if (rows.length === 0) return [];
  const more = tasks.length > rows.length ? [`and ${tasks.length - rows.length} more: --json lists them all`] : [];
  return [table(["task", "passed", "failed", "unscored"], rows), ...more, ""];
}

function describeScore(score: Score, trials: readonly Trial[], complete: boolean): string {
  const { passed, failed, unscored, accuracy, tokens, cost_usd, model, sandbox, reuse } = score;
  const counts = `${passed} passed, ${failed} failed, ${unscored} unscored`;
  const cost = cost_usd === null ? "cost unknown (the model has no price)" : `$${cost_usd.toFixed(4)}`;
  const lines = [
    ...taskTable(score),
    complete && accuracy !== null
      ? `Accuracy ${(accuracy * 100).toFixed(1)}%: ${counts}.`
      : `No score yet: ${counts} so far.`,
    ...(model ? [`Model ${model}: ${count(tokens)} tokens, ${cost}.`] : []),
  ];
  if (reuse.shared_steps > 0) {
    lines.push(
      `Shared with the parent: ${count(reuse.shared_steps)} steps, ${count(reuse.shared_tokens)} tokens. ` +
        `Spent: ${count(reuse.spent_steps)} steps, ${count(reuse.spent_tokens)} tokens.`,
    );
  }
  if (sandbox) lines.push(`Sandbox ${sandbox}${sandbox.includes("subprocess") ? " (no security boundary)" : ""}.`);
  const unexplained = trials.filter(({ status }) => status === "unscored");
  return [...lines, ...unexplained.slice(0, 5).map(describeTrial), ...(score.fixture ? [FIXTURE] : [])].join("\n");
}

export const benchmarkPresenter: Presenter = {
  progress,
  async summary(cli, branch) {
    const client = await cli.client();
    const { name } = await client.run(branch.runId);
    const trials = await trialsOf(client, branch.branchId);
    const complete = branch.status === "completed";
    const text = trials.length === 0 ? "No score yet." : describeScore(scoreOf(branch.runId, trials), trials, complete);
    if (!complete) return { text };
    const worthDetecting = trials.some(({ status, harness }) => status === "failed" && harness !== null);
    return { text, next: [worthDetecting ? "detect" : "branches", name] };
  },
};

export const trialPresenter: Presenter = {
  progress,
  async summary(_cli, branch) {
    const result = trialResultIn(branch.result);
    if (!result) return { text: "The trial has no result." };
    return { text: `${branch.name}: ${describeTrial(result)}`, next: ["checkpoints", branch.branchId] };
  },
};

export const checkPresenter: Presenter = {
  progress,
  async summary(cli, branch) {
    const result = branch.result as CheckResult | null;
    if (!result) return { text: "The tasks are not checked yet." };
    const problems = result.tasks.flatMap(({ id, status, problem, output }) => {
      const printed = output?.trim() ? output.trim().split("\n").slice(-12) : [];
      return problem ? [`${id} is ${status}: ${problem}`, ...printed.map((line) => `    ${line}`)] : [];
    });
    const sound = result.tasks.filter(({ status }) => status === "ok").length;
    const text = [
      ...problems,
      `${sound} of ${result.tasks.length} tasks pass with their solution and fail without it.`,
    ];
    const { path } = (await (await cli.client()).input(branch.branchId)) as { path: string };
    const next = result.ok ? ["benchmark", "--tasks", path] : ["tasks", "check", path];
    return { text: text.join("\n"), next };
  },
};
