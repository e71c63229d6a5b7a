import type { Candidate, CandidateScore } from "../../../search/candidate.ts";
import { meanTokens } from "../../../search/frontier.ts";
import { count } from "../../figures.ts";
import { gainOf, parentOf, type Standings, sourceDiff } from "../../standings.ts";
import { FIXTURE, heading, note, patchLines } from "../format.ts";
import type { RunWatch } from "../run-watch.ts";
import type { Session } from "../session.ts";
import { type Line, span } from "../text.ts";
import type { PaneContent, View } from "../view.ts";
import { frontierLines, scoreLines } from "./verdict.ts";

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

/** Brackets mark a figure that is of only some tasks. */
function figureCell({ candidate: { score } }: Row, write: (score: CandidateScore) => string): Line {
  return score ? [score.partial ? span("faint", `(${write(score)})`) : write(score)] : [];
}

function gainCell({ line, candidate }: Row): Line {
  const { text, tone } = gainOf(line, candidate);
  return [span(tone, text)];
}

function marksCell({ line, candidate }: Row): Line {
  const { name, score } = candidate;
  if (!score) return [span("bad", "not scored")];
  const fixture = score.fixture ? FIXTURE : "";
  if (score.partial) return [span("amber", score.stopped ? "stopped " : "partial "), fixture];
  if (line.promoted === name) return [span("good", "promoted "), fixture];
  return [line.search && line.frontier.pareto.includes(name) ? span("accent", "frontier ") : "", fixture];
}

export function candidatesView(
  session: Session,
  watch: RunWatch,
  standings: () => Promise<Standings[] | undefined>,
): View<Row> {
  const { client } = session;

  async function diff({ line, candidate }: Row): Promise<PaneContent> {
    const patch = await sourceDiff(client, watch.run.runId, line, candidate);
    const about = scoreLines(line, candidate);
    const title = candidate.parent ? `Against ${candidate.parent}` : "Source";
    return {
      lines: [...about, ...(patch ? [...heading(title), ...patchLines(patch)] : note("No source to compare."))],
    };
  }

  return {
    title: () => "Candidates",
    empty: "This run has scored no harness. A search does: meta-harness loop",
    hints: { t: "each task", enter: "its branch", tab: "pane", z: "zoom" },
    columns: [
      { title: "CANDIDATE", cell: ({ candidate, fork }) => [candidate.name, span("faint", fork ? ` (${fork})` : "")] },
      { title: "ITER", width: 4, from: 90, cell: ({ candidate }) => [String(candidate.iteration)] },
      { title: "SCORE", width: 9, cell: (row) => figureCell(row, ({ score }) => row.line.units.level(score)) },
      { title: "GAIN", width: 10, from: 70, cell: gainCell },
      { title: "TOK/TRIAL", width: 9, from: 76, cell: (row) => figureCell(row, (score) => count(meanTokens(score))) },
      { title: "", width: 16, from: 50, cell: marksCell },
    ],
    panes: [
      { title: "Diff", load: diff },
      {
        title: "Frontier",
        load: async ({ line }) => ({ lines: line.search ? frontierLines(line) : note("Only a search has one.") }),
      },
    ],
    load: async () => {
      const lines = await standings();
      return lines && rowsOf(lines);
    },
    id: ({ candidate, fork }) => JSON.stringify([fork, candidate.name]),
    version: ({ line }) => line,
    text: ({ candidate, fork }) => `${candidate.name} ${candidate.hypothesis} ${fork ?? ""}`,
    target: ({ line }) => ({ branch: line.branchId }),
    openTasks: ({ line, candidate }) => session.openTasks(line, candidate, parentOf(line, candidate)),
    open({ line, candidate }) {
      const scoredBy = candidate.score?.branch_id ?? "";
      return session.showBranch(watch.branches.has(scoredBy) ? scoredBy : line.branchId);
    },
  };
}
