import type { Status } from "../store/records.ts";

export const TRACE_FORMAT = "meta-harness-trace";

interface Entry {
  /** Virtual time since the seed began. It never falls from one entry to the next. */
  at_ms: number;
  /** One of the trace's `workers`, or null for what a client, the database or a checker did. */
  worker: string | null;
  /** A line for people. */
  detail?: string;
}

interface OnBranch {
  /** Short and unique within the trace. */
  branch: string;
  /** The fence that the worker holds; for a `status` entry, the branch's fence after the change. */
  fence: number;
}

export type TraceEntry = Entry &
  (
    | ({ kind: "claim" | "renew"; expires_ms: number } & OnBranch)
    | ({ kind: "commit"; step: number } & OnBranch)
    /** The store turned down a write under a stale fence. */
    | ({ kind: "refused" } & OnBranch)
    /** The branch was made, or moved to a status in which nobody holds its lease. */
    | ({ kind: "status"; status: Exclude<Status, "running"> } & OnBranch)
    | { kind: "fault"; fault: string; branch?: string }
    | { kind: "violation"; invariant: string; branch?: string }
    | { kind: "note" }
  );

/** What `sim --export` writes and `replay` shows. An entry's index is its step. */
export interface Trace {
  format: typeof TRACE_FORMAT;
  version: 1;
  seed: number;
  /** The planted bug, if the seed ran with one. */
  bug: string | null;
  /** What the seed drew, such as the lease's length and the faults that were on. */
  plan: Record<string, string | number | boolean>;
  /** One lane each. A restarted worker keeps its name. */
  workers: string[];
  entries: TraceEntry[];
}
