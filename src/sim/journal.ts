import type { Counts, FaultKind, RarePath } from "./coverage.ts";
import type { TraceEntry } from "./trace.ts";

export const INVARIANTS = ["I1", "I2", "I3", "I4", "I5", "I6", "I7", "I8", "I9", "spend"] as const;

export interface Violation {
  invariant: (typeof INVARIANTS)[number] | "determinism";
  message: string;
}

type Untimed<Entry> = Entry extends unknown ? Omit<Entry, "at_ms"> : never;

/** What one seed has to tell: its counts, the first violation of each invariant and, if asked for, its trace. */
export class Journal {
  readonly counts: Counts = {};
  readonly violations: Violation[] = [];
  readonly entries: TraceEntry[] = [];

  constructor(
    private readonly time: { now: number },
    readonly traces: boolean,
  ) {}

  add(entry: Untimed<TraceEntry>): void {
    if (this.traces) this.entries.push({ at_ms: this.time.now, ...entry });
  }

  mark(name: RarePath | FaultKind): void {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  fault(fault: FaultKind, worker: string | null, detail?: string): void {
    this.mark(fault);
    this.add({ kind: "fault", worker, fault, detail });
  }

  violate(invariant: Violation["invariant"], message: string, branch?: string): void {
    if (this.violations.some((known) => known.invariant === invariant)) return;
    this.violations.push({ invariant, message });
    this.add({ kind: "violation", worker: null, invariant, branch, detail: message });
  }
}
