import { survey } from "../../../api/detect.ts";
import type { Finding, Occurrence } from "../../../diagnose/finding.ts";
import { inBackground } from "../background.ts";
import { FIXTURE, facts, heading, textLines } from "../format.ts";
import type { RunWatch } from "../run-watch.ts";
import type { Session } from "../session.ts";
import { span } from "../text.ts";
import type { PaneContent, View } from "../view.ts";
import { TRANSCRIPT_PANE, wholeTrajectory } from "./transcript.ts";

interface Row {
  finding: Finding;
  occurrence: Occurrence;
  /** The name of the branch that started the trial. */
  under: string;
}

async function details({ finding, occurrence }: Row): Promise<PaneContent> {
  const { failed, passed, attribution } = finding;
  return {
    lines: [
      [span("strong", `${finding.pattern} `), finding.fixture ? FIXTURE : ""],
      ...textLines(finding.description),
      ...facts({
        "seen in": `${failed.hit} of ${failed.of} failed trials, ${passed.hit} of ${passed.of} passed`,
        blame: [attribution.blame, attribution.component].filter(Boolean).join(": "),
        here: occurrence.evidence,
      }),
      ...heading("Evidence for the blame"),
      ...textLines(attribution.evidence.join("\n")),
    ],
  };
}

export function findingsView(session: Session, watch: RunWatch): View<Row> {
  return {
    title: () => "Findings",
    empty: "No failure recurs in this run's trajectories.",
    hints: { enter: "go to the step", f: "fork there", tab: "pane" },
    columns: [
      { title: "PATTERN", cell: ({ finding }) => [finding.pattern] },
      { title: "TASK", cell: ({ occurrence }) => [occurrence.task ?? ""] },
      { title: "UNDER", from: 70, cell: ({ under }) => [under] },
      {
        title: "TRIAL",
        width: 8,
        from: 56,
        cell: ({ occurrence: { outcome } }) => [span(outcome === "passed" ? "good" : "bad", outcome)],
      },
      { title: "BLAME", width: 11, from: 96, cell: ({ finding }) => [finding.attribution.blame] },
    ],
    panes: [
      { title: "Details", load: details },
      {
        title: "Transcript",
        load: ({ occurrence }) => wholeTrajectory(session.client, occurrence.branch_id, occurrence.seq),
      },
    ],
    load: inBackground(session.client, watch, async (reader) => {
      const { findings } = await survey(reader, [watch.run.runId]);
      const branches = new Map((await reader.branchSummaries(watch.run.runId)).map((one) => [one.branchId, one]));
      const parentName = (id: string): string => branches.get(branches.get(id)?.parentBranchId ?? "")?.name ?? "";
      return findings.flatMap((finding) =>
        finding.occurrences.map((occurrence) => ({ finding, occurrence, under: parentName(occurrence.branch_id) })),
      );
    }),
    id: ({ finding, occurrence }) => `${finding.pattern} ${occurrence.branch_id} ${occurrence.seq}`,
    version: (row) => row.finding,
    text: ({ finding, occurrence }) =>
      `${finding.pattern} ${occurrence.task} ${occurrence.outcome} ${occurrence.evidence}`,
    target: ({ occurrence }) => ({ branch: occurrence.branch_id, checkpoint: occurrence.checkpoint_id ?? undefined }),
    async open({ occurrence: { branch_id: branchId, checkpoint_id: checkpointId, seq } }) {
      if (checkpointId) return session.openTimeline(branchId, { checkpointId, seq });
      session.list.pane = TRANSCRIPT_PANE;
      session.zoomed = true;
    },
  };
}
