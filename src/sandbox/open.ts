import { realpathSync } from "node:fs";
import { PassThrough } from "node:stream";
import { InputError, messageOf } from "../base/errors.ts";
import { bubblewrapProblem, openBubblewrap } from "./bubblewrap.ts";
import { type Container, openDocker, startContainer } from "./docker.ts";
import { engineProblem, hasImage, imageProblem } from "./docker-engine.ts";
import {
  type Access,
  type Backend,
  DEFAULT_IMAGE,
  type ExecResult,
  type RunOptions,
  SANDBOX_MODES,
  type Sandbox,
  type SandboxChoice,
  SandboxError,
  type SandboxProcess,
  type SandboxSpec,
  type StartOptions,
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
  if (spec.mode === "bubblewrap") {
    const problem = bubblewrapProblem();
    return (
      problem && `${problem.cause}. ${problem.remedy ? `Either ${problem.remedy}, or use` : "Use"} --sandbox docker.`
    );
  }
  if (spec.mode === "docker") return (await engineProblem()) ?? imageProblem(spec.image ?? DEFAULT_IMAGE);
  return process.platform === "win32" ? "Sandboxes need a POSIX shell. On Windows, use WSL." : undefined;
}

/** For use before any work is queued. There is no falling back to a weaker mode. */
export async function checkSandbox(spec: SandboxSpec): Promise<void> {
  const problem = await sandboxProblem(spec);
  if (problem) throw new InputError("sandbox_unavailable", problem);
}

/**
 * Turns what the user asked for into a spec that can be stored. A mode that was named is kept, and an image alone
 * means Docker. `fixture` says that only our bundled tasks and scripted model will run, which need no isolation.
 */
export async function resolveSandbox(
  { mode = "auto", ...settings }: Omit<SandboxSpec, "mode"> & { mode?: SandboxChoice },
  { fixture = false }: { fixture?: boolean } = {},
): Promise<SandboxSpec> {
  if (mode !== "auto") return { ...settings, mode };
  if (settings.image !== undefined) return { ...settings, mode: "docker" };
  const problem = bubblewrapProblem();
  if (!problem) return { ...settings, mode: "bubblewrap" };
  if (fixture) return { ...settings, mode: "subprocess" };
  const engineAnswers = (await engineProblem()) === undefined;
  if (engineAnswers && (await hasImage(DEFAULT_IMAGE))) return { ...settings, mode: "docker" };
  const docker = engineAnswers ? `Docker has no image ${DEFAULT_IMAGE}` : "no Docker engine answers";
  const remedies = [problem.remedy, `${engineAnswers ? "run" : "start Docker and run"} "meta-harness image build"`];
  throw new InputError(
    "sandbox_unavailable",
    `Code that a model writes needs an isolating sandbox, but ${problem.cause} and ${docker}.\n` +
      `Either ${remedies.filter(Boolean).join(", or ")}, or give --sandbox subprocess to let it reach your files and keys.`,
  );
}

function refusal(command: string): ExecResult | undefined {
  const tooLong = Buffer.byteLength(command) > MAX_COMMAND_BYTES;
  if (!tooLong && !command.includes("\0")) return undefined;
  const stderr = tooLong ? "The command is longer than 128 KiB. Put it in a file.\n" : "A command cannot hold NUL.\n";
  return { stdout: "", stderr, exitCode: 126, timedOut: false, truncated: false };
}

class ClosedError extends SandboxError {}

const asSandboxError = (cause: unknown, what: string): SandboxError =>
  cause instanceof SandboxError ? cause : new SandboxError(`${what}: ${messageOf(cause)}`, { cause });

function startProcess(
  exec: Backend["exec"],
  command: string,
  { signal, ...options }: StartOptions = {},
): SandboxProcess {
  const streams = { stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough() };
  // A write to a process that has ended is dropped; `ended` tells of the end.
  streams.stdin.on("error", () => {});
  const killer = new AbortController();
  const stop = signal ? AbortSignal.any([signal, killer.signal]) : killer.signal;
  const ended = exec(command, { ...options, streams, signal: stop })
    .then(
      ({ exitCode, exceeded }) => (exceeded ? { exitCode, exceeded } : { exitCode }),
      (error) => {
        if (stop.aborted || error instanceof ClosedError) return { exitCode: 137 };
        throw error;
      },
    )
    .finally(() => {
      streams.stdin.destroy();
      streams.stdout.end();
      streams.stderr.end();
    });
  const gone = ended.catch(() => {});
  async function kill(): Promise<void> {
    killer.abort();
    await gone;
  }
  return { ...streams, ended, kill };
}

/** Makes every mode behave alike: its faults are `SandboxError`s, and `close` first ends what still runs. */
async function open<Box extends Backend>(spec: SandboxSpec, start: () => Promise<Box>): Promise<Box & Sandbox> {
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
  async function exec(command: string, options: RunOptions = {}): Promise<ExecResult> {
    if (closed) throw new SandboxError("The sandbox is closed.");
    options.signal?.throwIfAborted();
    const refused = refusal(command);
    if (refused) {
      options.streams?.stderr.write(refused.stderr);
      return refused;
    }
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
    for (const stop of running.keys()) stop.abort(new ClosedError("The sandbox was closed during the command."));
    closed ??= Promise.allSettled(running.values()).then(() => box.close());
    return closed;
  }
  return { ...box, exec, start: (command, options) => startProcess(exec, command, options), close };
}

export function openContainer(settings: Omit<SandboxSpec, "mode">, access: Access = {}): Promise<Container> {
  return open({ ...settings, mode: "docker" }, () => startContainer(settings, access));
}

/**
 * Commands run in `folder`, which stays the caller's. Without one, `docker` gives a `Container`, and the other
 * modes are refused.
 */
export function openSandbox(spec: SandboxSpec, folder: string | undefined, access: Access = {}): Promise<Sandbox> {
  if (spec.mode === "docker" && folder === undefined) return openContainer(spec, access);
  return open(spec, () => {
    if (folder === undefined) throw new Error("it needs a workspace");
    const real = realpathSync(folder);
    if (spec.mode === "docker") return openDocker(spec, real, access);
    if (spec.mode === "subprocess") return openSubprocess(real, treeLimits(spec.limits), access);
    return openBubblewrap(real, treeLimits(spec.limits), spec.network === true, access);
  });
}
