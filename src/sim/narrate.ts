// Turns what the ledger saw into trace entries and counts of rare paths. Nothing here judges.
import type { Lease } from "../store/operations/commit.ts";
import { isLive, type KnownBranch, type Ledger, type Transaction } from "./checkers/ledger.ts";
import type { RarePath } from "./coverage.ts";
import type { Journal } from "./journal.ts";
import type { Actor } from "./world/scheduler.ts";
import { EPOCH_MS } from "./world/tables.ts";

const BY_CAUSE: Record<string, RarePath> = {
  lease_expired: "orphan_requeued",
  owner_died: "dead_owner_requeued",
  shutdown: "handed_back",
  make_way: "made_way_for_suspect",
  answer: "woken_by_answer",
  children: "woken_by_children",
  timer: "woken_by_timer",
  resume: "woken_by_resume",
};

function pathOfNew(branch: KnownBranch, ledger: Ledger): RarePath | undefined {
  if (branch.kind === "child") return branch.base_id === null ? undefined : "fork_adopted_child";
  if (branch.kind === "fork") {
    const parent = ledger.branch(branch.parent_id as string);
    if (parent.kind === "fork") return "fork_of_fork";
    return isLive(parent) ? "fork_of_live_branch" : undefined;
  }
  if (branch.kind === "root") return undefined;
  if (branch.scope !== branch.id) return branch.isChild ? "failed_child_retried" : "resumed_after_failure";
  return isLive(ledger.branch(branch.predecessor_id as string)) ? "turn_queued_behind_live_turn" : undefined;
}

function markPaths(
  { writer, isEmpty, moves, events, removedRuns, now }: Transaction,
  ledger: Ledger,
  journal: Journal,
): void {
  if (writer && isEmpty && writer.before.status !== "running") journal.mark("commit_retried_after_lost_reply");
  if (removedRuns.length > 0 && ledger.live.size > 0) journal.mark("run_pruned_beside_live_work");
  for (const { before, after } of moves) {
    if (before?.status !== "running" || after.status !== "running") continue;
    if (after.fence > before.fence) journal.mark("lease_taken_over");
    else if ((before.lease_expires_at ?? 0) <= now && (after.lease_expires_at ?? 0) > now) {
      journal.mark("expired_lease_renewed");
    }
  }
  for (const [index, { type, data, branch }] of events.entries()) {
    const previous = events[index - 1];
    let path: RarePath | undefined;
    if (type === "branch_created") path = pathOfNew(branch, ledger);
    else if (type === "woken" && previous?.type === "waiting") path = "need_met_before_waiting";
    else if (type === "woken" || type === "released") path = BY_CAUSE[JSON.parse(data).cause];
    else if (type === "step_retry") path = "step_retried";
    else if (type === "failed" && !writer) path = "failed_for_crashes";
    else if (type === "cancelled" && branch.isChild && previous?.type === "cancelled") path = "cancel_reached_child";
    if (path) journal.mark(path);
  }
}

export function noteTransaction(transaction: Transaction, ledger: Ledger, journal: Journal): void {
  markPaths(transaction, ledger, journal);
  if (!journal.traces) return;
  const worker = transaction.actor.lane;
  for (const { branch_id, step, fence } of transaction.writer ? transaction.checkpoints : []) {
    journal.add({ kind: "commit", worker, branch: ledger.branch(branch_id).label, fence, step });
  }
  for (const { branch, before, after } of transaction.moves) {
    const { status, fence, lease_expires_at } = after;
    const entry = { worker, branch: branch.label, fence };
    if (status !== "running") {
      if (status !== before?.status) journal.add({ kind: "status", ...entry, status });
    } else if (fence !== before?.fence || (lease_expires_at !== before.lease_expires_at && branch.status === status)) {
      const kind = fence === before?.fence ? "renew" : "claim";
      journal.add({ kind, ...entry, expires_ms: (lease_expires_at ?? 0) - EPOCH_MS });
    }
  }
  for (const _ of transaction.removedRuns) journal.add({ kind: "note", worker, detail: "a finished run is pruned" });
}

export function noteRefusal(actor: Actor, { branchId, fence }: Lease, ledger: Ledger, journal: Journal): void {
  const { label, status, fence: newest } = ledger.branch(branchId);
  journal.mark("stale_write_refused");
  if (status === "cancelled") journal.mark("cancel_beat_commit");
  if (status === "completed" && newest > fence) journal.mark("stale_write_after_completion");
  journal.add({ kind: "refused", worker: actor.lane, branch: label, fence });
}
