export type Status = "created" | "running" | "waiting" | "completed" | "failed" | "cancelled";
export type BranchKind = "root" | "fork" | "child" | "successor";

/** Waits that `resume` ends. */
export type PauseReason = "spend_cap" | "credentials" | "outage";
export type WaitReason = "answer" | "timer" | "children" | PauseReason;

export interface WaitRequest {
  id: string;
  value: unknown;
}

export interface Waiting {
  reason: WaitReason;
  requests: WaitRequest[];
}

export interface Spend {
  costUsd: number;
  tokens: number;
  /** Of a worst case: its cost is unknown, and not nothing. */
  unpriced?: true;
}

/** Null is no cap. */
export interface SpendCap {
  maxCostUsd: number | null;
  maxTokens: number | null;
}

/** Times are milliseconds since the epoch, by the database's clock. */
export interface Run extends SpendCap {
  runId: string;
  name: string;
  /** A built-in's name, a file's name, or "import". */
  workflow: string;
  /** The newest branch of the main line, and its status. */
  branchId: string;
  status: Status;
  /** Settled spend, plus the worst case of each reservation that was never settled. */
  spentCostUsd: number;
  spentTokens: number;
  lastSeq: number;
  createdAt: number;
}

/** A branch without its values, cheap to list by the thousand. */
export interface BranchSummary {
  branchId: string;
  runId: string;
  name: string;
  kind: BranchKind;
  workflow: string;
  status: Status;
  leaseGeneration: number;
  leaseOwner: string | null;
  leaseExpiresAt: number | null;
  /** The branch that this one was forked from or spawned by. A successor has its predecessor's. */
  parentBranchId: string | null;
  parentCheckpointId: string | null;
  predecessorBranchId: string | null;
  successorBranchId: string | null;
  headCheckpointId: string | null;
  /** The head's step. */
  step: number | null;
  forkable: boolean;
  error: string | null;
  createdAt: number;
  endedAt: number | null;
}

export interface Branch extends BranchSummary {
  /** A graph's final state or a workflow's return value; null until the branch completes. */
  result: unknown;
  waiting: Waiting | null;
}

export interface Checkpoint {
  checkpointId: string;
  runId: string;
  branchId: string;
  parentCheckpointId: string | null;
  /** Counts from 0 along a branch's history, inherited checkpoints included. */
  step: number;
  /** The nodes to run next. Inside a subgraph, `outer/inner`. */
  next: string[];
  /** What was just committed: a workflow's step, or a graph's nodes. */
  label: string;
  leaseGeneration: number;
  /** The hash of the workspace's tree, if the branch has one. */
  workspace: string | null;
  createdAt: number;
}

export interface Event {
  seq: number;
  branchId: string;
  /** The checkpoint to fork from to do again what this event records. */
  checkpointId: string | null;
  type: string;
  /** As emitted. The runtime's and the built-ins' keys are snake_case. */
  data: unknown;
  at: number;
}

/** A long-term value that outlives runs: LangGraph's `config.store`, and what searches remember. */
export interface Item {
  namespace: string[];
  key: string;
  value: unknown;
  createdAt: number;
  updatedAt: number;
}

export interface WorkerRecord {
  workerId: string;
  hostname: string;
  pid: number;
  /** Tells this process from any other that had or will have its pid. */
  process: string;
  concurrency: number;
  /** Set if it works for one run alone. */
  runId: string | null;
  startedAt: number;
  seenAt: number;
  /** Seen within its lease's length. */
  alive: boolean;
}

export const isEnded = (status: Status): boolean =>
  status === "completed" || status === "failed" || status === "cancelled";

export const needsPerson = (reason: WaitReason): boolean => reason !== "timer" && reason !== "children";
