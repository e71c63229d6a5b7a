import { messageOf } from "../../base/errors.ts";
import { encode } from "../../store/values/encode.ts";
import type { StateTree } from "../../store/values/state-tree.ts";

interface Retry {
  attempt: number;
  at: number;
}

const MOST_CAUSES = 3;
const AREAS = ["steps", "calls", "failures", "order", "retries", "timers"];

/** The runtime's own calls, whose keys start with "#", stay out of the `steps` that users see. */
const areaOf = (key: string): string => (key.startsWith("#") ? "calls" : "steps");

function isStorable(value: unknown): boolean {
  try {
    encode(value, "");
    return true;
  } catch {
    return false;
  }
}

/** An SDK's error often holds a socket or a request, beside the `status` or `code` that a workflow decides by. */
function storablePartOf(error: unknown, depth = 0): Error {
  const { name, cause, ...fields } = error as Error;
  const kept = Object.fromEntries(Object.entries(fields).filter(([, value]) => isStorable(value)));
  const because = cause instanceof Error && depth < MOST_CAUSES ? { cause: storablePartOf(cause, depth + 1) } : {};
  return Object.assign(new Error(messageOf(error), because), kept, { name });
}

/** A step workflow's state: its input and the outcome of each call, in the order in which they came. */
export class StepState {
  private readonly positions = new Map<string, number>();
  private recorded = 0;
  /** Failures after which no step has started. */
  private readonly unhandled = new Set<string>();
  /** As they were thrown, for as long as this process has them. */
  private readonly errors = new Map<string, unknown>();
  private hasNewFailure = false;

  constructor(private readonly tree: StateTree) {
    for (const key of tree.get<string[]>(["order"]) ?? []) this.positions.set(key, this.recorded++);
  }

  static view(tree: StateTree): Record<string, unknown> {
    return { input: tree.get(["input"]), steps: tree.get(["steps"]) };
  }

  get input(): unknown {
    return this.tree.get(["input"]);
  }

  get previous(): unknown {
    return this.tree.get(["previous"]);
  }

  isAtTurn(turn: string): boolean {
    return this.tree.get(["turn"]) === turn;
  }

  beginTurn(turn: string, input: unknown, previous: unknown): void {
    for (const area of AREAS) this.tree.remove([area]);
    this.positions.clear();
    for (const [key, value] of Object.entries({ kind: "steps", turn, input, previous, steps: {} }))
      this.tree.set([key], value);
  }

  isRecorded(key: string): boolean {
    return this.tree.has([areaOf(key), key]) || this.tree.has(["failures", key]);
  }

  /** A result that a fork put there has no place of its own, and comes first. */
  positionOf(key: string): number {
    return this.positions.get(key) ?? -1;
  }

  /** A copy of the result, as a resume would give it; or throws the failure. */
  outcomeOf(key: string): unknown {
    if (this.tree.has([areaOf(key), key])) return this.tree.get([areaOf(key), key]);
    if (!this.errors.has(key)) this.errors.set(key, this.tree.get(["failures", key]));
    throw this.errors.get(key);
  }

  recordResult(key: string, result: unknown): void {
    this.tree.set([areaOf(key), key], result);
    this.append(key);
  }

  recordFailure(key: string, error: unknown): void {
    try {
      this.tree.set(["failures", key], error);
    } catch {
      this.tree.set(["failures", key], storablePartOf(error));
    }
    this.errors.set(key, error);
    this.unhandled.add(key);
    this.hasNewFailure = true;
    this.append(key);
  }

  /** Called as a step starts. Tells whether the workflow has got past a failure that no commit holds. */
  takeDecisions(): boolean {
    const due = this.hasNewFailure;
    this.hasNewFailure = false;
    this.unhandled.clear();
    return due;
  }

  /** A resume tries again what brought the workflow down, but not a failure that it got past. */
  forgetFatalFailures(error: unknown): void {
    const causes = [error, (error as Error | undefined)?.cause];
    for (const [key, thrown] of this.errors) {
      if (this.unhandled.has(key) || causes.includes(thrown)) this.tree.remove(["failures", key]);
    }
  }

  retryOf(key: string): Retry | undefined {
    return this.tree.get(["retries", key]);
  }

  recordRetry(key: string, retry: Retry): void {
    this.tree.set(["retries", key], retry);
  }

  wakeTimeOf(key: string): number | undefined {
    return this.tree.get(["timers", key]);
  }

  recordWakeTime(key: string, wakeAt: number): void {
    this.tree.set(["timers", key], wakeAt);
  }

  private append(key: string): void {
    this.tree.remove(["retries", key]);
    this.tree.push(["order"], key);
    this.positions.set(key, this.recorded++);
  }
}
