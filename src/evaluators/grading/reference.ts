// Runs of a task's tests to compare a trial's with: on its solution, and on its workspace as it came.
import { treeToGrade } from "../../tasks/protect.ts";
import { solvedTree } from "../../tasks/task.ts";
import { type Grading, runTests, succeeded, type TestRun } from "./run-tests.ts";

const RUNS_KEPT = 1_000;

/** For the life of the process, so that a search pays for each once. */
const kept = new Map<string, TestRun>();

async function runOnce(
  grading: Grading,
  files: string,
  keep: (run: TestRun) => boolean,
  known?: TestRun,
): Promise<TestRun> {
  const { blobs, task, sandbox } = grading;
  const { tree } = await treeToGrade(blobs, task, files);
  const key = JSON.stringify([tree, task.gradeCommand, sandbox]);
  const run = kept.get(key) ?? (known?.tree === tree ? known : await runTests(grading, files));
  if (keep(run)) kept.set(key, run);
  if (kept.size > RUNS_KEPT) kept.delete(kept.keys().next().value as string);
  return run;
}

/** `known` is used if it tested the same files. A failure is not kept: it may have been bad luck. */
export async function solvedRun(grading: Grading, known?: TestRun): Promise<TestRun | undefined> {
  const { blobs, task } = grading;
  return task.solution === null ? undefined : runOnce(grading, await solvedTree(blobs, task), succeeded, known);
}

export function untouchedRun(grading: Grading, known?: TestRun): Promise<TestRun> {
  return runOnce(grading, grading.task.workspace, (run) => run.report.tests.size > 0 && !run.timedOut, known);
}
