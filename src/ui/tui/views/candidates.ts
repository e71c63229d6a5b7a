import { signedPoints } from "../../../gate/words.ts";
import type { Reader } from "../../../runtime/client-api.ts";
import { actualDelta, type Candidate } from "../../../search/candidate.ts";
import { meanTokens } from "../../../search/frontier.ts";
import { trialResultIn } from "../../../traces/result.ts";
import { percent, readStandings, type Standings, sourceDiff, trialsOfCandidate } from "../../standings.ts";
import { inBackground } from "../background.ts";
import { FIXTURE, facts, heading, note, patchLines, textLines } from "../format.ts";
import type { RunWatch } from "../run-watch.ts";
import type { Session } from "../session.ts";
import { type Line, span } from "../text.ts";
import type { PaneContent, View } from "../view.ts";
import { frontierLines } from "./frontier.ts";

const TRIALS_WITH_OUTPUT = 20;
const OUTPUT_CHARACTERS = 2_000;

interface Row {
  line: Standings;
  candidate: Candidate;
  /** Set for a candidate that only a fork has. */
  fork: string | undefined;
}

function rowsOf(lines: Standings[]): Row[] {
  const seen = new Set<string>();
  return lines.flatMap((line, index) =>
    line.candidates.flatMap((candidate) => {
      const key = JSON.stringify([candidate.name, candidate.harness, candidate.score?.branch_id]);
      if (seen.has(key)) return [];
      seen.add(key);
      return [{ line, candidate, fork: index > 0 ? line.name : undefined }];
    }),
  );
}

function gainCell({ line, candidate }: Row): Line {
  const gain = actualDelta(candidate, line.candidates);
  if (gain === null) return [];
  return [span(gain > 0 ? "good" : gain < 0 ? "bad" : "faint", signedPoints(Number(gain.toFixed(3))))];
}

function marksCell({ line, candidate }: Row): Line {
  const { name, score } = candidate;
  if (!score) return [span("bad", "not scored")];
  const standing =
    line.promoted === name
      ? span("good", "promoted ")
      : line.frontier.pareto.includes(name)
        ? span("accent", "frontier ")
        : "";
  return [standing, score.fixture ? FIXTURE : ""];
}

async function tests(reader: Reader, { line, candidate }: Row): Promise<PaneContent> {
  const { score, problem } = candidate;
  if (!score) return { lines: textLines(problem ?? "It has no score.", "bad") };
  const lines: Line[] = [
    [`${score.passed} passed, ${score.failed} failed, ${score.unscored} unscored `, score.fixture ? FIXTURE : ""],
  ];
  if (score.branch_id === null) return { lines: [...lines, ...note("The mock benchmark runs no tests.")] };
  const trials = await trialsOfCandidate(reader, line, candidate);
  const failuresFirst = trials.toSorted((a, b) => Number(a.status === "passed") - Number(b.status === "passed"));
  for (const [index, trial] of failuresFirst.entries()) {
    const tone = trial.status === "passed" ? "good" : trial.status === "failed" ? "bad" : "amber";
    lines.push([
      span(tone, `${trial.status} `),
      span("strong", `${trial.task}#${trial.trial}`),
      ` ${trial.error ?? ""}`,
    ]);
    if (index >= TRIALS_WITH_OUTPUT) continue;
    const output = trialResultIn((await reader.status(trial.branch_id)).result)?.grading?.output;
    if (output) lines.push(...textLines(output.slice(-OUTPUT_CHARACTERS), "faint"));
  }
  return { lines };
}

export function candidatesView(session: Session, watch: RunWatch): View<Row> {
  const { client } = session;

  async function diff({ line, candidate }: Row): Promise<PaneContent> {
    const patch = await sourceDiff(client, watch.run.runId, line, candidate);
    const about = facts({
      hypothesis: candidate.hypothesis,
      problem: candidate.problem && span("bad", candidate.problem),
    });
    const title = candidate.parent ? `Against ${candidate.parent}` : "Source";
    return {
      lines: [...about, ...(patch ? [...heading(title), ...patchLines(patch)] : note("No source to compare."))],
    };
  }

  return {
    title: () => "Candidates",
    empty: "This run has scored no harness. A search does: meta-harness loop",
    hints: { tab: "pane", z: "zoom", enter: "its branch" },
    columns: [
      { title: "CANDIDATE", cell: ({ candidate, fork }) => [candidate.name, span("faint", fork ? ` (${fork})` : "")] },
      { title: "ITER", width: 4, from: 70, cell: ({ candidate }) => [String(candidate.iteration)] },
      { title: "SCORE", width: 5, cell: ({ candidate: { score } }) => [score ? percent(score.accuracy) : ""] },
      { title: "GAIN", width: 5, from: 56, cell: gainCell },
      {
        title: "TOK/TRIAL",
        width: 9,
        from: 70,
        cell: ({ candidate: { score } }) => [score ? Math.round(meanTokens(score)).toLocaleString("en") : ""],
      },
      { title: "", width: 16, cell: marksCell },
    ],
    panes: [
      { title: "Diff", load: diff },
      { title: "Tests", load: (row) => tests(client, row) },
      {
        title: "Frontier",
        load: async ({ line: { search } }) => ({
          lines: search ? await frontierLines(client, search) : note("Only a search has one."),
        }),
      },
    ],
    load: inBackground(client, watch, async (reader) => rowsOf(await readStandings(reader, watch.run))),
    id: ({ candidate, fork }) => JSON.stringify([fork, candidate.name]),
    version: ({ line, candidate }) => JSON.stringify([line.search?.branch.headCheckpointId, candidate.score]),
    text: ({ candidate, fork }) => `${candidate.name} ${candidate.hypothesis} ${fork ?? ""}`,
    target: ({ line }) => ({ branch: line.branchId }),
    open({ line, candidate }) {
      const scoredBy = candidate.score?.branch_id ?? "";
      return session.showBranch(watch.branches.has(scoredBy) ? scoredBy : line.branchId);
    },
  };
}
