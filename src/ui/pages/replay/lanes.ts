import type { Trace, TraceEntry } from "../../../sim/trace.ts";
import { oneLine } from "../../output.ts";
import { html, type Markup } from "../markup.ts";
import { describe, type Lease, seconds } from "./history.ts";

const WIDTH = 1112;
const LABEL_WIDTH = 92;
const PLOT_WIDTH = WIDTH - LABEL_WIDTH - 8;
const TRACK_HEIGHT = 30;
const LANE_PADDING = 6;
const AXIS_HEIGHT = 22;
const OVERVIEW_HEIGHT = 32;
const WINDOW_STEPS = 160;
const AXIS_TICKS = 8;

export const ENTRY_COLOURS: Partial<Record<TraceEntry["kind"], string>> = { fault: "amber", violation: "bad" };

/** The steps that the lanes show. They turn by half pages, so that the picture holds still while the cursor moves. */
function windowAt(step: number, steps: number): { first: number; count: number } {
  const count = Math.min(WINDOW_STEPS, steps);
  const half = WINDOW_STEPS / 2;
  const first = Math.round((step - half) / half) * half;
  return { first: Math.max(0, Math.min(first, steps - count)), count };
}

// Hues from green to violet: amber and red belong to faults and violations.
function branchColour(branch: string): string {
  const hash = [...branch].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
  return `color: color-mix(in srgb, hsl(${130 + ((hash * 67) % 170)} 70% 48%) 80%, var(--ink))`;
}

/** The whole trace in one strip, with the window outlined. */
export function overview({ entries }: Trace, step: number): Markup {
  const x = (at: number): number => Math.round(LABEL_WIDTH + (at / entries.length) * PLOT_WIDTH);
  const ticks = (kind: TraceEntry["kind"]): Markup[] => {
    const stepByPixel = new Map<number, number>();
    entries.forEach((entry, at) => {
      if (entry.kind === kind && !stepByPixel.has(x(at))) stepByPixel.set(x(at), at);
    });
    return [...stepByPixel].map(
      ([left, at]) =>
        html`<rect class="solid ${ENTRY_COLOURS[kind]}" data-step="${at}" x="${left}" y="4" width="3" height="14"/>`,
    );
  };
  const { first, count } = windowAt(step, entries.length);
  return html`<svg viewBox="0 0 ${WIDTH} ${OVERVIEW_HEIGHT}" role="img" aria-label="Faults and violations in the whole trace">
    <text class="faint" y="15">whole trace</text>
    <line class="rule" x1="${LABEL_WIDTH}" x2="${x(entries.length)}" y1="11" y2="11"/>
    <rect class="lease faint" x="${x(first)}" y="1" width="${Math.max(2, x(first + count) - x(first))}" height="20" rx="3"/>
    ${ticks("fault")}${ticks("violation")}
  </svg>`;
}

interface Lane {
  top: number;
  height: number;
}

function layOutLanes(trace: Trace, leases: Lease[]): Map<string | null, Lane> {
  const tracks = new Map<string | null, number>(trace.workers.map((worker) => [worker, 1]));
  for (const { worker, track } of leases) tracks.set(worker, Math.max(tracks.get(worker) ?? 1, track + 1));
  if (!tracks.has(null)) tracks.set(null, 1);
  const lanes = new Map<string | null, Lane>();
  let top = 0;
  for (const [worker, count] of tracks) {
    const height = count * TRACK_HEIGHT + 2 * LANE_PADDING;
    lanes.set(worker, { top, height });
    top += height;
  }
  return lanes;
}

function mark(entry: TraceEntry, x: number, y: number, lane: Lane, plotHeight: number): Markup | undefined {
  switch (entry.kind) {
    case "commit":
      return html`<circle class="solid" style="${branchColour(entry.branch)}" cx="${x}" cy="${y}" r="3"/>`;
    case "refused":
      return html`<path class="stroke" d="M${x - 4} ${y - 4}l8 8m0 -8l-8 8"/>`;
    case "status":
      return html`<path class="hollow" style="${branchColour(entry.branch)}" d="M${x} ${y - 4}l4 4l-4 4l-4 -4z"/>`;
    case "fault":
      return html`<rect class="solid amber" x="${x - 1.5}" y="${lane.top + 3}" width="3" height="${lane.height - 6}"/>`;
    case "violation":
      return html`<rect class="solid bad" x="${x - 2}" width="4" height="${plotHeight}"/>`;
    default:
      return undefined;
  }
}

/** One lane for each worker over the steps near `step`, which are evenly spaced whatever time lies between them. */
export function lanes(trace: Trace, leases: Lease[], step: number): Markup {
  const { first, count } = windowAt(step, trace.entries.length);
  const last = first + count - 1;
  const x = (at: number): number => Math.round(LABEL_WIDTH + ((at - first + 0.5) / count) * PLOT_WIDTH);
  const layout = layOutLanes(trace, leases);
  const laneOf = (worker: string | null): Lane => layout.get(worker) ?? (layout.get(null) as Lane);
  const height = [...layout.values()].reduce((sum, lane) => sum + lane.height, 0);
  const trackTop = (worker: string | null, track: number): number =>
    laneOf(worker).top + LANE_PADDING + track * TRACK_HEIGHT;
  const shown = leases.filter((lease) => lease.to >= first && lease.from <= last);

  const labels = [...layout].map(
    ([worker, lane]) => html`<g class="lane">
      <text y="${lane.top + lane.height / 2 + 4}">${oneLine(worker ?? "outside", 13)}</text>
      <line class="rule" x2="${WIDTH}" y1="${lane.top + lane.height}" y2="${lane.top + lane.height}"/></g>`,
  );
  const bars = shown.map((lease) => {
    const left = x(Math.max(lease.from, first)) - 3;
    const width = x(Math.min(lease.to, last)) + 3 - left;
    const label = `${lease.branch} gen ${lease.fence}`;
    const fitting = [label, `gen ${lease.fence}`, String(lease.fence)].find((text) => text.length * 6.2 < width - 4);
    return html`<g data-step="${lease.from}" style="${branchColour(lease.branch)}"
      transform="translate(${left} ${trackTop(lease.worker, lease.track)})"><title>${label}</title>
      <rect class="lease" width="${width}" height="${TRACK_HEIGHT - 3}" rx="4"/><text x="4" y="12">${fitting}</text></g>`;
  });
  const marks = trace.entries.slice(first, last + 1).map((entry, offset) => {
    const under = shown.find(
      (lease) =>
        "fence" in entry &&
        lease.worker === entry.worker &&
        lease.branch === entry.branch &&
        lease.fence === entry.fence,
    );
    const y = trackTop(entry.worker, under?.track ?? 0) + 20;
    const shape = mark(entry, x(first + offset), y, laneOf(entry.worker), height);
    return (
      shape &&
      html`<g class="${entry.kind}" data-step="${first + offset}"><title>${describe(entry)}</title>${shape}</g>`
    );
  });
  const stride = Math.ceil(count / AXIS_TICKS);
  const times = Array.from({ length: Math.floor(count / stride) }, (_, tick) => first + tick * stride).map(
    (at) => html`<text class="faint" x="${x(at)}" y="${height + 15}">${seconds(trace.entries[at]?.at_ms ?? 0)}</text>`,
  );
  return html`<svg viewBox="0 0 ${WIDTH} ${height + AXIS_HEIGHT}" role="img" aria-label="Leases by worker">
    ${labels}${bars}${marks}${times}
    <rect class="future" pointer-events="none" x="${x(step) + 4}" width="${WIDTH - x(step)}" height="${height}"/>
    <path class="stroke ${ENTRY_COLOURS[trace.entries[step]?.kind ?? "note"] ?? "accent"}" d="M${x(step)} 0v${height + 4}"/>
  </svg>`;
}
