// A run's report. A search's opens with its verdict and the winner's diff, and goes on to ever finer detail.
import { causesOf } from "../../../benchmark/causes.ts";
import { plural } from "../../../gate/words.ts";
import type { Reader } from "../../../runtime/client-api.ts";
import { type Candidate, isScored } from "../../../search/candidate.ts";
import type { Search } from "../../../search/read.ts";
import type { Run } from "../../../store/records.ts";
import { toJson } from "../../../store/wire.ts";
import { count } from "../../figures.ts";
import { readSpend, readVerdict, spendCurve, type Winner, winnerOf, winnerPatch } from "../../outcome.ts";
import { oneLine } from "../../output.ts";
import { patchTone, readStandings, type Standings, sourceDiff } from "../../standings.ts";
import { type TaskChange, taskChanges } from "../../task-changes.ts";
import { htmlDocument } from "../document.ts";
import { html, htmlTable, type Markup } from "../markup.ts";
import { scoreBySpend, scoreByTokens } from "./charts.ts";
import { candidateTable, costText, spendTable, taskGrid } from "./tables.ts";
import { taskGroups, taskList } from "./tasks.ts";

const MAX_TEXT_CHARACTERS = 100_000;
const MAX_BRANCH_ROWS = 500;
const MOST_CAUSES = 10;

const FIXTURE_NOTICE = html`<p class="notice amber"><b>Fixture.</b> The model or the benchmark was a stand-in.
  These scores show how the tool works, and measure nothing.</p>`;

function shortened(text: string): string {
  const excess = text.length - MAX_TEXT_CHARACTERS;
  return excess > 0 ? `${text.slice(0, MAX_TEXT_CHARACTERS)}\n… ${plural(excess, "character")} left out` : text;
}

function figures(run: Run, line: Standings, found: Winner | undefined): Markup {
  const { candidates, units, looks } = line;
  const scores = candidates.flatMap(({ score }) => score ?? []);
  const partial = scores.filter((score) => score.partial).length;
  const look = looks.findLast(({ candidate }) => candidate === found?.winner.name)?.verdict;
  const ends = found ? [...new Set([found.start, found.winner])].map(({ score }) => score.score) : [];
  const unpriced = scores.some(({ cost_usd }) => cost_usd === null);
  const entries = [
    ...(look
      ? [
          [
            units.change(look.difference),
            `on ${plural(look.tasks, "held-out task")}${look.a.name === found?.start.name ? "" : `, against ${look.a.name}`}`,
          ],
        ]
      : []),
    [ends.map(units.level).join(" → ") || "none yet", "on the search tasks"],
    [count(candidates.length), `candidates${partial > 0 ? `, ${count(partial)} scored in part` : ""}`],
    unpriced || run.spentCostUsd === 0
      ? [count(run.spentTokens), "tokens spent"]
      : [costText(run.spentCostUsd), `spent, on ${plural(run.spentTokens, "token")}`],
  ];
  return html`<div class="figures">${entries.map(([value, label]) => html`<div><b>${value}</b><span class="faint">${label}</span></div>`)}</div>`;
}

function patchBlock(patch: string): Markup {
  const lines = shortened(patch).trimEnd().split("\n");
  return html`<pre class="patch">${lines.map((text) => html`<span class="${patchTone(text)}">${text}</span>\n`)}</pre>`;
}

function winnerSection(line: Standings, { start, winner, steps, earlierSteps }: Winner, patch: string): Markup {
  const standing = line.promoted === winner.name ? "promoted" : "the best observed, and not promoted";
  return html`<section id="winner"><h2>What changed</h2>
    <p><b>${winner.name}</b> <span class="faint">is ${standing}, ${plural(earlierSteps + steps.length, "step")} from ${start.name}.</span></p>
    <ol start="${earlierSteps + 1}">${steps.map(({ name, hypothesis }) => html`<li><span class="faint">${name}:</span> ${hypothesis}</li>`)}</ol>
    ${patchBlock(patch)}</section>`;
}

async function candidateDiff(reader: Reader, run: Run, line: Standings, candidate: Candidate): Promise<Markup> {
  const { name, parent, hypothesis, problem } = candidate;
  const patch = await sourceDiff(reader, run.runId, line, candidate);
  return html`<details><summary><b>${name}</b> <span class="faint">${parent ? `against ${parent}` : "in full"}</span> ${hypothesis}</summary>
    ${problem && html`<pre class="bad prose">${shortened(problem)}</pre>`}${patch && patchBlock(patch)}</details>`;
}

function tasksSection(changes: readonly TaskChange[], { start, winner }: Winner): Markup {
  if (start === winner) return html`<h2>Each task, lowest first</h2>${taskList(changes, [winner.name])}`;
  return html`<h2>Each search task, before and after</h2>${taskGroups(changes, [start.name, winner.name])}`;
}

async function searchSection(reader: Reader, run: Run, line: Standings, search: Search): Promise<Markup> {
  const { evidence, ...headline } = await readVerdict(reader, line, search);
  const { parts, notes } = await readSpend(reader, search);
  const found = winnerOf(line);
  const scores = line.candidates.flatMap(({ score }) => score ?? []);
  const diffs: Markup[] = [];
  for (const candidate of line.candidates) diffs.push(await candidateDiff(reader, run, line, candidate));
  const opening = html`<p class="notice verdict ${headline.tone}"><b>${headline.title}</b> ${headline.text}</p>
    ${figures(run, line, found)}
    ${evidence.length > 0 && html`<pre class="prose evidence">${evidence.join("\n")}</pre>`}`;
  if (!found) return opening;
  const changes = await taskChanges(reader, line, found.winner, found.start);
  return html`${opening}${found.winner !== found.start && winnerSection(line, found, await winnerPatch(reader, search, found))}
    <div class="columns">
      <section><h2>Score against spend</h2>${scoreBySpend(line, spendCurve(search))}
        <p class="faint"><span class="good">●</span> promoted &ensp; <span class="accent">●</span> on the frontier &ensp; ○ others
        &ensp; <span class="accent">―</span> the best so far. Bars are 95% intervals.
        ${scores.some(({ partial }) => partial) && html`<span class="good">▲</span><span class="bad">▼</span> met only some tasks, and did better or worse than its parent on those.`}</p></section>
      <section><h2>Cost by part</h2>${spendTable(parts)}<p class="faint">${notes.join(" ")}</p></section>
    </div>
    ${tasksSection(changes, found)}
    <h2>Candidates</h2>${candidateTable(line)}
    ${scores.some(({ tokens }) => tokens > 0) && html`<div class="columns"><section><h2>Score against tokens a trial</h2>${scoreByTokens(line)}</section><div></div></div>`}
    <h2>Scores by task</h2>${taskGrid(line, changes)}
    <h2>Diffs</h2>${diffs}`;
}

/** For a benchmark or an import. */
async function scoreSection(reader: Reader, line: Standings): Promise<Markup> {
  const scored = line.candidates.filter(isScored);
  const sections = [html`<h2>Scores</h2>${candidateTable(line)}`];
  if (scored.length > 1) sections.push(html`<h2>Scores by task</h2>${taskGrid(line)}`);
  for (const candidate of scored) {
    const changes = await taskChanges(reader, line, candidate);
    const causes = causesOf(changes.flatMap(({ after }) => after.trials)).slice(0, MOST_CAUSES);
    const rows = causes.map((one) => [count(one.count), oneLine(one.cause, 200), one.example.task]);
    const of = scored.length > 1 ? ` of ${candidate.name}` : "";
    if (rows.length > 0)
      sections.push(html`<h2>Why trials${of} did not pass</h2>${htmlTable(["Trials", "Cause", "Such as"], rows)}`);
    sections.push(html`<h2>Each task${of}, lowest first</h2>${taskList(changes, ["Result"])}`);
  }
  return html`${sections}`;
}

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
    const section = line.search
      ? await searchSection(reader, run, line, line.search)
      : await scoreSection(reader, line);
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
