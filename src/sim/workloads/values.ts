// What the workloads compute, as pure functions: the checkers work out from them what a run without faults gives.
import type { Program, Task } from "../plan.ts";

export interface Input {
  /** Goes into each step's value. A fork may change it. */
  salt: string;
  program: string;
}

/** A task's result. `by` is the scope that ran it, and is empty for what is no step. */
export interface Value {
  digest: string;
  by: string;
  padding?: string;
}

/** The event that a step emits last, so that the log tells which steps a commit holds. */
export const STEP_DONE = "step_done";
/** A fork whose name starts with this has its name for a salt. */
export const MODDED = "mod";
/** A fork whose name starts with this, or an answer at a breakpoint, adds `MORE_SALT` through the reducer. */
export const UPDATED = "update";
export const MORE_SALT = "+";
export const [OLD_CODE, NEW_CODE] = ["old", "new"];
export const BROKEN = "It is broken until resumed.";
/** Failures that the plan or a fault explains, and that a resume gets past. */
export const PASSING_FAILURE = /broken until resumed|ENOSPC|died or stalled/;

export const inputFor = (program: string): Input => ({ salt: program, program });
export const workflowOf = ({ graph }: Program): string => graph || "steps";
export const answerTo = (question: string): string => `yes to ${question}`;
export const isStep = ({ kind }: Task): boolean => kind !== "ask" && kind !== "sleep" && kind !== "child";
export const isBreakpoint = (requestId: string): boolean => requestId.startsWith("continue-");
export const tagOf = (scope: string): string => scope.slice(0, 6);

/** FNV-1a. */
export function mix(...parts: string[]): string {
  const text = parts.join("|");
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return (hash >>> 0).toString(36);
}

export const hasLanes = ({ graph }: Program): boolean => graph === "graph" || graph === "guarded";

/** A graph's second lane is a subgraph. It is not given the salt, nor is a `Send` or a task of the functional API. */
export const takesSalt = (program: Program, task: Task): boolean =>
  !program.graph || (hasLanes(program) && !task.key.endsWith("b"));

export const fold = (carried: string, values: readonly Value[]): string =>
  mix(carried, ...values.map((value) => value.digest));

export const resultOf = (digest: string, values: readonly Value[]): string =>
  `<${digest} ${values.map((value) => value.by).join()}>`;

export function parseResult(text: string): { digest: string; writers: string } {
  const [, digest = "", writers = ""] = /<(\w+) ([\w,]*)>/.exec(text) ?? [];
  return { digest, writers };
}

export interface Files {
  get(name: string): string | undefined;
  set(name: string, content: string): unknown;
  delete(name: string): unknown;
}

export const FIRST_FILES = { first: "the same in every run", last: mix().padEnd(8) };

/** Appends, so that work done twice on the same files shows. */
export function beginOn(files: Files, task: Task, by: string): void {
  files.set(task.key, `${files.get(task.key) ?? ""}begun by ${by};`);
}

/** Only the first lane touches shared files, so that the order within a stage does not matter. */
export function finishOn(files: Files, task: Task, by: string): void {
  files.set(task.key, `${files.get(task.key)}done;`);
  if (!task.key.endsWith("a")) return;
  files.set("last", mix(task.key, by).padEnd(8));
  files.delete("first");
}
