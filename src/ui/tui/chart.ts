// Score against spend, in characters.
import { type SpendCurve, scoreAxis } from "../outcome.ts";
import { gainOf, type Standings } from "../standings.ts";
import { FIXTURE, note } from "./format.ts";
import { type Line, type Span, span } from "./text.ts";

const [ROWS, MOST_COLUMNS] = [7, 100];
const PARTIAL_MARKS = { good: "▲", bad: "▼", faint: "-" };

export function spendChart(line: Standings, { unit, write, points }: SpendCurve, width: number): Line[] {
  const whole = points.filter(({ candidate }) => !candidate.score.partial);
  if (whole.length === 0) return [...note("Nothing is scored yet."), []];
  const scores = whole.map(({ candidate }) => candidate.score.score);
  const { low, high } = scoreAxis(line, scores);
  const labels = new Map([high, low].map((level, end) => [end * (ROWS - 1), line.units.level(level)]));
  const margin = Math.max("partial".length, ...[...labels.values()].map(({ length }) => length));
  const columns = Math.max(10, Math.min(MOST_COLUMNS, width - margin - 2));
  const most = points.at(-1)?.spent ?? 0;
  const columnOf = (spent: number): number => Math.round((spent / (most || 1)) * (columns - 1));
  const rowOf = (score: number): number => Math.round(((high - score) / (high - low)) * (ROWS - 1));
  // The last row is for partial scores, since no height on the axis would be true of them.
  const cells = Array.from({ length: ROWS + 1 }, () => Array<Span | string>(columns).fill(" "));
  const put = (row: number, column: number, mark: Span): void => void cells[row]?.splice(column, 1, mark);

  let best = Number.NEGATIVE_INFINITY;
  for (const [at, { candidate, spent }] of whole.entries()) {
    best = Math.max(best, candidate.score.score);
    const until = columnOf(whole[at + 1]?.spent ?? most);
    for (let column = columnOf(spent); column <= until; column++) put(rowOf(best), column, span("faint", "·"));
  }
  // Where marks share a cell, the one drawn last shows.
  const weight = ({ candidate }: SpendCurve["points"][number]): number =>
    Number(gainOf(line, candidate).tone === "good") + 2 * Number(candidate.name === line.promoted);
  const weighed = points.map((point) => ({ ...point, weight: weight(point) })).sort((a, b) => a.weight - b.weight);
  for (const { candidate, spent } of weighed) {
    const { tone } = gainOf(line, candidate);
    const mark = candidate.name === line.promoted ? span("good", "◆") : span("accent", "●");
    if (candidate.score.partial) put(ROWS, columnOf(spent), span(tone, PARTIAL_MARKS[tone]));
    else put(rowOf(candidate.score.score), columnOf(spent), mark);
  }

  const hasPartial = whole.length < points.length;
  labels.set(ROWS, "partial");
  const key = `${line.promoted ? "  ◆ promoted" : ""}${hasPartial ? "  ▲▼ beat, trailed its parent on some tasks" : ""}`;
  const end = `${write(most)}${unit === "dollars" ? "" : ` ${unit}`}`;
  return [
    [span("strong", "Score against spend"), span("faint", `${key} `), line.fixture ? FIXTURE : ""],
    ...cells
      .slice(0, ROWS + Number(hasPartial))
      .map((row, at) => [span("faint", `${(labels.get(at) ?? "").padStart(margin)} │`), ...row]),
    [span("faint", `${" ".repeat(margin)} └${` ${end} spent`.padStart(columns, "─")}`)],
  ];
}
