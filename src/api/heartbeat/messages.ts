import type { Lease } from "../../store/operations/commit.ts";
import type { WorkerIdentity } from "../../store/operations/workers.ts";

export interface Guard {
  lease: Lease;
  step: string;
  timeoutMs: number;
}

export type Message =
  | { kind: "hold"; worker: WorkerIdentity; leases: readonly Lease[] }
  | { kind: "retire"; workerId: string }
  | { kind: "guard"; id: number; guard: Guard | undefined };

export interface ThreadData {
  location: string;
  /** The main thread counts it up while its event loop turns. */
  pulse: Int32Array;
}

export const PULSE_MS = 250;

/** Names a function on the main thread's `globalThis` that gives the id of the branch whose code is running. */
export const RUNNING_BRANCH = "meta-harness.running";
