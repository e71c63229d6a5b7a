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
import { BASE_ENV, type Sandbox, SandboxError, WORKSPACE_MOUNT } from "./sandbox.ts";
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
const OURS = "/run/meta-harness";
const HOME = "/home/sandbox";

const CONFINED = ["--die-with-parent", "--cap-drop", "ALL"];

const isWithin = (path: string, folder: string): boolean => path === folder || path.startsWith(`${folder}/`);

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
export function bubblewrapProblem(): string | undefined {
  if (works) return undefined;
  if (process.platform !== "linux") return "bubblewrap needs Linux. Use --sandbox docker.";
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
    return "bubblewrap is not installed. Install it (apt install bubblewrap), or use --sandbox docker.";
  }
  works = status === 0;
  const said = (error?.message ?? stderr).trim().split("\n")[0];
  return works ? undefined : `bubblewrap cannot start (${said}). Allow user namespaces, or use --sandbox docker.`;
}

export function openBubblewrap(folder: string, limits: TreeLimits, network: boolean): Sandbox {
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
    ...["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE_MOUNT, "--json-status-fd", "3"],
  ];
  const PATH = `${OURS}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`;
  let commands = 0;
  return {
    mode: "bubblewrap",
    async exec(command, options = {}) {
      reopen(...Object.values(writable));
      // Set inside, so that a variable such as LD_PRELOAD has no effect on bwrap itself.
      const env = Object.entries({ ...BASE_ENV, PATH, HOME, ...options.env }).flatMap((pair) => ["--setenv", ...pair]);
      const statusFile = join(own, `status-${commands++}`);
      const status = openSync(statusFile, "w");
      try {
        const result = await supervise({
          ...options,
          file: "bwrap",
          args: [...args, ...env, "/bin/sh", ...shellArguments(command, limits)],
          cwd: "/",
          env: { PATH: process.env.PATH },
          // Two of the processes are bwrap's own.
          limits: { ...limits, processes: limits.processes + 2 },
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
    close: async () => removeFolder(own),
  };
}

/** The arguments for `bwrap` that keep the host and its network, but for `hidden` and every trial's folders. */
export function hidingArguments(hidden: readonly string[], folder: string, shown: readonly string[]): string[] {
  const real = (paths: readonly string[]): string[] => paths.filter(existsSync).map((path) => realpathSync(path));
  const kept = real([folder, join(ownScratch(), "bin"), ...shown]);
  const masked = real([scratchRoot(), ...hidden]);
  const mounts = [
    ...kept.filter((path) => masked.some((mask) => isWithin(path, mask))).map((path) => ["--bind", path, path]),
    ...masked.map((path) => (statSync(path).isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path])),
  ];
  // Outer paths first, or one mount would cover another.
  mounts.sort((a, b) => String(a.at(-1)).length - String(b.at(-1)).length);
  const host = ["--bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc"];
  return [...CONFINED, ...host, ...mounts.flat(), "--chdir", realpathSync(folder)];
}
