import { spawnSync } from "node:child_process";
import {
  closeSync,
  existsSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  statSync,
} from "node:fs";
import { join } from "node:path";
import { assetPath } from "../base/assets.ts";
import { isWithin, type Mount, masksFor, pathThrough, readOnlyMounts, realPaths } from "./mounts.ts";
import { INNER_ENDPOINT, INNER_SOCKET, RELAY_ARGUMENTS, relayOnHost } from "./relay.ts";
import { type Access, BASE_ENV, type Backend, OURS, SandboxError, WORKSPACE_MOUNT } from "./sandbox.ts";
import { ownScratch, removeFolder, scratchFolder, scratchRoot, writeNodeShim } from "./scratch.ts";
import { reopen, shellArguments } from "./subprocess.ts";
import { supervise } from "./supervise.ts";
import type { TreeLimits } from "./watchdog.ts";

const PROGRAMS = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share"];
const SYSTEM_FOLDERS = ["", "/usr", "/usr/local"].flatMap((prefix) => PROGRAMS.map((name) => `${prefix}/${name}`));
/** The rest of /etc may hold secrets that root can read without any capability. */
const SETTINGS = [
  "alternatives",
  "ld.so.cache",
  "passwd",
  "group",
  "nsswitch.conf",
  "hosts",
  "ssl/certs",
  "ssl/openssl.cnf",
  "pki/tls/certs",
  "pki/ca-trust",
];
const HOME = "/home/sandbox";

const CONFINED = ["--die-with-parent", "--cap-drop", "ALL"];

/** Every command has a network of its own, so each starts a relay, and waits until it listens. */
const WITH_RELAY = [
  "/bin/sh",
  "-c",
  `{ env -i ${OURS}/node "$0" "$1" "$2" </dev/null 2>/dev/null & } | read -r _; shift 2; exec "$@"`,
  ...RELAY_ARGUMENTS,
];

/** Outer paths first, or one mount would cover another. */
const outerFirst = (mounts: string[][]): string[] =>
  mounts.sort((a, b) => String(a.at(-1)).length - String(b.at(-1)).length).flat();

function systemMounts(): string[] {
  const folders = SYSTEM_FOLDERS.filter((path) => existsSync(path)).flatMap((path) =>
    lstatSync(path).isSymbolicLink() ? ["--symlink", readlinkSync(path), path] : ["--ro-bind", path, path],
  );
  // A global install keeps the fixtures' solutions under /usr, and a project may live there too.
  const shown = [assetPath(), process.cwd()].filter((path) =>
    SYSTEM_FOLDERS.some((folder) => path.startsWith(`${folder}/`) && existsSync(path)),
  );
  return [
    ...folders,
    ...shown.flatMap((path) => ["--tmpfs", path, "--remount-ro", path]),
    ...SETTINGS.flatMap((name) => ["--ro-bind-try", `/etc/${name}`, `/etc/${name}`]),
  ];
}

let works = false;

/** Why bubblewrap does not work here, and what to do; `undefined` if it does. */
export function bubblewrapProblem(): { cause: string; remedy?: string } | undefined {
  if (works) return undefined;
  if (process.platform !== "linux") return { cause: "bubblewrap needs Linux" };
  const args = [
    "--unshare-all",
    ...CONFINED,
    ...systemMounts(),
    "--proc",
    "/proc",
    "--dev",
    "/dev",
    "/bin/sh",
    "-c",
    ":",
  ];
  const { error, status, stderr } = spawnSync("bwrap", args, { encoding: "utf8", timeout: 30_000 });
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
  const { socket, hide = [] } = access;
  const shown = readOnlyMounts(access);
  const mounts: Mount[] = [{ from: folder, to: WORKSPACE_MOUNT }, ...shown];
  const masks = masksFor(hide, [...mounts, ...realPaths(SYSTEM_FOLDERS).map((path) => ({ from: path, to: path }))]);
  const hostRelay = socket !== undefined && network ? await relayOnHost(socket) : undefined;
  const relaysInside = socket !== undefined && !network;
  const own = scratchFolder("box");
  writeNodeShim(join(own, "bin"), `${OURS}/node`);
  // Folders on disk: what is written to a tmpfs is memory that no limit counts.
  const writable = {
    [WORKSPACE_MOUNT]: folder,
    [HOME]: join(own, "home"),
    "/tmp": join(own, "tmp"),
    "/dev/shm": join(own, "shm"),
  };
  const args = [
    ...["--unshare-all", "--hostname", "sandbox", ...CONFINED, ...systemMounts()],
    ...(network ? ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"] : []),
    ...["--ro-bind", process.execPath, `${OURS}/node`, "--ro-bind", join(own, "bin"), `${OURS}/bin`],
    ...["--proc", "/proc", "--dev", "/dev"],
    ...Object.entries(writable).flatMap(([inside, outside]) => ["--bind", outside, inside]),
    ...outerFirst([
      ...shown.map(({ from, to }) => ["--ro-bind", from, to]),
      ...masks.map(({ path, isFolder }) => (isFolder ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path])),
    ]),
    ...masks.flatMap(({ path, isFolder }) => (isFolder ? ["--remount-ro", path] : [])),
    ...(relaysInside ? ["--ro-bind", socket, INNER_SOCKET] : []),
    ...["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE_MOUNT, "--json-status-fd", "3"],
  ];
  const PATH = `${OURS}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`;
  let commands = 0;
  return {
    mode: "bubblewrap",
    endpoint: relaysInside ? INNER_ENDPOINT : hostRelay?.endpoint,
    pathTo: (hostPath) => pathThrough(mounts, hostPath),
    async exec(command, options) {
      reopen(...Object.values(writable));
      // Set inside, so that a variable such as LD_PRELOAD has no effect on bwrap itself.
      const env = Object.entries({ ...BASE_ENV, PATH, HOME, ...options.env }).flatMap((pair) => ["--setenv", ...pair]);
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
  return [...CONFINED, ...host, ...outerFirst(mounts), "--chdir", realpathSync(folder)];
}
