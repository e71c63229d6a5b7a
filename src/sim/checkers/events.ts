import type { Event } from "../../store/records.ts";
import type { Journal } from "../journal.ts";
import type { EventFacts } from "../world/tables.ts";
import type { Move, Transaction } from "./ledger.ts";

function eventFor({ before, after }: Move): string | undefined {
  if (!before) return "branch_created";
  if (after.status === "running") return after.fence === before.fence ? undefined : "claimed";
  if (after.status === before.status) return undefined;
  if (after.status !== "created") return after.status;
  return before.status === "waiting" ? "woken" : "released";
}

/** I7: a run's log is 1..n, has every transition and checkpoint, and is exactly what its subscriber sees. */
export class EventLogs {
  private readonly logs = new Map<string, EventFacts[]>();

  constructor(private readonly journal: Journal) {}

  lengthOf(runId: string): number {
    return this.logs.get(runId)?.length ?? 0;
  }

  check({ events, moves, checkpoints, removedRuns }: Transaction): void {
    const { journal, logs } = this;
    for (const event of events) {
      const log = logs.get(event.run_id) ?? [];
      logs.set(event.run_id, log);
      if (event.seq !== log.push(event)) journal.violate("I7", `Event ${event.seq} follows ${log.length - 1}.`);
    }
    for (const move of moves) {
      const [type, { id, label }] = [eventFor(move), move.branch];
      if (type && !events.some((event) => event.branch_id === id && event.type === type)) {
        journal.violate("I7", `${label} became ${move.after.status} without a "${type}" event.`, label);
      }
    }
    for (const { id, step } of checkpoints) {
      if (!events.some((event) => event.checkpoint_id === id && event.type === "checkpoint")) {
        journal.violate("I7", `The checkpoint at step ${step} has no event.`);
      }
    }
    for (const runId of removedRuns) logs.delete(runId);
  }

  checkReceived(runId: string, lastSeen: number, { seq, type, branchId }: Event): void {
    const stored = this.logs.get(runId)?.[seq - 1];
    if (seq !== lastSeen + 1) this.journal.violate("I7", `A subscriber saw event ${seq} after ${lastSeen}.`);
    else if (this.logs.has(runId) && (stored?.type !== type || stored.branch_id !== branchId)) {
      this.journal.violate("I7", `A subscriber saw an event ${seq} that was never committed.`);
    }
  }
}
