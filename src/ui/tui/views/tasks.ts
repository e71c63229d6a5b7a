// Each task under one candidate, beside an earlier one.
import type { Reader } from "../../../runtime/client-api.ts";
import type { Candidate } from "../../../search/candidate.ts";
import { traceOf } from "../../../traces/read-traces.ts";
import { type Trial, trialResultIn } from "../../../traces/result.ts";
import { oneLine } from "../../output.ts";
import { metricsText, type Standings } from "../../standings.ts";
import { type Attempts, attemptsText, attemptsTone, type TaskChange, taskChanges } from "../../task-changes.ts";
import { note, textLines } from "../format.ts";
import type { Session } from "../session.ts";
import { type Line, span, type Tone } from "../text.ts";
import type { PaneContent, View } from "../view.ts";
import { trajectoryPane } from "./transcript.ts";

const TRIALS_SHOWN = 5;
const PRINTED_CHARACTERS = 2_000;
const LABEL_WIDTH = 10;

function labelled(label: string, text: string | null | undefined, tone?: Tone): Line[] {
  if (typeof text !== "string") return [];
  return textLines(text || "(empty)", tone).map((line, at) => [
    span("faint", (at === 0 ? label : "").padEnd(LABEL_WIDTH)),
    ...line,
  ]);
}

async function trialLines(reader: Reader, trial: Trial): Promise<Line[]> {
  const { output, feedback, error, metrics, position, branch_id } = trial;
  const graded = position === undefined ? trialResultIn((await reader.status(branch_id)).result) : undefined;
  return [
    ...labelled("output", output),
    ...labelled("error", error, "bad"),
    ...labelled("feedback", feedback),
    ...labelled("metrics", metricsText(metrics) || null),
    ...labelled("tests", graded?.grading?.output.slice(-PRINTED_CHARACTERS) || null, "faint"),
  ];
}

const attemptsCell = (attempts: Attempts | undefined): Line =>
  attempts ? [span(attemptsTone(attempts), attemptsText(attempts))] : [];

export function tasksView(session: Session, line: Standings, later: Candidate, earlier?: Candidate): View<TaskChange> {
  const { client } = session;
  const compares = earlier !== undefined && earlier !== later;
  let changes: TaskChange[] | undefined;

  async function side(name: string, attempts: Attempts | undefined): Promise<Line[]> {
    if (!attempts) return [];
    const lines: Line[] = [[span("strong", `${name}  `), ...attemptsCell(attempts)]];
    for (const trial of attempts.trials.slice(0, TRIALS_SHOWN)) {
      if (attempts.trials.length > 1) lines.push(...note(`trial ${trial.trial}: ${trial.status}`));
      lines.push(...(await trialLines(client, trial)));
    }
    return lines;
  }

  async function outputs({ input, expected, before, after }: TaskChange): Promise<PaneContent> {
    const sides = [await side(earlier?.name ?? "", before), await side(later.name, after)];
    return { lines: [...labelled("input", input), ...labelled("expected", expected), ...sides.flat()] };
  }

  async function transcript({ after: { trials } }: TaskChange): Promise<PaneContent> {
    if (!trials[0]) return { lines: note("The mock benchmark runs no trials.") };
    return trajectoryPane(await traceOf(client, trials[0]), () => false);
  }

  const before = { title: "BEFORE", width: 13, cell: (task: TaskChange) => attemptsCell(task.before) };
  const tone = ({ change }: TaskChange): Tone => (change === "worse" ? "bad" : change === "better" ? "good" : "faint");
  const change = { title: "", width: 7, from: 70, cell: (task: TaskChange) => [span(tone(task), task.change)] };
  return {
    title: () =>
      `Tasks: ${compares ? `${earlier.name} → ` : ""}${later.name}${later.score?.partial ? " (partial)" : ""}`,
    empty: "It met no task.",
    hints: { tab: "pane", z: "zoom", esc: "back" },
    columns: [
      { title: "TASK", cell: ({ task, input }) => [oneLine(input ?? task, 200)] },
      ...(compares ? [before] : []),
      { title: compares ? "AFTER" : "RESULT", width: 13, cell: ({ after }) => attemptsCell(after) },
      ...(compares ? [change] : []),
    ],
    panes: [
      { title: "Outputs", load: outputs },
      { title: "Transcript", load: transcript },
    ],
    async load() {
      changes ??= await taskChanges(client, line, later, earlier);
      return changes;
    },
    id: ({ task }) => task,
    version: () => 0,
    text: ({ task, input, expected, change, after }) =>
      [
        task,
        input,
        expected,
        change,
        ...after.trials.flatMap((one) => [one.status, one.output, one.feedback, one.error]),
      ].join(" "),
    target: ({ after }) => ({ branch: after.trials[0]?.branch_id }),
  };
}
