import type { Control } from "../runtime/client-api.ts";
import type { Branch } from "../store/records.ts";

export interface DriveOptions {
  concurrency?: number;
  /** Hands the run's branches back and returns. */
  signal?: AbortSignal;
  onProgress?(branchId: string, text: string): void;
}

export interface WorkOptions {
  workerId?: string;
  concurrency?: number;
  leaseMs?: number;
  exitWhenIdle?: boolean;
  signal?: AbortSignal;
}

export interface AppClient extends Control {
  /** Works for the branch's run alone, in this process, until the branch has settled. */
  drive(branch: string, options?: DriveOptions): Promise<Branch>;
  /** Works for every run until the signal fires. */
  work(options?: WorkOptions): Promise<void>;
  close(): Promise<void>;
}

export declare function openClient(options?: { db?: string }): Promise<AppClient>;
