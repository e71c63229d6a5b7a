import { type SpawnSyncReturns, spawnSync } from "node:child_process";
import { closeSync, openSync, readFileSync, realpathSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { outerFirst, planFilesystem, systemSteps } from "./bubblewrap-files.ts";
import { withToolchains } from "./imports.ts";
import { isWithin, realPaths } from "./mounts.ts";
import { INNER_ENDPOINT, INNER_SOCKET, RELAY_ARGUMENTS, relayOnHost } from "./relay.ts";
import { type Access, BASE_ENV, type Backend, OURS, SandboxError, WORKSPACE_MOUNT } from "./sandbox.ts";
import { ownScratch, removeFolder, scratchFolder, scratchRoot } from "./scratch.ts";
import { reopen, shellArguments } from "./subprocess.ts";
import { supervise } from "./supervise.ts";
import { findToolchains } from "./toolchains.ts";
import type { TreeLimits } from "./watchdog.ts";

const NO_CAPABILITIES = ["--cap-drop", "ALL"];
const CONFINED = ["--die-with-parent", ...NO_CAPABILITIES];

/** Every command has a network of its own, so each starts a relay, and waits until it listens. */
const WITH_RELAY = [
  "/bin/sh",
  "-c",
  `{ env -i ${OURS}/node "$0" "$1" "$2" </dev/null 2>/dev/null & } | read -r _; shift 2; exec "$@"`,
  ...RELAY_ARGUMENTS,
];

function tryBubblewrap(...args: string[]): SpawnSyncReturns<string> {
  const base = ["--unshare-all", ...CONFINED, ...systemSteps().flat(), "--proc", "/proc", "--dev", "/dev"];
  return spawnSync("bwrap", [...base, ...args, "/bin/sh", "-c", ":"], { encoding: "utf8", timeout: 30_000 });
}

const overlayWorks = new Map<string, boolean>();

/** It takes bubblewrap 0.11 and Linux 5.11, and not every filesystem can lie under a layer. */
export function canOverlay(folders: readonly string[]): boolean {
  const key = JSON.stringify([process.env.PATH, folders]);
  const args = folders.flatMap((folder, index) => ["--overlay-src", folder, "--tmp-overlay", `/layer-${index}`]);
  if (!overlayWorks.has(key)) overlayWorks.set(key, folders.length === 0 || tryBubblewrap(...args).status === 0);
  return overlayWorks.get(key) === true;
}

let works = false;

/** Why bubblewrap does not work here, and what to do; `undefined` if it does. */
export function bubblewrapProblem(): { cause: string; remedy?: string } | undefined {
  if (works) return undefined;
  if (process.platform !== "linux") return { cause: "bubblewrap needs Linux" };
  const { error, status, stderr } = tryBubblewrap();
  if ((error as NodeJS.ErrnoException | undefined)?.code === "ENOENT") {
    return { cause: "bubblewrap is not installed", remedy: "install it (apt install bubblewrap)" };
  }
  works = status === 0;
  const said = (error?.message ?? stderr).trim().split("\n")[0];
  return works ? undefined : { cause: `bubblewrap cannot start (${said})`, remedy: "allow user namespaces" };
}

export async function openBubblewrap(
  folder: string,
  limits: TreeLimits,
  network: boolean,
  access: Access,
): Promise<Backend> {
  const { socket } = access;
  const toolchains = await findToolchains(access);
  const hasOverlays = canOverlay(toolchains.caches.map(({ from }) => from));
  const own = scratchFolder("box");
  const files = planFilesystem({ folder, own, access, toolchains, network, hasOverlays });
  const hostRelay = socket !== undefined && network ? await relayOnHost(socket) : undefined;
  const relaysInside = socket !== undefined && !network;
  const args = [
    ...["--unshare-all", "--hostname", "sandbox", ...CONFINED, ...(network ? ["--share-net"] : []), ...files.args],
    ...(relaysInside ? ["--ro-bind", socket, INNER_SOCKET] : []),
    ...["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE_MOUNT, "--json-status-fd", "3"],
  ];
  let commands = 0;
  return {
    mode: "bubblewrap",
    endpoint: relaysInside ? INNER_ENDPOINT : hostRelay?.endpoint,
    pathTo: files.pathTo,
    async exec(command, options) {
      reopen(...files.writable);
      // Set inside, so that a variable such as LD_PRELOAD has no effect on bwrap itself.
      const env = Object.entries(withToolchains({ ...BASE_ENV, ...files.env }, options.env)).flatMap((pair) => [
        "--setenv",
        ...pair,
      ]);
      const statusFile = join(own, `status-${commands++}`);
      const status = openSync(statusFile, "w");
      try {
        const result = await supervise({
          ...options,
          file: "bwrap",
          args: [...args, ...env, ...(relaysInside ? WITH_RELAY : []), "/bin/sh", ...shellArguments(command, limits)],
          cwd: "/",
          env: { PATH: process.env.PATH },
          // Two of the processes are bwrap's own.
          limits: { ...limits, processes: limits.processes + 2 + Number(relaysInside) },
          extraDescriptor: status,
        });
        // bwrap exits 1 both for itself and for a command, but reports an exit code only for a command.
        if (result.exitCode !== 1 || readFileSync(statusFile, "utf8").includes("exit-code")) return result;
        throw new SandboxError(`bubblewrap could not start the command: ${result.stderr.trim()}`);
      } finally {
        closeSync(status);
        rmSync(statusFile, { force: true });
      }
    },
    async close() {
      hostRelay?.close();
      await removeFolder(own);
    },
  };
}

/** The arguments for `bwrap` that keep the host and its network, but for `hidden` and every trial's folders. */
export function hidingArguments(hidden: readonly string[], folder: string, shown: readonly string[]): string[] {
  const kept = realPaths([folder, join(ownScratch(), "bin"), ...shown]);
  const masked = realPaths([scratchRoot(), ...hidden]);
  const mounts = [
    ...kept.filter((path) => masked.some((mask) => isWithin(path, mask))).map((path) => ["--bind", path, path]),
    ...masked.map((path) => (statSync(path).isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path])),
  ];
  const host = ["--bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc"];
  // It must outlive a worker that is killed: on SIGTERM, a program such as Harbor removes its containers.
  return [...NO_CAPABILITIES, ...host, ...outerFirst(mounts), "--chdir", realpathSync(folder)];
}
