import type { Reader } from "../../../runtime/client-api.ts";
import { type TimelineRow, timelinePage } from "../../../store/operations/browse.ts";
import type { Store } from "../../../store/store.ts";
import { TRAJECTORY_TYPES } from "../../../traces/trajectory.ts";
import { patchBetween } from "../../../workspace/diff.ts";
import { EMPTY_TREE } from "../../../workspace/tree.ts";
import { ago, note, patchLines, valueLines } from "../format.ts";
import type { RunWatch } from "../run-watch.ts";
import { span } from "../text.ts";
import type { PaneContent, View } from "../view.ts";
import { messagesPane, trajectoryPane } from "./transcript.ts";

/** Where a finding began. */
export interface Spot {
  checkpointId: string;
  seq: number;
}

export function timelineView(
  reader: Reader & { store: Store },
  watch: RunWatch,
  branchId: string,
  spot?: Spot,
): View<TimelineRow> {
  const name = (): string => watch.branches.get(branchId)?.name ?? branchId;

  async function transcript({ checkpointId: id, step }: TimelineRow): Promise<PaneContent> {
    const events = await reader.history(branchId, TRAJECTORY_TYPES);
    if (events.length === 0) return messagesPane((await reader.show(id)).state.messages);
    if (spot?.checkpointId === id) return trajectoryPane(events, ({ seq }) => seq === spot.seq);
    const later = new Set((await reader.checkpoints(branchId, { offset: step + 1 })).map((one) => one.checkpointId));
    const soFar = events.filter(({ checkpointId }) => !later.has(checkpointId ?? ""));
    return trajectoryPane(soFar, (event) => event.checkpointId === id);
  }

  async function files({ workspace, workspaceBefore, runId }: TimelineRow): Promise<PaneContent> {
    if (workspace === null) return { lines: note("This branch has no workspace.") };
    const patch = await patchBetween(reader.blobsOf(runId), workspaceBefore ?? EMPTY_TREE, workspace);
    return { lines: patch ? patchLines(patch) : note("This step changed no file.") };
  }

  const changedFiles = ({ step, workspace, workspaceBefore }: TimelineRow): boolean =>
    step > 0 && workspace !== workspaceBefore;

  return {
    title: () => `Timeline of ${name()}`,
    empty: "This branch has no checkpoint: it has not started, or it was imported.",
    hints: { f: "fork here", tab: "pane", z: "zoom", esc: "back" },
    columns: [
      { title: "STEP", width: 6, cell: ({ step }) => [String(step)] },
      {
        title: "COMMITTED",
        cell: (checkpoint) => [
          checkpoint.label,
          span("amber", changedFiles(checkpoint) ? " ±files" : ""),
          span("faint", checkpoint.branchId === branchId ? "" : " (inherited)"),
        ],
      },
      { title: "NEXT", from: 56, cell: ({ next }) => [next.join(", ")] },
      { title: "FENCE", width: 7, cell: ({ leaseGeneration }) => [span("faint", `gen ${leaseGeneration}`)] },
      { title: "WHEN", width: 8, from: 70, cell: ({ createdAt }) => [span("faint", ago(createdAt))] },
    ],
    panes: [
      {
        title: "State",
        load: async ({ checkpointId }) => ({ lines: valueLines((await reader.show(checkpointId)).state) }),
      },
      { title: "Transcript", load: transcript },
      { title: "Files", load: files },
    ],
    page: (query) => reader.store.read(timelinePage, branchId, query),
    id: (checkpoint) => checkpoint.checkpointId,
    version: ({ checkpointId }) => checkpointId === watch.branches.get(branchId)?.headCheckpointId,
    target: ({ checkpointId }) => ({ branch: branchId, checkpoint: checkpointId }),
  };
}
