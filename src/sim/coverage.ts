export const FAULTS = [
  "crash",
  "crash_before_reply",
  "crash_mid_step",
  "stall",
  "stall_before_reply",
  "clock_skew",
  "missed_heartbeat",
  "failed_commit",
  "lost_reply",
  "lost_notification",
  "doubled_notification",
  "reordered_notification",
  "full_disk",
  "cancel",
  "prune",
  "shutdown",
  "database_outage",
  "restart_everything",
] as const;

export const RARE_PATHS = [
  "stale_write_refused",
  "stale_write_after_completion",
  "cancel_beat_commit",
  "completion_beat_cancel",
  "cancel_reached_child",
  "commit_retried_after_lost_reply",
  "lease_taken_over",
  "expired_lease_renewed",
  "orphan_requeued",
  "dead_owner_requeued",
  "handed_back",
  "made_way_for_suspect",
  "failed_for_crashes",
  "step_ran_again",
  "step_retried",
  "need_met_before_waiting",
  "woken_by_answer",
  "woken_by_children",
  "woken_by_timer",
  "woken_by_resume",
  "resumed_after_failure",
  "failed_child_retried",
  "fork_of_live_branch",
  "fork_of_fork",
  "fork_adopted_child",
  "turn_queued_behind_live_turn",
  "workspace_restored_mid_run",
  "graph_resumed_mid_run",
  "graph_forked",
  "run_pruned_beside_live_work",
  "request_met_pruned_run",
  "subscriber_reconnected",
] as const;

export type FaultKind = (typeof FAULTS)[number];
export type RarePath = (typeof RARE_PATHS)[number];
export type Counts = Partial<Record<FaultKind | RarePath, number>>;

export function addCounts(total: Counts, more: Counts): void {
  for (const name of Object.keys(more) as (keyof Counts)[]) total[name] = (total[name] ?? 0) + (more[name] ?? 0);
}
