import { InputError } from "../../base/errors.ts";
import { withoutSecrets } from "../../base/secrets.ts";
import type { StateTree } from "../../store/values/state-tree.ts";
import type { ErrorClasses } from "../ports.ts";
import { plainData } from "./plain-data.ts";
import { classNameOf, type InnerClass, innerClassesOf, restoreClass, storablePartOf } from "./stored-errors.ts";

interface Retry {
  attempt: number;
  at: number;
}

const FAILURE_AREAS = ["failures", "classes", "innerClasses"];
const AREAS = ["steps", "calls", ...FAILURE_AREAS, "order", "retries", "timers", "history"];

/** The runtime's own calls, whose keys start with "#", stay out of the `steps` that users see. */
const areaOf = (key: string): string => (key.startsWith("#") ? "calls" : "steps");

/** A step workflow's state: its input and the outcome of each call, in the order in which they came. */
export class StepState {
  private readonly positions = new Map<string, number>();
  private recorded = 0;
  /** Failures after which no step has started. */
  private readonly unhandled = new Set<string>();
  /** As they were thrown, for as long as this process has them. */
  private readonly errors = new Map<string, unknown>();
  private hasNewFailure = false;

  constructor(
    private readonly tree: StateTree,
    private readonly errorClasses: ErrorClasses = new Map(),
  ) {
    for (const key of tree.get<string[]>(["order"]) ?? []) this.positions.set(key, this.recorded++);
  }

  static view(tree: StateTree): Record<string, unknown> {
    return { input: tree.get(["input"]), steps: tree.get(["steps"]) };
  }

  /** After a change to its values or its code, a workflow may rightly take another path than it took so far. */
  static releaseHistory(tree: StateTree): void {
    tree.set(["history", "from"], tree.get<string[]>(["order"])?.length ?? 0);
    tree.remove(["history", "begun"]);
  }

  /** The keys of the calls that a replay on this code must make. */
  historyOn(code: string): string[] {
    if (this.tree.get(["history", "code"]) !== code) {
      StepState.releaseHistory(this.tree);
      this.tree.set(["history", "code"], code);
    }
    const { from, begun = [] } = this.tree.get(["history"]) as { from: number; begun?: string[] };
    return [...(this.tree.get<string[]>(["order"]) ?? []).slice(from), ...begun];
  }

  /** Calls that have been made and have no result yet belong to the history too. */
  recordBegun(keys: readonly string[]): void {
    this.tree.set(["history", "begun"], keys);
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
    this.recorded = 0;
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
    if (!this.errors.has(key)) this.errors.set(key, this.storedFailure(key));
    throw this.errors.get(key);
  }

  recordResult(key: string, result: unknown): void {
    const path = [areaOf(key), key];
    try {
      this.tree.set(path, result);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.tree.set(path, plainData(result, path.join(".")));
    }
    this.append(key);
  }

  recordFailure(key: string, thrown: unknown): void {
    const error = withoutSecrets(thrown);
    const [name, inner] = [classNameOf(error, this.errorClasses), innerClassesOf(error, this.errorClasses)];
    if (name !== undefined) this.tree.set(["classes", key], name);
    if (inner.length > 0) this.tree.set(["innerClasses", key], inner);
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
      if (!this.unhandled.has(key) && !causes.includes(thrown)) continue;
      for (const area of FAILURE_AREAS) this.tree.remove([area, key]);
      StepState.releaseHistory(this.tree);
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

  /** With the classes that it had, so that `instanceof` decides as it did. */
  private storedFailure(key: string): unknown {
    const [error, name = ""] = [this.tree.get(["failures", key]), this.tree.get<string>(["classes", key])];
    const classes: InnerClass[] = [[[], name], ...(this.tree.get<InnerClass[]>(["innerClasses", key]) ?? [])];
    for (const each of classes) restoreClass(error, each, this.errorClasses);
    return error;
  }

  private append(key: string): void {
    this.tree.remove(["retries", key]);
    this.tree.push(["order"], key);
    this.positions.set(key, this.recorded++);
  }
}
