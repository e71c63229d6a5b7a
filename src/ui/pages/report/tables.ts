import { formatScore, type TaskScore } from "../../../benchmark/score.ts";
import { plural } from "../../../gate/words.ts";
import { type Candidate, type CandidateScore, isScored } from "../../../search/candidate.ts";
import { meanTokens, ranked } from "../../../search/frontier.ts";
import { count, dollars } from "../../figures.ts";
import { type Spending, shareOfSpend } from "../../outcome.ts";
import { oneLine } from "../../output.ts";
import { gainOf, partialText, type Standings, scoreInterval } from "../../standings.ts";
import type { TaskChange } from "../../task-changes.ts";
import { html, htmlTable, type Markup } from "../markup.ts";

const MOST_METRICS = 6;
const GRID = { candidates: 12, tasks: 100 };

export const costText = (cost: number | null): string => (cost === null ? "unknown" : dollars(cost));

export function spendTable(parts: Spending["parts"]): Markup {
  const rows = parts.map((part) => [
    html`<b>${part.name}</b>`,
    plural(part.count, part.unit),
    part.tokens === 0 && part.cost_usd === null ? "unknown" : count(part.tokens),
    costText(part.cost_usd),
    html`<span class="bar" style="--share: ${shareOfSpend(part, parts)}"></span>`,
  ]);
  return htmlTable(["Part", "Work", "Tokens", "Cost", "Share"], rows);
}

function marks(line: Standings, { name, score }: Candidate): Markup {
  return html`${line.promoted === name && html`<b class="chip good">promoted</b>`}
    ${line.search && line.frontier.pareto.includes(name) && html`<span class="chip accent">frontier</span>`}
    ${score?.fixture && html`<span class="chip amber">fixture</span>`}`;
}

function scoreCell({ units }: Standings, score: CandidateScore): Markup {
  if (score.partial)
    return html`<span class="faint partial">(${units.level(score.score)}) ${partialText(score)}</span>`;
  const interval = scoreInterval(score, units.isShare)?.map(units.level).join(" to ");
  return html`<b>${units.level(score.score)}</b> <span class="faint">${interval}</span>`;
}

export function candidateTable(line: Standings): Markup {
  const scores = line.candidates.flatMap(({ score }) => score ?? []);
  const metrics = [...new Set(scores.flatMap((score) => Object.keys(score.metrics)))].slice(0, MOST_METRICS);
  const lineage = line.search ? ["Parent", "Change"] : [];
  const rows = line.candidates.map((candidate) => {
    const { name, parent, score, problem } = candidate;
    const label = html`<b>${name}</b> ${marks(line, candidate)}`;
    if (!score) return [label, html`<span class="bad prose">${oneLine(problem ?? "not scored", 200)}</span>`, parent];
    const gain = gainOf(line, candidate);
    const figure = (text: string): Markup =>
      score.partial ? html`<span class="faint">(${text})</span>` : html`${text}`;
    return [
      label,
      scoreCell(line, score),
      ...(line.search ? [parent, html`<span class="${gain.tone}">${gain.text}</span>`] : []),
      ...metrics.map(
        (metric) => Object.hasOwn(score.metrics, metric) && figure(formatScore(score.metrics[metric] as number)),
      ),
      [score.passed, score.failed, score.unscored].map(count).join(" / "),
      figure(count(meanTokens(score))),
      costText(score.cost_usd),
    ];
  });
  const header = ["Candidate", "Score", ...lineage, ...metrics, "Pass / fail / unscored", "Tokens a trial", "Cost"];
  const conditions = new Set(scores.map(({ model, sandbox }) => [model, sandbox].filter(Boolean).join(", ")));
  if (conditions.size > 1) {
    header.push("Run on");
    for (const [at, { score }] of line.candidates.entries())
      if (score) rows[at]?.push([score.model, score.sandbox].filter(Boolean).join(", "));
  }
  const filled = rows.map((row) => header.map((_, column) => row[column]));
  const [only] = conditions.size === 1 ? conditions : [];
  return html`${htmlTable(header, filled, "whole")}<p class="faint">${only && `Run on ${only}. `}Intervals are 95%, with the task as the unit.
    ${line.search && "They take no account of picking the best of many. A change is against the parent, on the tasks that both met. "}
    ${scores.some(({ partial }) => partial) && "A figure in brackets is of only some tasks, and does not compare with a whole one."}</p>`;
}

/** The best whole scores, on the tasks that part them most. */
export function taskGrid(line: Standings, changes: readonly TaskChange[] = []): Markup {
  const scored = line.search ? ranked(line.candidates) : line.candidates.filter(isScored);
  const shown = scored.slice(0, GRID.candidates);
  const columns = shown.map(({ score }) => new Map(score.tasks.map((task) => [task.id, task])));
  const tasks = [...new Set(columns.flatMap((column) => [...column.keys()]))].map((id) => {
    const scores = columns.flatMap((column) => column.get(id)?.score ?? []);
    return { id, low: Math.min(...scores), high: Math.max(...scores) };
  });
  const telling = tasks.filter(({ low, high }) => high > low).sort((a, b) => b.high - b.low - (a.high - a.low));
  const kept = tasks.length > GRID.tasks ? telling.slice(0, GRID.tasks) : tasks;
  const [least, most] = line.units.isShare
    ? [0, 1]
    : [Math.min(...kept.map(({ low }) => low)), Math.max(...kept.map(({ high }) => high))];

  function cell(task: TaskScore | undefined): Markup | undefined {
    if (!task) return undefined;
    const { score, passed, failed, unscored } = task;
    const text = line.units.isShare ? `${passed}/${passed + failed}` : score === null ? "" : formatScore(score);
    const share = ((score ?? least) - least) / (most - least || 1);
    return html`<span class="share" style="--share: ${share.toFixed(2)}">${text}${unscored > 0 && ` +${unscored} unscored`}</span>`;
  }

  const inputs = new Map(changes.map(({ task, input }) => [task, input]));
  const rows = kept.map(({ id }) => [
    oneLine(inputs.get(id) ?? id, 120),
    ...columns.map((column) => cell(column.get(id))),
  ]);
  const extent = [
    shown.length < line.candidates.length &&
      `${shown.length} of ${plural(line.candidates.length, "candidate")}${line.search ? ": the best with a whole score" : ""}.`,
    kept.length < tasks.length && `${kept.length} of ${plural(tasks.length, "task")}: those on which they differ most.`,
  ];
  return html`${htmlTable(["Task", ...shown.map(({ name }) => name)], rows)}<p class="faint">${extent.filter(Boolean).join(" ")}</p>`;
}
