import type { IndexConfig } from "@langchain/langgraph-checkpoint";
import type { Sandbox, SandboxSpec } from "../sandbox/sandbox.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import type { Clock } from "../store/clock.ts";
import type { Lease } from "../store/operations/commit.ts";
import type { WorkerIdentity } from "../store/operations/workers.ts";
import type { Database } from "../store/store.ts";
import type { WorkingCopy } from "../workspace/working-copy.ts";
import type { CodeRef } from "./client-api.ts";
import type { WarmThreads } from "./warm-threads.ts";
import type { Builtin } from "./workflow.ts";

export interface Random {
  /** Sixteen hex digits. */
  id(): string;
  fraction(): number;
}

export interface ClientPorts {
  database: Database;
  clock: Clock;
  random: Random;
  builtins: readonly Builtin[];
}

export type Log = (level: "info" | "warn" | "error", message: string, fields?: Record<string, unknown>) => void;

/** Keeps a worker's leases alive, whatever its event loop is doing. */
export interface Heartbeat {
  hold(leases: readonly Lease[]): void;
  /** Has the branch failed and the process ended if a step blocks the event loop past this. Gives the way to call it off. */
  guard(lease: Lease, step: string, timeoutMs: number): () => void;
  stop(): Promise<void>;
}

/** By a name that is the same wherever the code is loaded. */
export type ErrorClasses = ReadonlyMap<string, { prototype: object }>;

export interface LoadedCode {
  workflow: object;
  /** Those that the code and its packages declare. */
  errorClasses?: ErrorClasses;
  /** From the `langgraph.json` that the code was made from: how the store is searched, and who may call the server. */
  index?: IndexConfig;
  auth?: object;
  /** The name under which another worker finds the same workflow in this code. */
  exportOf(spawnable: object | string): string;
}

/** The outside world as a worker meets it. The app hands in the real one, and the simulator its own. */
export interface WorkerPorts extends ClientPorts {
  /** Where the database is, for steps that must keep it from outside programs. */
  location: string;
  log: Log;
  /** Shared by the workers of one client, which come and go with its calls. Without it a worker has its own. */
  warm?: WarmThreads;
  host: { hostname: string; pid: number; process: string; isDead(process: string): boolean };
  startHeartbeat(worker: WorkerIdentity): Heartbeat;
  /** A private copy of the tree. */
  openWorkspace(blobs: Blobs, tree: string): Promise<WorkingCopy>;
  openSandbox(spec: SandboxSpec, folder: string | undefined): Promise<Sandbox>;
  loadCode(ref: CodeRef, blobs: BlobReader): Promise<LoadedCode>;
}

/** Passing output for whoever watches in this process. None of it is stored. */
export interface Observer {
  onProgress?(branchId: string, text: string): void;
}
