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
}

export interface ExecOptions {
  timeoutMs?: number;
  stdin?: string;
  /** Added to a clean environment: nothing of the worker's own reaches a command. */
  env?: Record<string, string>;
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
}

export interface Sandbox {
  readonly mode: SandboxMode;
  /** Runs a shell command in the sandbox's folder. A command that fails is a result, not an error. */
  exec(command: string, options?: ExecOptions): Promise<ExecResult>;
  close(): Promise<void>;
}
