// Names a process so that a reused pid, a reboot or another host's pid is never taken for it.
import { spawnSync } from "node:child_process";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { hashOf } from "../base/hash.ts";

export const HAS_PROC = process.platform === "linux";

export interface ProcessRow {
  pid: number;
  parent: number;
  session: number;
  /** Clock ticks since boot. */
  startedAt: number;
  /** Read on demand. */
  environment?: string;
}

/** "" for a process that has ended or is another user's. */
export function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** A zombie has no row: it runs no more, and may never be reaped. */
export function processRow(pid: number): ProcessRow | undefined {
  const stat = readProc(pid, "stat");
  // The command's name comes first, in brackets, and may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const hasLiveThreads = Number(fields[17]) > 1;
  if (stat === "" || (/[ZX]/.test(fields[0] ?? "") && !hasLiveThreads)) return undefined;
  return { pid, parent: Number(fields[1]), session: Number(fields[3]), startedAt: Number(fields[19]) };
}

function startOf(pid: number): string | undefined {
  if (HAS_PROC) return processRow(pid)?.startedAt.toString(36);
  const { stdout } = spawnSync("ps", ["-o", "stat=,lstart=", "-p", String(pid)], {
    encoding: "utf8",
    env: { PATH: "/bin:/usr/bin", TZ: "UTC" },
  });
  const [state, ...started] = (stdout ?? "").trim().split(/\s+/);
  return state && !state.startsWith("Z") ? hashOf(started.join(" ")).slice(0, 8) : undefined;
}

let place: string | undefined;

/** `host-boot-namespace`. Identities name folders that hold sockets, whose paths are short, so each part is short. */
function here(): string {
  if (place === undefined) {
    const boot = HAS_PROC ? readFileSync("/proc/sys/kernel/random/boot_id", "utf8").slice(0, 8) : "0";
    const namespace = HAS_PROC ? Number(readlinkSync("/proc/self/ns/pid").replace(/\D/g, "")).toString(36) : "0";
    place = `${hashOf(hostname()).slice(0, 6)}-${boot}-${namespace}`;
  }
  return place;
}

/** `undefined` if no such process runs. */
export function identityOf(pid: number): string | undefined {
  const start = startOf(pid);
  return start === undefined ? undefined : `${here()}-${pid}-${start}`;
}

let self: string | undefined;

export function currentProcess(): string {
  self ??= identityOf(process.pid) ?? `${here()}-${process.pid}-0`;
  return self;
}

export const pidOf = (identity: string): number => Number(identity.split("-")[3]);

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/** "unknown" is a process of another host, boot or pid namespace. A stopped process is alive. */
export function processState(identity: string): "alive" | "dead" | "unknown" {
  const pid = pidOf(identity);
  if (!identity.startsWith(`${here()}-`) || !(pid > 0)) return "unknown";
  const now = identityOf(pid);
  if (now !== undefined) return now === identity ? "alive" : "dead";
  // /proc may be mounted to hide other users' processes.
  return HAS_PROC && readProc(pid, "stat") === "" && exists(pid) ? "unknown" : "dead";
}

/** True of a process from before this host's last start, or of a machine cloned from it. */
export function isFromEarlierBoot(identity: string): boolean {
  const [[host, boot], [ourHost, ourBoot]] = [identity.split("-"), here().split("-")];
  return host === ourHost && boot !== ourBoot;
}
