// Outside programs that run with the user's own trust: proposers, evaluators, git.
import { messageOf } from "../base/errors.ts";
import { bubblewrapProblem, hidingArguments } from "./bubblewrap.ts";
import { type ExecOptions, type ExecResult, SandboxError } from "./sandbox.ts";
import { pathWithNode } from "./scratch.ts";
import { supervise } from "./supervise.ts";

interface ProgramOptions extends Omit<ExecOptions, "env"> {
  cwd?: string;
  /** The whole environment; this process's by default. */
  env?: Record<string, string | undefined>;
  /** How long it has between SIGTERM and SIGKILL, to remove what it made. */
  graceMs?: number;
  /** Runs it under bubblewrap, where these paths and all scratch folders but `cwd` and `show` are out of sight. */
  hide?: readonly string[];
  show?: readonly string[];
  /** Gets all of stdout as it comes, whatever `maxOutputBytes` keeps. */
  onStdout?(chunk: Buffer): void;
}

/** Whether `hide` can be honoured here. */
export const canHidePaths = (): boolean => bubblewrapProblem() === undefined;

/** As in a shell, a program that is missing exits 127 and one that cannot be run 126. */
export async function runProgram(
  file: string,
  args: readonly string[],
  { hide, show = [], env = process.env, graceMs = 2_000, ...options }: ProgramOptions = {},
): Promise<ExecResult> {
  const launch = { ...options, graceMs, env: { ...env, PATH: pathWithNode(env.PATH) } };
  if (hide) {
    const problem = bubblewrapProblem();
    if (problem) throw new SandboxError(`${problem.cause}, so no path can be hidden.`);
    const hiding = hidingArguments(hide, options.cwd ?? process.cwd(), show);
    const program = ["/bin/sh", "-c", 'exec "$0" "$@"', file, ...args];
    return supervise({ ...launch, file: "bwrap", args: [...hiding, ...program], wrapped: true });
  }
  try {
    return await supervise({ ...launch, file, args });
  } catch (error) {
    options.signal?.throwIfAborted();
    const { code, originalMessage } = error as { code?: string; originalMessage?: string };
    if (code !== "ENOENT" && code !== "EACCES" && code !== "E2BIG") throw error;
    const stderr = `${file} could not be started: ${originalMessage ?? messageOf(error)}\n`;
    return { stdout: "", stderr, exitCode: code === "ENOENT" ? 127 : 126, timedOut: false, truncated: false };
  }
}
