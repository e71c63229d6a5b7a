import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { HAS_PROC } from "./host-process.ts";
import { pythonPath, shadowOf, withToolchains } from "./imports.ts";
import { relayOnHost } from "./relay.ts";
import { type Access, BASE_ENV, type Backend, type Limits } from "./sandbox.ts";
import { ownScratch, pathWithNode, removeFolder, scratchFolder } from "./scratch.ts";
import { supervise } from "./supervise.ts";
import { findToolchains } from "./toolchains.ts";
import type { TreeLimits } from "./watchdog.ts";

/** Node reserves about half of this before it has run a line. */
const RESERVED_MB = 1024;
const THREADS_A_PROCESS = 16;

export const treeLimits = (limits: Limits = {}): TreeLimits => ({
  memoryMb: limits.memoryMb ?? 2048,
  processes: limits.processes ?? 512,
});

/** Runs `$1` in bash, or in `sh` where there is none. If memory runs out, the kernel ends it before anything else. */
export const RUN_COMMAND = [
  "{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null",
  'command -v bash >/dev/null && exec bash -c "$1"',
  'exec sh -c "$1"',
].join("; ");

/**
 * The arguments for `sh`. The kernel's limits are set loosely, behind the watchdog's: they count memory that is only
 * reserved, and every thread of the user, but they hold between two of its looks.
 */
export function shellArguments(command: string, { memoryMb, processes }: TreeLimits): string[] {
  const limits = ["ulimit -c 0"];
  if (HAS_PROC) {
    const running = Number(/\/(\d+)/.exec(readFileSync("/proc/loadavg", "utf8"))?.[1]);
    const threads = running + Math.max(processes * THREADS_A_PROCESS, 4096);
    // dash calls the second limit -p.
    limits.push(`ulimit -d ${(2 * memoryMb + RESERVED_MB) * 1024}`, `ulimit -u ${threads} || ulimit -p ${threads}`);
  }
  return ["-c", `{ ${limits.join("; ")}; } 2>/dev/null; ${RUN_COMMAND}`, "sh", command];
}

/** A command may have removed or closed a folder. That is its own doing, and must not pass for a broken sandbox. */
export function reopen(...folders: string[]): void {
  for (const folder of folders) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    chmodSync(folder, 0o700);
  }
}

export async function openSubprocess(folder: string, limits: TreeLimits, access: Access): Promise<Backend> {
  const relay = access.socket === undefined ? undefined : await relayOnHost(access.socket);
  const own = scratchFolder("box");
  const [home, temporary] = [join(own, "home"), join(own, "tmp")];
  const toolchains = await findToolchains(access);
  const python = pythonPath(toolchains, shadowOf(access, folder), own, resolve).join(":");
  const env = {
    ...BASE_ENV,
    ...toolchains.env,
    ...(python ? { PYTHONPATH: python } : undefined),
    PATH: pathWithNode(
      [...new Set([...toolchains.path, ...(process.env.PATH?.split(":") ?? [])])].join(":") || undefined,
    ),
    HOME: home,
    TMPDIR: temporary,
  };
  return {
    mode: "subprocess",
    endpoint: relay?.endpoint,
    pathTo: (hostPath) => resolve(hostPath),
    exec(command, options) {
      reopen(folder, home, temporary);
      return supervise({
        ...options,
        file: "/bin/sh",
        args: shellArguments(command, limits),
        cwd: folder,
        env: withToolchains(env, options.env),
        limits,
        aliases: {
          [folder]: ".",
          [home]: "~",
          [temporary]: "$TMPDIR",
          [join(ownScratch(), "bin")]: "/run/meta-harness/bin",
        },
      });
    },
    async close() {
      relay?.close();
      await removeFolder(own);
    },
  };
}
