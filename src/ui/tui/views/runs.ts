import { countRuns, listRuns } from "../../../store/operations/look.ts";
import type { Run } from "../../../store/records.ts";
import { spendText } from "../../figures.ts";
import { ago, statusSpan } from "../format.ts";
import type { Session } from "../session.ts";
import { span } from "../text.ts";
import type { View } from "../view.ts";
import { branchDetails } from "./branch-panes.ts";

const EMPTY = `No runs in this database yet. Quit with q, and try one of these:

  meta-harness demo    two workers, a mock search and a takeover
  meta-harness init    a starter project
  meta-harness --help  every command`;

export function runsView(session: Session): View<Run> {
  return {
    title: () => "Runs",
    empty: EMPTY,
    hints: { enter: "open", f: "fork", c: "cancel", r: "resume", a: "answer" },
    columns: [
      { title: "RUN", cell: (run) => [run.name] },
      { title: "STATUS", width: 11, cell: (run) => [statusSpan(run.status)] },
      { title: "WORKFLOW", width: 16, from: 56, cell: (run) => [run.workflow] },
      { title: "SPENT", width: 24, from: 96, cell: (run) => [spendText(run)] },
      { title: "STARTED", width: 8, from: 70, cell: (run) => [span("faint", ago(run.createdAt))] },
    ],
    panes: [{ title: "Main line", load: (run) => branchDetails(session.client, run.branchId) }],
    page: async (query) => ({
      items: await session.client.store.read(listRuns, query),
      total: await session.client.store.read(countRuns, query.words),
    }),
    id: (run) => run.runId,
    version: (run) => run.lastSeq,
    target: (run) => ({ run, branch: run.branchId }),
    open: (run) => session.openRun(run.runId),
  };
}
