import { causesOf } from "../../benchmark/causes.ts";
import type { CheckResult } from "../../benchmark/check-tasks.ts";
import { trialsOf } from "../../benchmark/read.ts";
import { formatScore, isPassRate, type Score, scoreOf } from "../../benchmark/score.ts";
import type { BenchmarkInput } from "../../benchmark/settings.ts";
import { describeOvershoot, type Overshoot, SPEND_OVERSHOOT } from "../../evaluators/outside/spend.ts";
import type { Event } from "../../store/records.ts";
import { describeReplay, type Trial, type TrialResult, trialResultIn } from "../../traces/result.ts";
import { count } from "../../ui/figures.ts";
import { oneLine, table } from "../../ui/output.ts";
import type { Cli } from "../action.ts";
import type { Presenter } from "./presenter.ts";

const TRIALS_LISTED = 100;
const ROWS_SHOWN = 30;
const WORST_SHOWN = 10;
const CAUSES_SHOWN = 6;
const FIXTURE = "Fixture: the model is scripted, so this is not a measurement.";

function describeTrial(result: Omit<TrialResult, "grading">): string {
  const { task, trial, agent, status, reward, crashed, error, feedback, tokens, fixture } = result;
  const score =
    reward === null || crashed || reward === Number(status === "passed") ? "" : ` with ${formatScore(reward)}`;
  const who = agent === "oracle" || agent === "noop" ? ` (${agent})` : tokens > 0 ? `, ${count(tokens)} tokens` : "";
  const why = error ?? (status === "passed" ? undefined : feedback);
  const replayed = result.replay ? ` [${describeReplay(result.replay)}]` : "";
  return `${task}#${trial} ${status}${score}${who}${fixture ? " (fixture)" : ""}${why ? `: ${oneLine(why, 160)}` : ""}${replayed}`;
}

let failuresListed = 0;

/** Of many trials only the first failures get a line, which is enough to stop a run that is set up wrongly. */
function progress({ type, data }: Event, trials: number): string | undefined {
  if (type === SPEND_OVERSHOOT) return describeOvershoot(data as Overshoot);
  const result = data as TrialResult;
  const isListed = trials <= TRIALS_LISTED || (result.status !== "passed" && ++failuresListed <= WORST_SHOWN);
  return isListed ? describeTrial(result) : undefined;
}

/** With many tasks, the lowest-scoring ones. */
function taskTable(score: Score): string[] {
  const { tasks } = score;
  const many = tasks.length > ROWS_SHOWN;
  const worst = tasks.filter((task) => task.failed + task.unscored > 0).sort((a, b) => (a.score ?? 0) - (b.score ?? 0));
  const shown = many ? worst.slice(0, WORST_SHOWN) : tasks;
  if (shown.length === 0) return [];
  const numeric = !isPassRate(score);
  const rows = shown.map((task) => [
    task.id,
    ...(numeric ? [task.score === null ? "" : formatScore(task.score)] : []),
    ...[task.passed, task.failed, task.unscored],
  ]);
  const more = many ? [`and ${count(tasks.length - rows.length)} more: --json lists them all`] : [];
  return [table(["task", ...(numeric ? ["score"] : []), "passed", "failed", "unscored"], rows), ...more, ""];
}

function headline(score: Score, complete: boolean): string {
  const counts = `${count(score.passed)} passed, ${count(score.failed)} failed, ${count(score.unscored)} unscored`;
  if (!complete || score.score === null) return `No score yet: ${counts} so far.`;
  if (isPassRate(score)) return `Accuracy ${((score.accuracy ?? 0) * 100).toFixed(1)}%: ${counts}.`;
  return `Score ${formatScore(score.score)}, the mean by task: ${counts}.`;
}

function causeLines(cli: Cli, trials: readonly Trial[], run: string): string[] {
  const causes = causesOf(trials);
  const lines = causes
    .slice(0, CAUSES_SHOWN)
    .flatMap(({ cause, count: trialCount, example }) => [
      `  ${count(trialCount).padStart(5)}  ${oneLine(cause, 140)}`,
      `         ${cli.output.command("trace", run, `${example.task}#${example.trial}`)}`,
    ]);
  const others = causes.slice(CAUSES_SHOWN).reduce((sum, cause) => sum + cause.count, 0);
  if (others > 0) lines.push(`  ${count(others).padStart(5)}  other causes`);
  return lines.length > 0 ? ["", "Why trials did not pass:", ...lines] : [];
}

function describeScore(score: Score, complete: boolean, hasParent: boolean): string[] {
  const { tokens, cost_usd, model, sandbox, reuse } = score;
  const cost = cost_usd === null ? "cost unknown (the model has no price)" : `$${cost_usd.toFixed(4)}`;
  const metrics = Object.entries(score.metrics).map(([name, value]) => `${oneLine(name, 40)} ${formatScore(value)}`);
  const lines = [
    ...taskTable(score),
    headline(score, complete),
    ...(metrics.length > 0 ? [`Metrics: ${metrics.join(", ")}.`] : []),
    ...(model ? [`Model ${model}: ${count(tokens)} tokens, ${cost}.`] : []),
  ];
  if (reuse.shared_steps > 0) {
    lines.push(
      `Shared with the parent: ${count(reuse.shared_steps)} steps, ${count(reuse.shared_tokens)} tokens. ` +
        `Spent: ${count(reuse.spent_steps)} steps, ${count(reuse.spent_tokens)} tokens.`,
    );
  } else if (hasParent && reuse.spent_steps > 0) {
    lines.push("Shared with the parent: nothing, so no tokens were saved.");
  }
  if (sandbox) lines.push(`Sandbox ${sandbox}${sandbox.includes("subprocess") ? " (no security boundary)" : ""}.`);
  return [...lines, ...(score.fixture ? [FIXTURE] : [])];
}

export const benchmarkPresenter: Presenter = {
  events: [SPEND_OVERSHOOT],
  progress,
  async summary(cli, branch) {
    const client = await cli.client();
    const { name } = await client.run(branch.runId);
    const trials = await trialsOf(client, branch.branchId);
    const complete = branch.status === "completed";
    if (trials.length === 0) return { text: "No score yet." };
    const reference = (await client.status(name)).branchId === branch.branchId ? name : branch.branchId;
    const { parent } = (await client.input(branch.branchId)) as BenchmarkInput;
    const text = [
      ...describeScore(scoreOf(branch.runId, trials), complete, parent !== undefined),
      ...causeLines(cli, trials, reference),
    ].join("\n");
    if (!complete) return { text };
    const worthDetecting = trials.some(
      ({ status, harness, turns }) => status === "failed" && harness !== null && (turns ?? 0) > 1,
    );
    return { text, next: [worthDetecting ? "detect" : "report", name] };
  },
};

export const trialPresenter: Presenter = {
  events: [SPEND_OVERSHOOT],
  progress,
  async summary(_cli, branch) {
    const result = trialResultIn(branch.result);
    if (!result) return { text: "The trial has no result." };
    return { text: `${branch.name}: ${describeTrial(result)}`, next: ["checkpoints", branch.branchId] };
  },
};

export const checkPresenter: Presenter = {
  events: [SPEND_OVERSHOOT],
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
