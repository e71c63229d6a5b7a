// Grades a workspace against a task's tests. The tests and their configuration are put back as the task has them
// (`tasks/protect.ts`), the command runs in a fresh sandbox with a reporter in each test runner (`run-tests.ts`), and a
// pass needs both exit status 0 and proof that the tests ran to their end (`proof.ts`).
import { SandboxError } from "../../sandbox/sandbox.ts";
import type { Grade, TrialResult } from "../../traces/result.ts";
import { type Proof, proofOf } from "./proof.ts";
import { cannotStart, whyNotStarted } from "./ready.ts";
import { solvedRun, untouchedRun } from "./reference.ts";
import { type Grading, outputOf, runTests, succeeded, type TestRun } from "./run-tests.ts";

const NAMES_SHOWN = 10;
const MESSAGE_CHARACTERS = 240;
const OUTPUT_CHARACTERS = 1_000;

export interface TestGrade extends Grade, Pick<TrialResult, "error"> {
  grading: NonNullable<TrialResult["grading"]>;
}

function listed(heading: string, lines: readonly string[]): string[] {
  if (lines.length === 0) return [];
  const more = lines.length > NAMES_SHOWN ? [`and ${lines.length - NAMES_SHOWN} more`] : [];
  return [[heading, ...lines.slice(0, NAMES_SHOWN), ...more].join("\n  ")];
}

/** Why it failed, if not by a test that says so. */
function errorOf({ task }: Grading, run: TestRun, { faults, failed, missed }: Proof): string | null {
  if (run.timedOut) return `The tests ran past ${task.testTimeoutMs / 1000} s.`;
  if (run.exceeded) return `The tests went past the limit on ${run.exceeded}.`;
  if (!succeeded(run)) return null;
  const count = (names: readonly string[], what: string): string[] =>
    names.length > 0 ? [`${names.length} of the tests ${what}`] : [];
  const [reason] = [...faults, ...count(missed, "did not run"), ...count(failed, "failed")];
  return reason ? `The test command exited 0, but ${reason}.` : null;
}

function feedbackOf(run: TestRun, { passed, failed, missed }: Proof, error: string | null): string {
  const messageOf = (name: string): string => run.report.tests.get(name)?.message.slice(0, MESSAGE_CHARACTERS) ?? "";
  const total = passed.length + failed.length + missed.length;
  const failures = failed.map((name) => [name, messageOf(name)].filter(Boolean).join(": "));
  const isExplained = succeeded(run) || (failed.length > 0 && failed.every(messageOf));
  return [
    ...(error ? [error] : []),
    ...listed("Put back as the task has them, before the tests ran:", run.putBack),
    ...listed(`Failed (${failed.length} of ${total}):`, failures),
    ...listed(`Did not run (${missed.length} of ${total}):`, missed),
    ...(isExplained ? [] : [outputOf(run).trim().slice(-OUTPUT_CHARACTERS)]),
  ]
    .join("\n")
    .trim();
}

/** The agent can make a command say that a program is missing, but not the task's own files. */
async function refuseIfUnstartable(grading: Grading, run: TestRun): Promise<void> {
  if (!whyNotStarted(run)) return;
  const why = whyNotStarted((await solvedRun(grading, run)) ?? (await untouchedRun(grading, run)));
  if (why) throw new SandboxError(cannotStart(grading, why));
}

/**
 * `tree` is the workspace as a trial left it. Throws `SandboxError` if this machine cannot run the tests, which says
 * nothing of the trial.
 */
export async function gradeTree(grading: Grading, tree: string): Promise<TestGrade> {
  const run = await runTests(grading, tree);
  await refuseIfUnstartable(grading, run);
  const proof = await proofOf(grading, run);
  const error = errorOf(grading, run, proof);
  const passed = succeeded(run) && error === null;
  // Tests that were interfered with count for nothing, and a failure that no test names is one more.
  const believed = proof.faults.length > 0 ? 0 : proof.passed.length;
  const share = passed ? 1 : believed / (believed + Math.max(1, proof.failed.length + proof.missed.length));
  return {
    score: Number(passed),
    passed,
    metrics: { tests_passed: share },
    feedback: feedbackOf(run, proof, error),
    error,
    grading: { exit_code: run.timedOut ? null : run.exitCode, output: outputOf(run), put_back: run.putBack },
  };
}
