import { statSync } from "node:fs";
import { raw } from "hono/html";
import { InputError } from "../../../base/errors.ts";
import { readText } from "../../../base/text.ts";
import type { Trace } from "../../../sim/trace.ts";
import { htmlDocument, pageAsset } from "../document.ts";
import { html } from "../markup.ts";
import { checkTraceSize, parseTrace } from "./parse-trace.ts";

export function readTrace(path: string): Trace {
  const file = statSync(path, { throwIfNoEntry: false });
  if (!file?.isFile()) {
    throw new InputError("bad_trace", `${path} is not a file. Name a trace that "meta-harness sim --export" wrote.`);
  }
  checkTraceSize(path, file.size);
  return parseTrace(path, readText(path));
}

export function replayPage(trace: Trace): string {
  // Inside a script element only "<" can end the data early.
  const data = raw(JSON.stringify(trace).replaceAll("<", "\\u003c"));
  const body = html`
<header>
  <h1 id="heading">Simulator trace</h1>
  <label class="faint">Open another trace <input id="file" type="file" accept=".json,application/json"></label>
</header>
<noscript><p class="notice bad">This page needs JavaScript to draw the trace.</p></noscript>
<div id="problem" role="alert"></div>
<p id="summary"></p>
<p class="controls">
  <button id="play" title="P">Play</button>
  <button id="back" title="Left arrow" aria-label="Previous step">←</button>
  <button id="forward" title="Right arrow" aria-label="Next step">→</button>
  <button id="fault" title="F">Next fault</button>
  <button id="violation" title="V">Next violation</button>
  <input id="slider" type="range" min="0" aria-label="Step">
  <span id="position" class="faint" style="min-width: 16em; text-align: right"></span>
</p>
<div id="now" role="status"></div>
<div id="overview"></div>
<div id="lanes"></div>
<p class="faint">A bar is a lease, with its branch and fence &emsp; ● commit &emsp; ◇ change of status &emsp;
  ✕ stale write refused &emsp; <span class="amber">▍fault</span> &emsp; <span class="bad">▍violation</span></p>
<div class="columns">
  <section><h2>Branches at this step</h2><div id="branches"></div></section>
  <section><h2>Log</h2><ol id="log"></ol></section>
</div>
<script id="trace" type="application/json">${data}</script>`;
  return htmlDocument("meta-harness replay", body, pageAsset("replay.js"));
}
