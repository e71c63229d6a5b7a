// The replay page's script. It is bundled for the browser and embedded in the page.

import { messageOf } from "../../../base/errors.ts";
import type { Trace, TraceEntry } from "../../../sim/trace.ts";
import { html, htmlTable, type Markup } from "../markup.ts";
import { branchesAt, describe, type Lease, leasesOf, seconds } from "./history.ts";
import { ENTRY_COLOURS, lanes, overview } from "./lanes.ts";
import { checkTraceSize, parseTrace } from "./parse-trace.ts";

const LOG_LINES = 13;
const PLAY_STEP_MS = 90;

const element = <Kind extends HTMLElement = HTMLInputElement>(id: string): Kind => document.getElementById(id) as Kind;

function fill(id: string, ...contents: Markup[]): void {
  element(id).innerHTML = contents.join("");
}

let trace: Trace;
let leases: Lease[];
let step = 0;
let player: number | undefined;

/** The next step of that kind, starting over at the end; -1 if there is none. */
function nextOf(kind: TraceEntry["kind"], after: number): number {
  const later = trace.entries.findIndex((entry, at) => at > after && entry.kind === kind);
  return later === -1 ? trace.entries.findIndex((entry) => entry.kind === kind) : later;
}

function branchTable(nowMs: number): Markup {
  const rows = [...branchesAt(trace, step)].map(([name, { status, owner, fence, expiresMs, committed }]) => {
    const lease = expiresMs > nowMs ? seconds(expiresMs - nowMs) : html`<span class="amber">expired</span>`;
    return [name, status, owner, `gen ${fence}`, status === "running" && lease, committed];
  });
  return htmlTable(["Branch", "Status", "Owner", "Fence", "Lease left", "Last commit"], rows);
}

function logLines(): Markup[] {
  const first = Math.max(0, Math.min(step - LOG_LINES + 4, trace.entries.length - LOG_LINES));
  return trace.entries.slice(first, first + LOG_LINES).map((entry, offset) => {
    const at = first + offset;
    return html`<li data-step="${at}" aria-current="${String(at === step)}"
      class="${ENTRY_COLOURS[entry.kind] ?? (at > step && "faint")}">${at} · ${describe(entry)}</li>`;
  });
}

function goTo(wanted: number): void {
  step = Math.max(0, Math.min(wanted, trace.entries.length - 1));
  const entry = trace.entries[step] as TraceEntry;
  element("slider").value = String(step);
  element("position").textContent = `step ${step} of ${trace.entries.length - 1} · ${seconds(entry.at_ms)}`;
  fill("overview", overview(trace, step));
  fill("lanes", lanes(trace, leases, step));
  fill("now", html`<p class="notice ${ENTRY_COLOURS[entry.kind] ?? "faint"}">Step ${step}: ${describe(entry)}</p>`);
  fill("branches", branchTable(entry.at_ms));
  fill("log", ...logLines());
}

function setPlaying(playing: boolean): void {
  clearInterval(player);
  player = undefined;
  element("play").textContent = playing ? "Pause" : "Play";
  if (!playing) return;
  const atEnd = (): boolean => step === trace.entries.length - 1;
  if (atEnd()) goTo(0);
  player = window.setInterval(() => {
    goTo(step + 1);
    if (atEnd() || trace.entries[step]?.kind === "violation") setPlaying(false);
  }, PLAY_STEP_MS);
}

function open(opened: Trace): void {
  trace = opened;
  leases = leasesOf(trace);
  setPlaying(false);
  const count = (kind: TraceEntry["kind"]): number => trace.entries.filter((entry) => entry.kind === kind).length;
  const [faults, violations] = [count("fault"), count("violation")];
  document.title = `Seed ${trace.seed} · meta-harness replay`;
  fill("heading", html`Simulator seed ${trace.seed}`);
  fill(
    "summary",
    html`<b class="chip ${violations > 0 ? "bad" : "good"}">violations: ${violations}</b>
      <b class="chip amber">faults: ${faults}</b>
      ${trace.bug !== null && html`<b class="chip">planted bug: ${trace.bug}</b>`}
      ${Object.entries(trace.plan).map(([key, value]) => html`<span class="chip faint">${key}: ${String(value)}</span>`)}`,
  );
  fill("problem");
  element("slider").max = String(trace.entries.length - 1);
  element("fault").disabled = faults === 0;
  element("violation").disabled = violations === 0;
  goTo(violations > 0 ? nextOf("violation", -1) : trace.entries.length);
}

function jumpTo(kind: TraceEntry["kind"]): void {
  const next = nextOf(kind, step);
  if (next !== -1) goTo(next);
}

const BUTTONS: Record<string, { key: string; press(): void }> = {
  play: { key: "p", press: () => setPlaying(player === undefined) },
  back: { key: "ArrowLeft", press: () => goTo(step - 1) },
  forward: { key: "ArrowRight", press: () => goTo(step + 1) },
  fault: { key: "f", press: () => jumpTo("fault") },
  violation: { key: "v", press: () => jumpTo("violation") },
};

for (const [id, button] of Object.entries(BUTTONS)) element(id).addEventListener("click", button.press);

document.addEventListener("keydown", (event) => {
  const button = Object.values(BUTTONS).find(({ key }) => key === event.key);
  if (!button || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  button.press();
});

document.addEventListener("click", (event) => {
  const target = (event.target as Element).closest("[data-step]");
  if (target) goTo(Number(target.getAttribute("data-step")));
});

element("slider").addEventListener("input", () => goTo(element("slider").valueAsNumber));

element("file").addEventListener("change", async () => {
  const file = element("file").files?.[0];
  if (!file) return;
  try {
    checkTraceSize(file.name, file.size);
    open(parseTrace(file.name, await file.text()));
  } catch (error) {
    fill("problem", html`<p class="notice bad">${messageOf(error)}</p>`);
  }
});

open(JSON.parse(element("trace").textContent));
