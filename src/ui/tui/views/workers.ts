import type { BranchSummary, WorkerRecord } from "../../../store/records.ts";
import { ago, facts, heading } from "../format.ts";
import type { Session } from "../session.ts";
import { span } from "../text.ts";
import type { PaneContent, View } from "../view.ts";

export function workersView(session: Session): View<WorkerRecord> {
  const held = ({ workerId }: WorkerRecord): BranchSummary[] =>
    [...(session.watch?.branches.values() ?? [])].filter(
      ({ status, leaseOwner }) => status === "running" && leaseOwner === workerId,
    );

  async function details(worker: WorkerRecord): Promise<PaneContent> {
    const about = facts({
      id: worker.workerId,
      process: `${worker.pid} on ${worker.hostname}`,
      started: ago(worker.startedAt),
      "works for": worker.runId ? `run ${worker.runId}` : "every run",
    });
    const leases = held(worker).map(({ name, leaseGeneration }) => [name, span("accent", `  gen ${leaseGeneration}`)]);
    return {
      lines: [...about, ...(leases.length > 0 ? heading(`Leases in ${session.watch?.run.name}`) : []), ...leases],
    };
  }

  return {
    title: () => "Workers",
    empty: "No worker has joined this database. Press w to start one, or run: meta-harness worker",
    hints: { w: "start a worker" },
    columns: [
      { title: "WORKER", cell: (worker) => [worker.workerId] },
      { title: "STATE", width: 7, cell: ({ alive }) => [alive ? span("good", "● alive") : span("bad", "✗ gone")] },
      { title: "HOST", width: 18, from: 90, cell: (worker) => [worker.hostname] },
      { title: "PID", width: 8, from: 56, cell: (worker) => [String(worker.pid)] },
      { title: "SLOTS", width: 5, from: 56, cell: (worker) => [String(worker.concurrency)] },
      { title: "SEEN", width: 8, cell: (worker) => [span("faint", ago(worker.seenAt))] },
    ],
    panes: [{ title: "Details", load: details }],
    load: async () => (session.workers ?? []).toSorted((a, b) => Number(b.alive) - Number(a.alive)),
    id: (worker) => worker.workerId,
    version: (worker) => worker,
    text: (worker) => `${worker.workerId} ${worker.hostname} ${worker.pid} ${worker.alive ? "alive" : "gone"}`,
    target: (worker) => ({ worker: worker.workerId }),
  };
}
