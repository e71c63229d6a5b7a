import { plural } from "../../../gate/words.ts";
import type { Reader } from "../../../runtime/client-api.ts";
import { type Candidate, isScored } from "../../../search/candidate.ts";
import type { Search } from "../../../search/read.ts";
import { spendLines } from "../../../search/summary.ts";
import type { Run } from "../../../store/records.ts";
import { toJson } from "../../../store/wire.ts";
import { conclusionOf, patchTone, percent, readStandings, type Standings, sourceDiff } from "../../standings.ts";
import { htmlDocument } from "../document.ts";
import { html, htmlTable, type Markup } from "../markup.ts";
import { accuracyByTokens, scoreByIteration } from "./charts.ts";
import { dollars, lineageTable, taskGrid } from "./tables.ts";

const MAX_TEXT_CHARACTERS = 100_000;
const MAX_BRANCH_ROWS = 500;
const VERDICT_COLOURS = { promote: "good", reject: "bad", inconclusive: "amber" };

const FIXTURE_NOTICE = html`<p class="notice amber"><b>Fixture.</b> The model or the benchmark was a stand-in.
  These scores show how the tool works, and measure nothing.</p>`;

function shortened(text: string): string {
  const excess = text.length - MAX_TEXT_CHARACTERS;
  return excess > 0 ? `${text.slice(0, MAX_TEXT_CHARACTERS)}\n… ${plural(excess, "character")} left out` : text;
}

function verdicts({ looks }: Standings): Markup[] {
  if (looks.length === 0) {
    return [html`<p class="notice verdict faint"><b>No verdict.</b> No candidate was tested on held-out tasks.</p>`];
  }
  return looks.map(
    ({ verdict }) =>
      html`<p class="notice verdict ${VERDICT_COLOURS[verdict.verdict]}"><b>${verdict.verdict}:</b> ${verdict.summary}</p>`,
  );
}

function figures(run: Run, line: Standings): Markup {
  const scored = line.candidates.filter(isScored);
  const best = scored.find(({ name }) => name === line.frontier.best);
  const unpriced = scored.some(({ score }) => score.cost_usd === null);
  const entries = [
    ["best observed score", best ? percent(best.score.accuracy) : "none"],
    ["promoted", line.promoted ?? "none"],
    ["candidates scored", `${scored.length} of ${line.candidates.length}`],
    ["tokens spent by the run", run.spentTokens.toLocaleString("en")],
    ["cost of the run", dollars(unpriced ? null : run.spentCostUsd)],
  ];
  return html`<div class="figures">${entries.map(([label, value]) => html`<div><b>${value}</b><span class="faint">${label}</span></div>`)}</div>`;
}

function diff(line: Standings, candidate: Candidate, patch: string): Markup {
  const lines = shortened(patch).trimEnd().split("\n");
  const against = candidate.parent ? `against ${candidate.parent}` : "in full";
  return html`<details ${candidate.name === line.frontier.best && "open"}>
    <summary><b>${candidate.name}</b> <span class="faint">${against}</span> ${candidate.hypothesis}</summary>
    <pre>${lines.map((text) => html`<span class="${patchTone(text)}">${text}</span>\n`)}</pre></details>`;
}

async function searchSection(reader: Reader, run: Run, line: Standings, search: Search): Promise<Markup> {
  const diffs: Markup[] = [];
  for (const candidate of line.candidates) {
    const patch = await sourceDiff(reader, run.runId, line, candidate);
    if (patch) diffs.push(diff(line, candidate, patch));
  }
  return html`${verdicts(line)}${figures(run, line)}
    <div class="columns">
      <section><h2>Score by iteration</h2>${scoreByIteration(line)}</section>
      <section><h2>Accuracy against tokens</h2>${accuracyByTokens(line)}</section>
    </div>
    <p class="faint"><span class="good">●</span> promoted &ensp; <span class="accent">●</span> on the observed frontier
      &ensp; ○ others. Bars are 95% intervals with the task as the unit. They take no account of picking the best of many.</p>
    <h2>Lineage</h2>${lineageTable(line)}
    <h2>Trials passed, by task</h2>${taskGrid(line)}
    <h2>Verdict</h2><pre class="prose">${await conclusionOf(reader, search)}</pre>
    <h2>Cost</h2><p>${(await spendLines(reader, search)).join(" ")}</p>
    <h2>Diffs</h2>${diffs}`;
}

const scoreSection = (line: Standings): Markup =>
  html`<h2>Scores, with 95% intervals</h2>${lineageTable(line)}<h2>Trials passed, by task</h2>${taskGrid(line)}`;

/** For a run that scores no harness. */
async function workflowSection(reader: Reader, run: Run): Promise<Markup> {
  const { result } = await reader.status(run.branchId);
  const branches = await reader.branchSummaries(run.runId, { limit: MAX_BRANCH_ROWS });
  const rows = branches.map(({ name, kind, status, step, error }) => [
    name,
    kind,
    status,
    step,
    html`<span class="prose">${error}</span>`,
  ]);
  return html`${result !== null && html`<h2>Result</h2><pre>${shortened(toJson(result, 2))}</pre>`}
    <h2>${branches.length === MAX_BRANCH_ROWS ? `The first ${MAX_BRANCH_ROWS} branches` : "Branches"}</h2>
    ${htmlTable(["Branch", "Kind", "Status", "Step", "Error"], rows)}`;
}

export async function reportPage(reader: Reader, run: Run): Promise<string> {
  const lines = await readStandings(reader, run);
  const { error } = await reader.status(run.branchId);
  const sections = lines.length === 0 ? [await workflowSection(reader, run)] : [];
  for (const [index, line] of lines.entries()) {
    const section = line.search ? await searchSection(reader, run, line, line.search) : scoreSection(line);
    sections.push(
      html`${index > 0 && html`<h1 class="fork">Fork ${line.name}</h1>`}${line.fixture && FIXTURE_NOTICE}${section}`,
    );
  }
  const started = new Date(run.createdAt).toISOString().slice(0, 16).replace("T", " ");
  const body = html`<header><h1>${run.name}</h1>
    <span class="faint">${run.workflow} · ${run.status} · started ${started} UTC</span></header>
    ${error && html`<p class="notice bad">${error}</p>`}${sections}`;
  return htmlDocument(`${run.name} · meta-harness report`, body);
}
