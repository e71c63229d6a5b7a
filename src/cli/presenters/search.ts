import { describeOvershoot, type Overshoot, overshootOf, SPEND_OVERSHOOT } from "../../evaluators/outside/spend.ts";
import { describeVerdict } from "../../gate/describe.ts";
import { describePlan } from "../../gate/plan.ts";
import { plural, signedPoints } from "../../gate/words.ts";
import type { Reader } from "../../runtime/client-api.ts";
import { actualDelta, type Candidate, type CandidateScore } from "../../search/candidate.ts";
import type { SearchEvent } from "../../search/events.ts";
import { meanTokens } from "../../search/frontier.ts";
import { readSearch, type Search } from "../../search/read.ts";
import { FULL_EVAL_TRIALS, type SearchSettings, settingsOf } from "../../search/settings.ts";
import { writeView } from "../../search/view.ts";
import type { Event, Run } from "../../store/records.ts";
import { TRIAL_RESULT } from "../../traces/result.ts";
import { oneLine, table } from "../../ui/output.ts";
import { branchTree } from "../branch-text.ts";
import type { Presenter } from "../foreground.ts";

const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
const count = (value: number): string => Math.round(value).toLocaleString("en-US");

function describeScore(score: Pick<CandidateScore, "accuracy" | "passed" | "failed" | "unscored" | "fixture">): string {
  const { accuracy, passed, failed, unscored, fixture } = score;
  return `${percent(accuracy)} (${passed} passed, ${failed} failed, ${unscored} unscored${fixture ? "; fixture" : ""})`;
}

const QUIET_MS = 10_000;
const sinceLastScore = { trials: 0, shownAt: 0 };

/** A line for each trial would bury the story, and none would look like a hang. */
function trialProgress(at: number): string | undefined {
  sinceLastScore.trials += 1;
  if (sinceLastScore.trials === 1) sinceLastScore.shownAt = at;
  if (at - sinceLastScore.shownAt < QUIET_MS) return undefined;
  sinceLastScore.shownAt = at;
  return `    ${plural(sinceLastScore.trials, "trial")} so far`;
}

function progress({ type, data, at }: Event): string | undefined {
  if (type === TRIAL_RESULT) return trialProgress(at);
  if (type === "candidate_scored" || type === "candidate_validated") sinceLastScore.trials = 0;
  const event = { type, data } as SearchEvent;
  switch (event.type) {
    case "search_started":
      return [
        `Scoring the starting harness${event.data.tasks > 0 ? ` on ${plural(event.data.tasks, "task")}` : ""}.`,
        ...(event.data.gate ? [describePlan(event.data.gate)] : []),
      ].join("\n");
    case "proposal_failed":
      return `[${event.data.iteration}] no candidate: ${oneLine(event.data.problem, 300)}`;
    case "candidate_proposed":
      return `[${event.data.iteration}] ${event.data.candidate}: ${oneLine(event.data.hypothesis, 200)}`;
    case "candidate_validated": {
      const { iteration, candidate, problem } = event.data;
      return problem === null ? undefined : `[${iteration}] ${candidate} failed validation: ${oneLine(problem, 300)}`;
    }
    case "candidate_scored":
      return `[${event.data.iteration}] ${event.data.candidate} scored ${describeScore(event.data)}`;
    case "view_failed":
      return `The files in runs/ could not be written: ${oneLine(event.data.reason, 300)}`;
  }
  if (type === "gate_started") return "Testing the winner against the incumbent on the held-out tasks.";
  return type === SPEND_OVERSHOOT ? describeOvershoot(data as Overshoot) : undefined;
}

function candidateRow(candidate: Candidate, { candidates, frontier, promoted }: Search): (string | number)[] {
  const { iteration, name, parent, score, problem } = candidate;
  if (!score) return [iteration, name, parent ?? "", "failed", "", "", "", oneLine(problem ?? "", 60)];
  const delta = actualDelta(candidate, candidates);
  const marks = [
    frontier.pareto.includes(name) && "frontier",
    name === frontier.best && "best",
    name === promoted && "promoted",
  ];
  const change = delta === null ? "" : signedPoints(delta);
  const figures = [percent(score.accuracy), change, score.unscored, count(meanTokens(score))];
  return [iteration, name, parent ?? "", ...figures, marks.filter(Boolean).join(", ")];
}

export function gateLines(search: Search, { holdout, evaluation }: SearchSettings): string[] {
  if (!holdout) return ["Nothing is promoted: these scores only rank. --holdout adds a test that can promote."];
  const lines = search.looks.map(({ verdict }) => describeVerdict(verdict));
  if (search.untested) lines.push(`${search.untested.candidate} was not tested. ${search.untested.reason}`);
  if (lines.length === 0 && search.branch.status === "completed") {
    lines.push("No candidate beat the starting harness on the search tasks, so the held-out ones were not used.");
  }
  lines.push(search.promoted ? `Promoted: ${search.promoted}.` : "Nothing is promoted.");
  if (!search.holdout_isolated) {
    lines.push("holdout_isolated: false. The proposer was not shown the held-out tasks, but could have reached them.");
  } else if (!search.fixture && (evaluation.evaluator.kind !== "builtin" || evaluation.sandbox.mode === "subprocess")) {
    lines.push(
      "The proposer was isolated from the held-out tasks. Its candidates were not: they ran with no such boundary.",
    );
  }
  return lines;
}

export function spendLines(run: Run, { candidates, sessions }: Search): string[] {
  const scores = candidates.flatMap(({ score }) => score ?? []);
  const shared = scores.reduce((sum, { reuse }) => sum + (reuse?.shared_tokens ?? 0), 0);
  const unpriced = scores.some(({ cost_usd }) => cost_usd === null);
  const cost = unpriced ? "cost unknown (no price)" : `$${run.spentCostUsd.toFixed(4)}`;
  const reuse = shared > 0 ? ` Prefix reuse saved ${plural(shared, "token")} in the search.` : "";
  const silent = sessions.filter(({ cost_usd }) => cost_usd === null).length;
  const overshoot = overshootOf(run);
  return [
    `The run has spent ${plural(run.spentTokens, "token")}, ${cost}.${reuse}`,
    ...(silent > 0 ? [`The cost of ${plural(silent, "proposal")} is unknown, and not counted.`] : []),
    ...(overshoot ? [describeOvershoot(overshoot)] : []),
  ];
}

export async function describeSearch(reader: Reader, search: Search): Promise<string> {
  const { runId } = search.branch;
  const settings = await settingsOf(reader.blobsOf(runId), search);
  if (search.candidates.length === 0) return "The starting harness has no score yet.";
  const header = ["iteration", "candidate", "parent", "accuracy", "change", "unscored", "tokens/trial", ""];
  const full = search.full_eval;
  const standIn = settings.mockBench ? "--mock-bench made these scores up" : "the model is a stand-in";
  return [
    `Frontier after ${search.iteration} of ${plural(search.budget, "iteration")}, as observed on the search tasks:`,
    table(
      header,
      search.candidates.map((candidate) => candidateRow(candidate, search)),
    ),
    ...(search.fixture ? [`Fixture: ${standIn}, so they are not measurements.`] : []),
    "",
    ...(full
      ? [
          `${full.candidate} again, ${FULL_EVAL_TRIALS} trials a task: ${describeScore(full.score)}. ` +
            "It was chosen on these tasks, so this is not a held-out result.",
        ]
      : []),
    ...(settings.mockBench ? [] : [...gateLines(search, settings), ...spendLines(await reader.run(runId), search), ""]),
  ]
    .join("\n")
    .trimEnd();
}

export const searchPresenter: Presenter = {
  progress,
  async summary(cli, branch) {
    const client = await cli.client();
    const search = await readSearch(client, branch.branchId);
    if (!search) return { text: "" };
    const run = await client.run(branch.runId);
    // Another worker may have done the work, in another folder. A failure to write was shown as progress.
    const folder = await writeView(client, branch.branchId).catch(() => null);
    const text = [
      await describeSearch(client, search),
      "",
      branchTree(await client.branchSummaries(run.runId)),
      ...(folder ? ["", `Files: ${folder}`] : []),
    ];
    if (branch.status !== "completed") return { text: text.join("\n") };
    const line = run.branchId === branch.branchId ? run.name : branch.branchId;
    const winner = search.promoted ?? search.frontier.best;
    const next = search.promoted
      ? ["export", `${line}/${winner}`, "--format", "harness", "-o", `${winner}-harness`]
      : ["tui", run.name];
    return { text: text.join("\n"), next };
  },
};
