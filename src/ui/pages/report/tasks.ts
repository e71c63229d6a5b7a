// The report's list of tasks, with what each harness gave on each.
import { plural } from "../../../gate/words.ts";
import type { Trial } from "../../../traces/result.ts";
import { count } from "../../figures.ts";
import { metricsText } from "../../standings.ts";
import { type Attempts, attemptsText, attemptsTone, type TaskChange } from "../../task-changes.ts";
import { html, htmlTable, type Markup } from "../markup.ts";

/** These bound the page's size. */
const MOST = { tasks: 1_000, trials: 3, characters: 600 };

const GROUPS = { worse: "Worse", better: "Better", same: "The same score", unknown: "Without a score to compare" };

const short = (text: string): string =>
  text.length > MOST.characters ? `${text.slice(0, MOST.characters).replace(/\p{Cs}$/u, "")}…` : text;

function trialText({ output, error, feedback, metrics }: Trial): Markup {
  const measured = metricsText(metrics);
  return html`${output !== undefined && html`<samp>${short(output) || "(empty)"}</samp>`}${
    error && html`<div class="bad">${short(error)}</div>`
  }${feedback && html`<div class="faint">${short(feedback)}</div>`}${measured && html`<div class="faint">${measured}</div>`}`;
}

const attemptsCell = (attempts: Attempts | undefined): Markup | undefined =>
  attempts &&
  html`<b class="${attemptsTone(attempts)}">${attemptsText(attempts)}</b> ${attempts.trials.slice(0, MOST.trials).map(trialText)}`;

/** `names` are the harnesses: the earlier one, if any, then the later. */
export function taskList(changes: readonly TaskChange[], names: string[]): Markup {
  const hasExpected = changes.some(({ expected }) => expected !== undefined);
  const rows = changes
    .slice(0, MOST.tasks)
    .map(({ task, input, expected = "", before, after }) => [
      input === undefined ? task : html`${short(input)}<div class="faint">${task}</div>`,
      ...(hasExpected ? [html`<samp>${short(expected)}</samp>`] : []),
      ...(names.length > 1 ? [attemptsCell(before)] : []),
      attemptsCell(after),
    ]);
  const header = ["Task", ...(hasExpected ? ["Expected"] : []), ...names];
  const rest = changes.length - rows.length;
  return html`${htmlTable(header, rows, "tasks")}${
    rest > 0 && html`<p class="faint">${plural(rest, "more task")} left out. The TUI lists them all.</p>`
  }`;
}

export function taskGroups(changes: readonly TaskChange[], names: string[]): Markup[] {
  return Object.entries(GROUPS).flatMap(([kind, title]) => {
    const own = changes.filter(({ change }) => change === kind);
    if (own.length === 0) return [];
    return html`<details class="${kind}" ${(kind === "worse" || kind === "better") && "open"}>
      <summary><b>${title}</b>: ${count(own.length)} of ${plural(changes.length, "task")}</summary>${taskList(own, names)}</details>`;
  });
}
