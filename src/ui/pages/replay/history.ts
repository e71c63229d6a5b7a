import type { Trace, TraceEntry } from "../../../sim/trace.ts";
import type { Status } from "../../../store/records.ts";

/** A worker's hold on a branch, from the step of its claim to the step at which it ended or ran out. */
export interface Lease {
  worker: string | null;
  branch: string;
  fence: number;
  from: number;
  to: number;
  /** Leases that one worker holds at once lie on different tracks of its lane. */
  track: number;
}

export interface BranchAtStep {
  status: Status;
  fence: number;
  owner: string | null;
  expiresMs: number;
  committed: number | null;
}

/** The last step, from `from` on, that happens no later than `ms`. */
function lastStepBy(entries: TraceEntry[], from: number, ms: number): number {
  let [low, high] = [from, entries.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((entries[middle]?.at_ms ?? 0) <= ms) low = middle;
    else high = middle - 1;
  }
  return low;
}

function assignTracks(leases: Lease[]): void {
  const busyUntil = new Map<string | null, number[]>();
  for (const lease of leases) {
    const tracks = busyUntil.get(lease.worker) ?? [];
    const free = tracks.findIndex((step) => step < lease.from);
    lease.track = free === -1 ? tracks.length : free;
    tracks[lease.track] = lease.to;
    busyUntil.set(lease.worker, tracks);
  }
}

export function leasesOf({ entries }: Trace): Lease[] {
  const leases: Lease[] = [];
  const open = new Map<string, Lease>();
  entries.forEach((entry, step) => {
    if (entry.kind !== "claim" && entry.kind !== "renew" && entry.kind !== "status") return;
    const held = open.get(entry.branch);
    if (entry.kind === "renew") {
      if (held?.fence === entry.fence) held.to = lastStepBy(entries, step, entry.expires_ms);
      return;
    }
    if (held) held.to = Math.min(held.to, step);
    open.delete(entry.branch);
    if (entry.kind !== "claim") return;
    const { worker, branch, fence } = entry;
    const lease = { worker, branch, fence, from: step, to: lastStepBy(entries, step, entry.expires_ms), track: 0 };
    leases.push(lease);
    open.set(branch, lease);
  });
  assignTracks(leases);
  return leases;
}

export function branchesAt({ entries }: Trace, step: number): Map<string, BranchAtStep> {
  const branches = new Map<string, BranchAtStep>();
  for (const entry of entries.slice(0, step + 1)) {
    if (!("fence" in entry)) continue;
    const { fence, worker } = entry;
    const branch = branches.get(entry.branch) ?? {
      status: "created",
      fence,
      owner: null,
      expiresMs: 0,
      committed: null,
    };
    branches.set(entry.branch, branch);
    if (entry.kind === "claim") {
      Object.assign(branch, { status: "running", fence, owner: worker, expiresMs: entry.expires_ms });
    }
    if (entry.kind === "renew" && fence === branch.fence) branch.expiresMs = entry.expires_ms;
    if (entry.kind === "status") Object.assign(branch, { status: entry.status, fence, owner: null });
    if (entry.kind === "commit") branch.committed = entry.step;
  }
  return branches;
}

function headline(entry: TraceEntry): string {
  switch (entry.kind) {
    case "claim":
      return `claims ${entry.branch} at gen ${entry.fence}`;
    case "renew":
      return `renews ${entry.branch} at gen ${entry.fence}`;
    case "commit":
      return `commits ${entry.branch}@${entry.step} at gen ${entry.fence}`;
    case "refused":
      return `is refused on ${entry.branch}: gen ${entry.fence} is stale`;
    case "status":
      return `${entry.branch} → ${entry.status}`;
    case "fault":
      return `fault ${entry.fault}${entry.branch ? ` on ${entry.branch}` : ""}`;
    case "violation":
      return `${entry.invariant} violated${entry.branch ? ` on ${entry.branch}` : ""}`;
    case "note":
      return "";
  }
}

export const describe = (entry: TraceEntry): string =>
  [[entry.worker, headline(entry)].filter(Boolean).join(" "), entry.detail].filter(Boolean).join(": ");

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(3)} s`;
