import { zAbove } from "../../../gate/power.ts";
import { type CandidateScore, isScored, type ScoredCandidate } from "../../../search/candidate.ts";
import { meanTokens } from "../../../search/frontier.ts";
import { oneLine } from "../../output.ts";
import { parentOf, percent, type Standings } from "../../standings.ts";
import { html, type Markup } from "../markup.ts";

const [WIDTH, HEIGHT] = [540, 250];
const [LEFT, RIGHT, TOP, BOTTOM] = [42, WIDTH - 14, 12, HEIGHT - 38];
const MOST_TICKS = 12;
const MOST_LABELS = 6;

/** Wilson's 95% interval with the task as the unit: trials of one task are too alike to count as independent. */
export function accuracyInterval({ accuracy, tasks }: CandidateScore): [number, number] {
  const count = Math.max(1, tasks.filter(({ passed, failed }) => passed + failed > 0).length);
  const z = zAbove(0.025);
  const weight = z ** 2 / count;
  const middle = (accuracy + weight / 2) / (1 + weight);
  const half = (z * Math.sqrt((accuracy * (1 - accuracy)) / count + weight / (4 * count))) / (1 + weight);
  return [Math.max(0, middle - half), Math.min(1, middle + half)];
}

const y = (accuracy: number): number => Math.round(BOTTOM - accuracy * (BOTTOM - TOP));
const across = (share: number): number => Math.round(LEFT + share * (RIGHT - LEFT));

function chart(line: Standings, axis: string, ticks: [number, string][], marks: Markup[]): Markup {
  const grid = [0, 0.25, 0.5, 0.75, 1].map(
    (level) => html`<line class="rule" x1="${LEFT}" x2="${RIGHT}" y1="${y(level)}" y2="${y(level)}"/>
      <text class="faint" x="${LEFT - 6}" y="${y(level) + 4}" text-anchor="end">${percent(level)}</text>`,
  );
  return html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Accuracy by ${axis}">${grid}
    ${ticks.map(([x, label]) => html`<text class="faint" x="${x}" y="${BOTTOM + 16}" text-anchor="middle">${label}</text>`)}
    <text class="faint" x="${across(0.5)}" y="${HEIGHT - 4}" text-anchor="middle">${axis}</text>
    ${line.fixture && html`<text class="amber" x="${RIGHT}" y="${BOTTOM - 6}" text-anchor="end">fixture: not a measurement</text>`}
    ${marks}</svg>`;
}

function dot(line: Standings, { name, score }: ScoredCandidate, x: number): Markup {
  const look =
    line.promoted === name ? "solid good" : line.frontier.pareto.includes(name) ? "solid accent" : "hollow faint";
  return html`<circle class="${look}" cx="${x}" cy="${y(score.accuracy)}" r="4.5"><title>${name}: ${percent(score.accuracy)}</title></circle>`;
}

export function scoreByIteration(line: Standings): Markup {
  const scored = line.candidates.filter(isScored);
  const slots = (scored.at(-1)?.iteration ?? 0) + 1;
  const x = (candidate: ScoredCandidate): number => {
    const peers = scored.filter(({ iteration }) => iteration === candidate.iteration);
    return across((candidate.iteration + (peers.indexOf(candidate) + 1) / (peers.length + 1)) / slots);
  };
  const lines = scored.map((candidate) => {
    const [low, high] = accuracyInterval(candidate.score);
    const parent = parentOf(line, candidate);
    const descent =
      parent &&
      isScored(parent) &&
      `M${x(parent)} ${y(parent.score.accuracy)}L${x(candidate)} ${y(candidate.score.accuracy)}`;
    return html`${descent && html`<path class="stroke accent" opacity="0.45" d="${descent}"/>`}
      <path class="stroke faint interval" opacity="0.6" d="M${x(candidate) - 3} ${y(low)}h6m-3 0V${y(high)}m-3 0h6"/>`;
  });
  const stride = Math.ceil(slots / MOST_TICKS);
  const ticks = Array.from({ length: Math.ceil(slots / stride) }, (_, tick): [number, string] => [
    across((tick * stride + 0.5) / slots),
    String(tick * stride),
  ]);
  return chart(line, "iteration", ticks, [...lines, ...scored.map((candidate) => dot(line, candidate, x(candidate)))]);
}

export function accuracyByTokens(line: Standings): Markup {
  const scored = line.candidates.filter(isScored);
  const most = Math.max(4, ...scored.map(({ score }) => meanTokens(score)));
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const stride = Math.ceil(most / 4 / unit) * unit;
  const x = (tokens: number): number => across(tokens / (stride * 4.3));
  const ticks = [0, 1, 2, 3, 4].map((tick): [number, string] => [
    x(tick * stride),
    (tick * stride).toLocaleString("en"),
  ]);
  const frontier = line.frontier.pareto.flatMap((name) => scored.filter((candidate) => candidate.name === name));
  const corners = frontier.map(({ score }) => `${x(meanTokens(score))},${y(score.accuracy)}`);
  let labelledAt = Number.NEGATIVE_INFINITY;
  const labels = frontier.slice(0, MOST_LABELS).flatMap(({ name, score }) => {
    const [left, top] = [x(meanTokens(score)), y(score.accuracy) + 4];
    if (top - labelledAt < 12) return [];
    labelledAt = top;
    const [shift, anchor] = left > across(0.4) ? [-9, "end"] : [9, "start"];
    return html`<text x="${left + shift}" y="${top}" text-anchor="${anchor}">${oneLine(name, 28)}</text>`;
  });
  return chart(line, "tokens a trial", ticks, [
    html`<polyline class="stroke accent" opacity="0.45" points="${corners.join(" ")}"/>`,
    ...scored.map((candidate) => dot(line, candidate, x(meanTokens(candidate.score)))),
    ...labels,
  ]);
}
