// A sandbox runs shell commands in one folder. `bubblewrap` and `docker` isolate them from the host's files, keys and
// network; `subprocess` only keeps honest commands apart. `open.ts` opens one, and gives all three the same behaviour.
import type { Readable, Writable } from "node:stream";
import { MetaHarnessError } from "../base/errors.ts";

export const SANDBOX_MODES = ["subprocess", "bubblewrap", "docker"] as const;
export type SandboxMode = (typeof SANDBOX_MODES)[number];

/** What a user may ask for. `resolveSandbox` turns `auto` into a mode before anything is stored. */
export const SANDBOX_CHOICES = ["auto", ...SANDBOX_MODES] as const;
export type SandboxChoice = (typeof SANDBOX_CHOICES)[number];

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

/** What a sandbox gets of this host besides its folder. It is never stored. `subprocess` can hide nothing. */
export interface Access {
  /** A plain path is shown at that same path. */
  readOnly?: readonly (string | { from: string; to: string })[];
  /** Covered wherever a mount would show them. */
  hide?: readonly string[];
  /** A Unix socket that is listening, in a private folder. Commands reach it at the sandbox's `endpoint`. */
  socket?: string;
  /** Where the virtual environment and `node_modules` are looked for. The working folder by default. */
  project?: string;
  /** Imports that lead into the user's folder `original`, as an editable install does, get `copy` instead. */
  shadow?: { original: string; copy: string };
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

export interface StartOptions extends Pick<ExecOptions, "env" | "signal"> {
  /** For a container without a workspace. */
  user?: string;
}

/** A command that is still running. It blocks on output that nobody reads. */
export interface SandboxProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Once none of its processes is left. A killed one exits 137. Rejects only with a `SandboxError`. */
  readonly ended: Promise<Pick<ExecResult, "exitCode" | "exceeded">>;
  kill(): Promise<void>;
}

export interface Sandbox {
  readonly mode: SandboxMode;
  /** Runs a shell command in the sandbox's folder. A command that fails is a result, not an error. */
  exec(command: string, options?: ExecOptions): Promise<ExecResult>;
  /** Starts a command that is talked to while it runs. The signal, like `close`, kills it. */
  start(command: string, options?: StartOptions): SandboxProcess;
  /** `http://127.0.0.1:PORT`, if the sandbox was given a socket. */
  readonly endpoint?: string;
  /** A path of the host, in the folder or a read-only mount, as commands see it. */
  pathTo(hostPath: string): string;
  close(): Promise<void>;
}

export interface RunOptions extends ExecOptions {
  /** In place of `stdin`, and besides the excerpts in the result. The caller ends the two outputs. */
  streams?: { stdin: Readable; stdout: Writable; stderr: Writable };
}

/** What each mode provides. `open.ts` builds the rest of a `Sandbox` on it. */
export interface Backend extends Omit<Sandbox, "start" | "exec"> {
  exec(command: string, options: RunOptions): Promise<ExecResult>;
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

/** Where they show what meta-harness itself puts there. */
export const OURS = "/run/meta-harness";

/** A name goes into a URL's path and a Dockerfile as it is. */
export const IMAGE_NAME = /^(?!.*\.\.)\w[\w.:/@-]*$/;

export const DEFAULT_IMAGE = "meta-harness-sandbox:1";

/** The same in every mode, so that a command's output depends on nothing of the worker's. */
export const BASE_ENV = { LANG: "C.UTF-8", TERM: "dumb", NO_COLOR: "1", PYTHONDONTWRITEBYTECODE: "1" };
