// Finds and ends everything that a command started, however it has left its parent.
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { HAS_PROC, type ProcessRow, processRow, readProc } from "./host-process.ts";

/** In the environment of every command, as `OWNER:NUMBER:`. It follows a daemon into its own session. */
export const MARK = "META_HARNESS_COMMAND";

const KILL_ROUNDS = 100;

export interface ProcessTree {
  /** The first process, which leads a session and a group. */
  leader?: number;
  /** The start of the `MARK` value. */
  mark?: string;
  /** No member is older, so older processes need no closer look. */
  startedAt: number;
}

export function processTable(): ProcessRow[] {
  if (!HAS_PROC) return [];
  return readdirSync("/proc").flatMap((name) => (/^\d/.test(name) && processRow(Number(name))) || []);
}

export function membersOf({ leader, mark, startedAt }: ProcessTree, table = processTable()): number[] {
  const members = new Set<number>();
  const children = new Map<number, number[]>();
  function isMarked(row: ProcessRow): boolean {
    row.environment ??= `\0${readProc(row.pid, "environ")}`;
    return row.environment.includes(`\0${MARK}=${mark}`);
  }
  for (const row of table) {
    const { pid, parent, session } = row;
    if (row.startedAt < startedAt || pid === process.pid) continue;
    if (session === leader || (mark !== undefined && isMarked(row))) members.add(pid);
    else if (!children.get(parent)?.push(pid)) children.set(parent, [pid]);
  }
  for (const pid of members) for (const child of children.get(pid) ?? []) members.add(child);
  return [...members];
}

/** False if there is nobody to signal. A negative pid names a group. */
export function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

export async function killTree(tree: ProcessTree): Promise<void> {
  for (let round = 0; round < KILL_ROUNDS; round++) {
    // Frozen first, so that the tree neither grows nor loses its parent links while it is read.
    if (tree.leader) signal(-tree.leader, "SIGSTOP");
    const members = membersOf(tree);
    if (tree.leader) signal(-tree.leader, "SIGKILL");
    if (members.filter((pid) => signal(pid, "SIGKILL")).length === 0) return;
    await sleep(round);
  }
}

/** Waits for the tree to end by itself, but no longer than this. */
export async function awaitTree(tree: ProcessTree, graceMs: number): Promise<void> {
  const runs = (): boolean => (HAS_PROC ? membersOf(tree).length > 0 : !!tree.leader && signal(-tree.leader, 0));
  const deadline = performance.now() + graceMs;
  while (performance.now() < deadline && runs()) await sleep(50);
}
