// Runs one program on this host to its end, and leaves none of its processes behind.
import { once } from "node:events";
import { constants } from "node:os";
import { type Ending, Transcript } from "./excerpt.ts";
import { currentProcess, identityOf, processRow } from "./host-process.ts";
import { signalOnDeath } from "./lifeline.ts";
import { closeAll, openInput, openPipe, openStreamedInput } from "./pipes.ts";
import { awaitTree, killTree, MARK, membersOf, type ProcessTree, signal } from "./process-tree.ts";
import type { ExecOptions, ExecResult, RunOptions } from "./sandbox.ts";
import { recordRunning } from "./scratch.ts";
import { type TreeLimits, watchTree } from "./watchdog.ts";

export interface Launch extends Omit<RunOptions, "env"> {
  file: string;
  args: readonly string[];
  cwd?: string;
  /** The whole environment. */
  env: Record<string, string | undefined>;
  limits?: TreeLimits;
  /** Time between SIGTERM and SIGKILL. Without it there is no SIGTERM. */
  graceMs?: number;
  /** The first process is a wrapper that would take the rest with it, so SIGTERM passes it by. */
  wrapped?: boolean;
  aliases?: Record<string, string>;
  /** Open in the program as descriptor 3. */
  extraDescriptor?: number;
  onStdout?(chunk: Buffer): void;
}

let launched = 0;

const TICK_MS = 100;

/**
 * Counts only time in which this process could attend to the command. While the event loop is blocked or the process
 * is stopped, a command may have ended unseen, or be waiting for its output to be read.
 */
function countDown(limitMs: number, expire: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  let lastLook: NodeJS.Immediate | undefined;
  function wait(leftMs: number): void {
    // Timers run before an exit is heard of, so expiry waits for one more turn of the loop.
    if (leftMs <= 0) lastLook = setImmediate(expire);
    else {
      const start = performance.now();
      const tick = (): void => wait(leftMs - Math.min(performance.now() - start, 2 * TICK_MS));
      timer = setTimeout(tick, Math.min(leftMs, TICK_MS));
    }
  }
  wait(limitMs);
  return () => {
    clearTimeout(timer);
    clearImmediate(lastLook);
  };
}

/** Calls `stop` at the time-out or the signal. Gives the function that withdraws both. */
export function onDeadline(
  { timeoutMs, signal }: Pick<ExecOptions, "timeoutMs" | "signal">,
  stop: (why: Partial<Ending>) => void,
): () => void {
  const abort = (): void => stop({});
  const cancel = timeoutMs === undefined ? undefined : countDown(timeoutMs, () => stop({ timedOut: true }));
  signal?.addEventListener("abort", abort);
  if (signal?.aborted) abort();
  return () => {
    cancel?.();
    signal?.removeEventListener("abort", abort);
  };
}

async function stopTree(tree: ProcessTree & { leader: number }, { graceMs, wrapped }: Launch): Promise<void> {
  if (graceMs) {
    const targets = wrapped ? membersOf(tree).filter((pid) => pid !== tree.leader) : [-tree.leader];
    for (const pid of targets) signal(pid, "SIGTERM");
    await awaitTree(tree, graceMs);
  }
  await killTree(tree);
}

/** Throws the system's error if the program cannot be started. */
export async function supervise(launch: Launch): Promise<ExecResult> {
  const { execa } = await import("execa");
  launch.signal?.throwIfAborted();
  const transcript = new Transcript(launch.maxOutputBytes, launch.aliases);
  const { streams } = launch;
  const stdout = openPipe((chunk) => {
    transcript.stdout.write(chunk);
    launch.onStdout?.(chunk);
  }, streams?.stdout);
  const stderr = openPipe((chunk) => transcript.stderr.write(chunk), streams?.stderr);
  const stdin = streams ? openStreamedInput(streams.stdin) : openInput(launch.stdin);
  const descriptors = [stdin, stdout.writeEnd, stderr.writeEnd];
  const mark = `${currentProcess()}:${launched++}:`;
  let child: ReturnType<typeof execa>;
  try {
    child = execa(launch.file, launch.args, {
      cwd: launch.cwd,
      env: { ...launch.env, [MARK]: mark },
      extendEnv: false,
      // execa's types list only the descriptors 0 to 9.
      stdio: descriptors.concat(launch.extraDescriptor ?? []) as [0, 1, 2],
      detached: true,
      reject: false,
    });
  } finally {
    closeAll(descriptors);
  }
  const leader = child.pid;
  if (leader === undefined) throw await child;

  const tree = { leader, mark, startedAt: (processRow(leader) ?? processRow(process.pid))?.startedAt ?? 0 };
  const ending: Ending = { exitCode: 0, timedOut: false };
  let stopping: Promise<void> | undefined;
  function stop(why: Partial<Ending>): void {
    if (stopping) return;
    Object.assign(ending, why);
    stopping = stopTree(tree, launch);
  }

  const withdrawals: (() => void)[] = [];
  try {
    withdrawals.push(signalOnDeath(leader, launch.graceMs ? "TERM" : "KILL"), onDeadline(launch, stop));
    const identity = identityOf(leader);
    if (identity) withdrawals.push(recordRunning(`group-${identity}`, String(launch.graceMs ?? 0)));
    if (launch.limits) {
      withdrawals.push(watchTree({ tree, limits: launch.limits, onExceeded: (exceeded) => stop({ exceeded }) }));
    }
    const [code, name] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    ending.exitCode = code ?? 128 + constants.signals[name];
  } finally {
    stop({});
    await stopping;
    for (const withdraw of withdrawals) withdraw();
    stdout.drain();
    stderr.drain();
  }
  launch.signal?.throwIfAborted();
  return transcript.result(ending.timedOut ? { ...ending, exitCode: ending.exitCode || 137 } : ending);
}
