// Limits on a whole tree of processes. The kernel's own need a cgroup, which an ordinary user rarely has.
import { readProc } from "./host-process.ts";
import { membersOf, type ProcessTree, processTable } from "./process-tree.ts";
import type { ExecResult } from "./sandbox.ts";

const INTERVAL_MS = 200;

export interface TreeLimits {
  memoryMb: number;
  processes: number;
}

interface Watch {
  tree: ProcessTree;
  limits: TreeLimits;
  onExceeded(limit: NonNullable<ExecResult["exceeded"]>): void;
}

const watches = new Set<Watch>();
let timer: NodeJS.Timeout | undefined;

/** Without the pages of programs and libraries, which every process shares. */
function memoryKb(pid: number): number {
  const sizes = readProc(pid, "status").matchAll(/Rss(?:Anon|Shmem):\s*(\d+)/g);
  return [...sizes].reduce((sum, [, kb]) => sum + Number(kb), 0);
}

function look(): void {
  const table = processTable();
  for (const { tree, limits, onExceeded } of watches) {
    const members = membersOf(tree, table);
    if (members.length > limits.processes) onExceeded("processes");
    else if (members.reduce((sum, pid) => sum + memoryKb(pid), 0) > limits.memoryMb * 1024) onExceeded("memory");
  }
}

/** One reading of the process table serves every running command. Gives the function that ends the watch. */
export function watchTree(watch: Watch): () => void {
  if (watches.size === 0) timer = setInterval(look, INTERVAL_MS).unref();
  watches.add(watch);
  return () => {
    watches.delete(watch);
    if (watches.size === 0) clearInterval(timer);
  };
}
