import type { TaskScore } from "../../../benchmark/score.ts";
import { ancestorsOf, type Candidate, isScored } from "../../../search/candidate.ts";
import { meanTokens } from "../../../search/frontier.ts";
import { parentOf, percent, type Standings } from "../../standings.ts";
import { html, htmlTable, type Markup } from "../markup.ts";
import { accuracyInterval } from "./charts.ts";

const MOST_INDENTS = 12;

export const dollars = (cost: number | null): string =>
  cost === null ? "unpriced" : `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;

function marks(line: Standings, { name, score }: Candidate): Markup {
  return html`${line.promoted === name && html`<b class="chip good">promoted</b>`}
    ${line.frontier.pareto.includes(name) && html`<span class="chip accent">frontier</span>`}
    ${score?.fixture && html`<span class="chip amber">fixture</span>`}`;
}

/** Each candidate below its parent. */
function byDescent(line: Standings, parent?: Candidate): Candidate[] {
  return line.candidates
    .filter((candidate) => parentOf(line, candidate) === parent)
    .flatMap((candidate) => [candidate, ...byDescent(line, candidate)]);
}

export function lineageTable(line: Standings): Markup {
  const rows = byDescent(line).map((candidate) => {
    const { name, iteration, score, problem } = candidate;
    const depth = Math.min(ancestorsOf(candidate, line.candidates).length, MOST_INDENTS);
    const label = html`<div style="padding-left: ${Math.max(0, depth - 1)}em">${depth > 0 && "└ "}<b>${name}</b> ${marks(line, candidate)}</div>`;
    if (!score)
      return [label, iteration, html`<span class="bad prose">${problem ?? "not scored"}</span>`, "", "", "", ""];
    return [
      label,
      iteration,
      html`<b>${percent(score.accuracy)}</b> <span class="faint">${accuracyInterval(score).map(percent).join(" to ")}</span>`,
      `${score.passed} / ${score.failed} / ${score.unscored}`,
      Math.round(meanTokens(score)).toLocaleString("en"),
      dollars(score.cost_usd),
      [score.model, score.sandbox].filter(Boolean).join(", "),
    ];
  });
  const header = ["Candidate", "Iteration", "Accuracy", "Pass / fail / unscored", "Tokens a trial", "Cost", "Run on"];
  return htmlTable(header, rows);
}

function taskCell(counts: TaskScore | undefined): Markup | undefined {
  if (!counts) return undefined;
  const { passed, failed, unscored } = counts;
  const share = passed / Math.max(1, passed + failed);
  return html`<span class="share" style="--share: ${share}">${passed}/${passed + failed}${unscored > 0 && ` +${unscored} unscored`}</span>`;
}

export function taskGrid(line: Standings): Markup {
  const scored = line.candidates.filter(isScored);
  const columns = scored.map(({ score }) => new Map(score.tasks.map((task) => [task.id, task])));
  const tasks = new Set(columns.flatMap((column) => [...column.keys()]));
  const rows = [...tasks].map((task) => [task, ...columns.map((column) => taskCell(column.get(task)))]);
  return htmlTable(["Task", ...scored.map(({ name }) => name)], rows);
}
