import { isScored, type ScoredCandidate } from "../../../search/candidate.ts";
import { meanTokens } from "../../../search/frontier.ts";
import { count } from "../../figures.ts";
import { roundStep, type SpendCurve, scoreAxis } from "../../outcome.ts";
import { oneLine } from "../../output.ts";
import { gainOf, partialText, type Standings, scoreInterval } from "../../standings.ts";
import { html, type Markup } from "../markup.ts";

const [WIDTH, HEIGHT] = [540, 270];
const [LEFT, RIGHT, TOP, BOTTOM] = [58, WIDTH - 22, 14, HEIGHT - 58];
/** Partial scores have a lane of their own, since no height on the score's axis would be true of them. */
const LANE = BOTTOM + 15;
const MOST_LABELS = 6;

interface Frame {
  x(value: number): number;
  y(score: number): number;
  draw(marks: Markup[]): Markup;
}

function frameOf(line: Standings, scores: number[], axis: string, most: number, write: (x: number) => string): Frame {
  const { low, high, step } = scoreAxis(line, scores);
  const stride = roundStep((most || 4) / 5);
  const strides = Math.max(1, Math.ceil(most / stride));
  const x = (value: number): number => Math.round(LEFT + (value / (stride * strides)) * (RIGHT - LEFT));
  const y = (score: number): number => Math.round(BOTTOM - ((score - low) / (high - low)) * (BOTTOM - TOP));
  const levels = Array.from({ length: Math.round((high - low) / step) + 1 }, (_, at) => low + at * step);
  const grid = levels.map(
    (level) => html`<line class="rule" x1="${LEFT}" x2="${RIGHT}" y1="${y(level)}" y2="${y(level)}"/>
      <text class="faint" x="${LEFT - 8}" y="${y(level) + 4}" text-anchor="end">${line.units.level(Math.abs(level) < step / 2 ? 0 : level)}</text>`,
  );
  const ticks = Array.from({ length: strides + 1 }, (_, at) => at * stride).map(
    (tick) => html`<text class="faint" x="${x(tick)}" y="${HEIGHT - 22}" text-anchor="middle">${write(tick)}</text>`,
  );
  const draw = (marks: Markup[]): Markup =>
    html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Score against ${axis}">${grid}${ticks}
      <text class="faint" x="${(LEFT + RIGHT) / 2}" y="${HEIGHT - 4}" text-anchor="middle">${axis}</text>
      ${line.fixture && html`<text class="amber" x="${RIGHT}" y="${BOTTOM - 6}" text-anchor="end">fixture: not a measurement</text>`}
      ${marks}</svg>`;
  return { x, y, draw };
}

function dot(line: Standings, { name, score }: ScoredCandidate, x: number, y: number): Markup {
  const look =
    line.promoted === name ? "solid good" : line.frontier.pareto.includes(name) ? "solid accent" : "hollow faint";
  return html`<circle class="${look}" cx="${x}" cy="${y}" r="4"><title>${name}: ${line.units.level(score.score)}</title></circle>`;
}

function partialMark(line: Standings, candidate: ScoredCandidate, x: number): Markup {
  const gain = gainOf(line, candidate);
  const [tone, shape] =
    gain.tone === "good"
      ? ["good", "m-3.5 3h7l-3.5 -7z"]
      : gain.tone === "bad"
        ? ["bad", "m-3.5 -3h7l-3.5 7z"]
        : ["faint", "m-3 -1h6v2h-6z"];
  return html`<path class="solid partial ${tone}" d="M${x} ${LANE}${shape}"><title>${candidate.name}: ${partialText(candidate.score)}; ${gain.text} against its parent there</title></path>`;
}

export function scoreBySpend(line: Standings, { unit, write, points }: SpendCurve): Markup {
  const whole = points.filter(({ candidate }) => !candidate.score.partial);
  const ranges = whole.map(({ candidate: { score } }) => scoreInterval(score, line.units.isShare) ?? [score.score]);
  const most = points.at(-1)?.spent ?? 0;
  const { x, y, draw } = frameOf(line, ranges.flat(), `${unit} spent on proposals and search trials`, most, write);
  let best = Number.NEGATIVE_INFINITY;
  const steps = whole.map(({ candidate, spent }, at) => {
    best = Math.max(best, candidate.score.score);
    return at === 0 ? `M${x(spent)} ${y(best)}` : `H${x(spent)}V${y(best)}`;
  });
  const bars = whole.flatMap(({ spent }, at) => {
    const [low, high] = ranges[at] as [number, number?];
    if (high === undefined) return [];
    return html`<path class="stroke faint interval" opacity="0.4" d="M${x(spent) - 2} ${y(low)}h4m-2 0V${y(high)}m-2 0h4"/>`;
  });
  const partial = points.filter(({ candidate }) => candidate.score.partial);
  return draw([
    ...bars,
    html`${steps.length > 0 && html`<path class="stroke accent" d="${steps.join("")}H${x(most)}"/>`}`,
    ...whole.map(({ candidate, spent }) => dot(line, candidate, x(spent), y(candidate.score.score))),
    html`${partial.length > 0 && html`<text class="faint" x="${LEFT - 8}" y="${LANE + 4}" text-anchor="end">partial</text>`}`,
    ...partial.map(({ candidate, spent }) => partialMark(line, candidate, x(spent))),
  ]);
}

export function scoreByTokens(line: Standings): Markup {
  const whole = line.candidates.filter(isScored).filter(({ score }) => !score.partial);
  const most = Math.max(5, ...whole.map(({ score }) => meanTokens(score)));
  const scores = whole.map(({ score }) => score.score);
  const { x, y, draw } = frameOf(line, scores, "tokens a trial", most, count);
  const frontier = line.frontier.pareto.flatMap((name) => whole.filter((candidate) => candidate.name === name));
  const corners = frontier.map(({ score }) => `${x(meanTokens(score))},${y(score.score)}`);
  let labelledAt = Number.NEGATIVE_INFINITY;
  const labels = frontier.slice(0, MOST_LABELS).flatMap(({ name, score }) => {
    const [left, top] = [x(meanTokens(score)), y(score.score) - 7];
    if (top - labelledAt < 12) return [];
    labelledAt = top;
    const [shift, anchor] = left > WIDTH / 2 ? [-4, "end"] : [4, "start"];
    return html`<text x="${left + shift}" y="${Math.max(10, top)}" text-anchor="${anchor}">${oneLine(name, 28)}</text>`;
  });
  return draw([
    html`<polyline class="stroke accent" opacity="0.45" points="${corners.join(" ")}"/>`,
    ...whole.map((candidate) => dot(line, candidate, x(meanTokens(candidate.score)), y(candidate.score.score))),
    ...labels,
  ]);
}
