import { realpathSync } from "node:fs";
import { InputError, messageOf } from "../base/errors.ts";
import { bubblewrapProblem, openBubblewrap } from "./bubblewrap.ts";
import { type Container, openDocker, startContainer } from "./docker.ts";
import { engineProblem, imageProblem } from "./docker-engine.ts";
import {
  DEFAULT_IMAGE,
  type ExecOptions,
  type ExecResult,
  SANDBOX_MODES,
  type Sandbox,
  SandboxError,
  type SandboxSpec,
} from "./sandbox.ts";
import { openSubprocess, treeLimits } from "./subprocess.ts";

export type { Container };

/** Linux takes no longer argument. */
const MAX_COMMAND_BYTES = 128 * 1024 - 1;

const LEAST_LIMITS = { memoryMb: 16, cpus: 0.01, processes: 16 };

/** Why the sandbox cannot be opened on this host, and what to do; `undefined` if it can. */
async function sandboxProblem(spec: SandboxSpec): Promise<string | undefined> {
  if (!SANDBOX_MODES.includes(spec.mode)) return `There is no sandbox "${spec.mode}". Use ${SANDBOX_MODES.join(", ")}.`;
  for (const [name, least] of Object.entries(LEAST_LIMITS)) {
    const value = spec.limits?.[name as keyof typeof LEAST_LIMITS];
    if (value === undefined || (value >= least && (name === "cpus" || Number.isSafeInteger(value)))) continue;
    return `The sandbox limit ${name} is ${value}. Give ${name === "cpus" ? "a" : "a whole"} number of at least ${least}.`;
  }
  if (spec.mode === "bubblewrap") return bubblewrapProblem();
  if (spec.mode === "docker") return (await engineProblem()) ?? imageProblem(spec.image ?? DEFAULT_IMAGE);
  return process.platform === "win32" ? "Sandboxes need a POSIX shell. On Windows, use WSL." : undefined;
}

/** For use before any work is queued. There is no falling back to a weaker mode. */
export async function checkSandbox(spec: SandboxSpec): Promise<void> {
  const problem = await sandboxProblem(spec);
  if (problem) throw new InputError("sandbox_unavailable", problem);
}

function refusal(command: string): ExecResult | undefined {
  const tooLong = Buffer.byteLength(command) > MAX_COMMAND_BYTES;
  if (!tooLong && !command.includes("\0")) return undefined;
  const stderr = tooLong ? "The command is longer than 128 KiB. Put it in a file.\n" : "A command cannot hold NUL.\n";
  return { stdout: "", stderr, exitCode: 126, timedOut: false, truncated: false };
}

const asSandboxError = (cause: unknown, what: string): SandboxError =>
  cause instanceof SandboxError ? cause : new SandboxError(`${what}: ${messageOf(cause)}`, { cause });

/** Gives every mode the same manners: its faults are `SandboxError`s, and `close` first ends what still runs. */
async function open<Box extends Sandbox>(spec: SandboxSpec, start: () => Box | Promise<Box>): Promise<Box> {
  let box: Box;
  try {
    const problem = await sandboxProblem(spec);
    if (problem) throw new SandboxError(problem);
    box = await start();
  } catch (cause) {
    throw asSandboxError(cause, `The ${spec.mode} sandbox did not start`);
  }

  const running = new Map<AbortController, Promise<unknown>>();
  let closed: Promise<void> | undefined;
  async function exec(command: string, options: ExecOptions = {}): Promise<ExecResult> {
    if (closed) throw new SandboxError("The sandbox is closed.");
    options.signal?.throwIfAborted();
    const refused = refusal(command);
    if (refused) return refused;
    const stop = new AbortController();
    const forward = (): void => stop.abort(options.signal?.reason);
    options.signal?.addEventListener("abort", forward);
    try {
      const result = box.exec(command, { ...options, env: { ...spec.env, ...options.env }, signal: stop.signal });
      running.set(stop, result);
      return await result;
    } catch (cause) {
      stop.signal.throwIfAborted();
      throw asSandboxError(cause, `The ${spec.mode} sandbox failed`);
    } finally {
      running.delete(stop);
      options.signal?.removeEventListener("abort", forward);
    }
  }
  function close(): Promise<void> {
    for (const stop of running.keys()) stop.abort(new SandboxError("The sandbox was closed during the command."));
    closed ??= Promise.allSettled(running.values()).then(() => box.close());
    return closed;
  }
  return { ...box, exec, close };
}

export function openContainer(settings: Omit<SandboxSpec, "mode">): Promise<Container> {
  return open({ ...settings, mode: "docker" }, () => startContainer(settings));
}

/**
 * Commands run in `folder`, which stays the caller's. Without one, `docker` gives a `Container`, and the other
 * modes are refused.
 */
export function openSandbox(spec: SandboxSpec, folder: string | undefined): Promise<Sandbox> {
  if (spec.mode === "docker" && folder === undefined) return openContainer(spec);
  return open(spec, () => {
    if (folder === undefined) throw new Error("it needs a workspace");
    const real = realpathSync(folder);
    if (spec.mode === "docker") return openDocker(spec, real);
    if (spec.mode === "subprocess") return openSubprocess(real, treeLimits(spec.limits));
    return openBubblewrap(real, treeLimits(spec.limits), spec.network === true);
  });
}
