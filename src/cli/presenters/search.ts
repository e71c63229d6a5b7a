import { formatScore } from "../../benchmark/score.ts";
import { describeOvershoot, type Overshoot, SPEND_OVERSHOOT } from "../../evaluators/outside/spend.ts";
import { describeVerdict } from "../../gate/describe.ts";
import { describePlan } from "../../gate/plan.ts";
import { plural } from "../../gate/words.ts";
import type { Reader } from "../../runtime/client-api.ts";
import { actualDelta, type Candidate, type CandidateScore, deltaText, scoreText } from "../../search/candidate.ts";
import type { SearchEvent } from "../../search/events.ts";
import { meanTokens } from "../../search/frontier.ts";
import { NOT_TAKEN } from "../../search/proposers/ask.ts";
import { readSearch, type Search, settingsOf } from "../../search/read.ts";
import { describeFinding, describeScreening } from "../../search/refine/account.ts";
import { hasImproved } from "../../search/route.ts";
import { FULL_EVAL_TRIALS, isRefinement } from "../../search/state.ts";
import { dollars, gateLines, spendLines } from "../../search/summary.ts";
import { writeView } from "../../search/view.ts";
import type { Branch } from "../../store/records.ts";
import { count } from "../../ui/figures.ts";
import { oneLine, table } from "../../ui/output.ts";
import { branchTree } from "../branch-text.ts";
import type { Presenter } from "./presenter.ts";

function describeScore(
  of: Pick<CandidateScore, "score" | "accuracy" | "passed" | "failed" | "unscored" | "fixture">,
): string {
  const { score, accuracy, passed, failed, unscored, fixture } = of;
  const figure = Math.abs(score - accuracy) < 1e-9 ? `${(score * 100).toFixed(1)}%` : formatScore(score);
  return `${figure} (${passed} passed, ${failed} failed, ${unscored} unscored${fixture ? "; fixture" : ""})`;
}

type Events = { [Event in SearchEvent as Event["type"]]: Event["data"] } & {
  gate_started: unknown;
  [SPEND_OVERSHOOT]: Overshoot;
};

const LINES: { [Type in keyof Events]?: (data: Events[Type]) => string | undefined } = {
  search_started: ({ tasks, gate }) =>
    `Scoring the starting harness${tasks > 0 ? ` on ${plural(tasks, "task")}` : ""}.${gate ? `\n${describePlan(gate)}` : ""}`,
  proposal_failed: ({ iteration, problem }) => `[${iteration}] no candidate: ${oneLine(problem, 300)}`,
  candidate_proposed: ({ iteration, candidate, hypothesis }) =>
    `[${iteration}] ${candidate}: ${oneLine(hypothesis, 200)}`,
  candidate_validated: ({ iteration, candidate, problem }) =>
    problem === null ? undefined : `[${iteration}] ${candidate} failed validation: ${oneLine(problem, 300)}`,
  candidate_scored(scored) {
    const { iteration, candidate, partial, stopped, tasks } = scored;
    const extent = partial ? ` on only ${plural(tasks, "task")}${stopped ? ", and was stopped" : ""}` : "";
    return `[${iteration}] ${candidate} scored ${describeScore(scored)}${extent}`;
  },
  cost_projected: ({ trials, tokens, cost_usd }) =>
    tokens > 0 || cost_usd
      ? `At the cost of the first trials, ${count(trials)} would take ${plural(tokens, "token")}, ${dollars(cost_usd)}, beside the proposer.`
      : undefined,
  proposer_billed: ({ paid_by }) => `The proposer is billed to ${paid_by}.`,
  pattern_found: (finding) => oneLine(`Found ${describeFinding(finding)}`, 160),
  candidate_screened: (screening) =>
    `${screening.candidate} is ${screening.kept ? "kept" : "dropped"}: ${describeScreening(screening)}.`,
  view_failed: ({ reason }) => `The files in runs/ could not be written: ${oneLine(reason, 300)}`,
  gate_started: () => "Testing the winner against the incumbent on the held-out tasks.",
  [SPEND_OVERSHOOT]: describeOvershoot,
};

function candidateRow(candidate: Candidate, { candidates, frontier, promoted }: Search): (string | number)[] {
  const { iteration, name, parent, score, problem } = candidate;
  if (!score) return [iteration, name, parent ?? "", "failed", "", "", "", oneLine(problem ?? "", 80)];
  const delta = actualDelta(candidate, candidates);
  const marks = [
    score.partial && `${score.stopped ? "stopped" : "partial"}: ${plural(score.tasks.length, "task")}`,
    frontier.pareto.includes(name) && "frontier",
    name === frontier.best && "best",
    name === promoted && "promoted",
  ];
  const change = delta === null ? "" : deltaText(delta, score).replace(" points", "");
  const figures = [
    score.partial ? `(${scoreText(score)})` : scoreText(score),
    change,
    score.unscored,
    count(meanTokens(score)),
  ];
  return [iteration, name, parent ?? "", ...figures, marks.filter(Boolean).join(", ")];
}

export async function describeSearch(reader: Reader, search: Search): Promise<string> {
  const settings = await settingsOf(reader.blobsOf(search.branch.runId), search);
  const { candidates, full_eval: full, max_trials } = search;
  if (candidates.length === 0) return "The starting harness has no score yet.";
  const header = ["iteration", "candidate", "parent", "score", "change", "unscored", "tokens/trial", ""];
  const extent =
    max_trials === null
      ? `${search.iteration} of ${plural(search.budget, "iteration")}`
      : `${plural(search.iteration, "iteration")} and ${count(search.trials_used)} of ${plural(max_trials, "trial")}`;
  const best = candidates.find(({ name }) => name === search.frontier.best);
  const metrics = Object.entries(best?.score?.metrics ?? {}).map(
    ([name, value]) => `${oneLine(name, 40)} ${formatScore(value)}`,
  );
  const lines = [
    `Frontier after ${extent}, as observed on the search tasks:`,
    table(
      header,
      candidates.map((candidate) => candidateRow(candidate, search)),
    ),
    metrics.length > 0 && `Metrics of ${best?.name}: ${metrics.join(", ")}.`,
    candidates.some(({ score }) => score?.partial) &&
      "A score in brackets is of only some tasks, and its change is against the parent on those.",
    search.fixture &&
      `Fixture: ${settings.fixture ? "these scores are made up" : "the model is scripted"}, so they are not measurements.`,
    "",
    full &&
      `${full.candidate} again, ${FULL_EVAL_TRIALS} trials a task: ${describeScore(full.score)}. ` +
        "It was chosen on these tasks, so this is not a held-out result.",
    ...(settings.fixture ? [] : [...gateLines(search, settings), ...(await spendLines(reader, search))]),
  ];
  return lines
    .filter((line) => typeof line === "string")
    .join("\n")
    .trimEnd();
}

/** The requests of `--proposer ask`, whose prompts are too long to show. */
function askedLines(blockers: readonly Branch[]): string[] {
  return blockers.flatMap(({ waiting }) =>
    (waiting?.reason === "answer" ? waiting.requests : []).flatMap(({ value }) => {
      const { folder, prompt } = value as { folder: string; prompt: string };
      const refusal = prompt.split(NOT_TAKEN)[1];
      return [
        "",
        ...(refusal ? [oneLine(refusal.trim(), 400)] : []),
        `Write proposals in ${folder}, as its prompt.md says. Then answer true.`,
      ];
    }),
  );
}

function nextWords(search: Search, line: string, run: string): string[] {
  const { promoted, frontier, candidates } = search;
  const unproven =
    !search.closing.gate && !search.fixture && candidates.find(({ name }) => name === frontier.best)?.parent;
  const winner = promoted ?? (unproven ? frontier.best : null);
  if (winner) return ["export", `${line}/${winner}`, "--format", "harness", "-o", `${winner}-harness`];
  const triesAgain = search.diagnosis?.open && !hasImproved(search);
  return triesAgain ? ["resume", line, "--budget", String(search.iteration + 1)] : ["tui", run];
}

export const searchPresenter: Presenter = {
  events: Object.keys(LINES),
  progress: ({ type, data }) => LINES[type as keyof Events]?.(data as never),
  async summary(cli, branch) {
    const client = await cli.client();
    const search = await readSearch(client, branch.branchId);
    if (!search) return { text: "" };
    const run = await client.run(branch.runId);
    const completed = branch.status === "completed";
    // Another worker may have done the work, in another folder. A failure to write was shown as progress.
    const folder = await writeView(client, branch.branchId).catch(() => null);
    const branches = await client.branchSummaries(run.runId);
    const parts = isRefinement(search)
      ? [
          completed && search.account,
          ...search.looks.map(({ verdict }) => describeVerdict(verdict)),
          (await spendLines(client, search)).join("\n"),
        ]
      : [await describeSearch(client, search), branches.some(({ kind }) => kind === "fork") && branchTree(branches)];
    const told = [...parts, folder && `Files: ${folder}`].filter(Boolean).join("\n\n");
    if (!completed) return { text: [told, ...askedLines(await client.blockers(branch.branchId))].join("\n") };
    return {
      text: told,
      next: nextWords(search, run.branchId === branch.branchId ? run.name : branch.branchId, run.name),
    };
  },
};
