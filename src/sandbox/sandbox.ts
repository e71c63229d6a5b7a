import { MetaHarnessError } from "../base/errors.ts";

export const SANDBOX_MODES = ["subprocess", "bubblewrap", "docker"] as const;
export type SandboxMode = (typeof SANDBOX_MODES)[number];

export interface Limits {
  memoryMb?: number;
  cpus?: number;
  processes?: number;
}

/** Plain data, stored with a branch, from which any worker opens the same sandbox. */
export interface SandboxSpec {
  mode: SandboxMode;
  limits?: Limits;
  /** For `docker`. */
  image?: string;
  /** Off by default in the isolating modes. */
  network?: boolean;
  /** For a container without a workspace. Each defaults to the image's own. */
  workdir?: string;
  user?: string;
  /** For every command. It is stored, so it is no place for a key. */
  env?: Record<string, string>;
}

export interface ExecOptions {
  timeoutMs?: number;
  stdin?: string;
  /** Added to a clean environment: nothing of the worker's own reaches a command. */
  env?: Record<string, string>;
  /** Ends the command and all its processes; `exec` then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** For each stream. Longer output keeps its start and end, with a mark between. */
  maxOutputBytes?: number;
}

export interface ExecResult {
  stdout: string;
  stderr: string;
  exitCode: number;
  timedOut: boolean;
  truncated: boolean;
  /** The limit for which the command was stopped. */
  exceeded?: "memory" | "processes";
}

export interface Sandbox {
  readonly mode: SandboxMode;
  /** Runs a shell command in the sandbox's folder. A command that fails is a result, not an error. */
  exec(command: string, options?: ExecOptions): Promise<ExecResult>;
  close(): Promise<void>;
}

/** The sandbox did not start, or died. That says nothing of the work that ran in it. */
export class SandboxError extends MetaHarnessError {
  override name = "SandboxError";

  constructor(message: string, options?: ErrorOptions) {
    super("sandbox_failed", message, options);
  }
}

/** Where the isolating modes show the folder, so that no output holds a claim's private path. */
export const WORKSPACE_MOUNT = "/workspace";

/** A name goes into a URL's path and a Dockerfile as it is. */
export const IMAGE_NAME = /^(?!.*\.\.)\w[\w.:/@-]*$/;

export const DEFAULT_IMAGE = "meta-harness-sandbox:1";

/** The same in every mode, so that a command's output depends on nothing of the worker's. */
export const BASE_ENV = { LANG: "C.UTF-8", TERM: "dumb", NO_COLOR: "1", PYTHONDONTWRITEBYTECODE: "1" };
