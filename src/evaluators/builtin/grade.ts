import { hostBranch } from "../../runtime/branch-context.ts";
import { inFreshSandbox } from "../../sandbox/fresh.ts";
import { treeToGrade } from "../../tasks/protect.ts";
import { readTask } from "../../tasks/task.ts";
import { graded, type Judgement } from "../../traces/result.ts";
import type { TrialInput } from "../evaluator.ts";

export const GRADER_OUTPUT_BYTES = 4_000;
const PATHS_SHOWN = 20;

/** Runs the task's tests once, in a fresh sandbox made from the branch's workspace. */
export async function gradeWorkspace(input: TrialInput): Promise<Judgement> {
  const branch = hostBranch();
  const task = await readTask(branch.blobs, input.task);
  const { tree, putBack } = await treeToGrade(branch.blobs, task, await branch.snapshot());
  const options = { timeoutMs: task.testTimeoutMs, signal: branch.signal, maxOutputBytes: GRADER_OUTPUT_BYTES };
  const ran = await inFreshSandbox(branch.blobs, tree, input.sandbox, (box) => box.exec(task.gradeCommand, options));
  let error: string | null = null;
  if (ran.timedOut) error = `The tests ran past ${task.testTimeoutMs / 1000} s.`;
  else if (ran.exceeded) error = `The tests went past the limit on ${ran.exceeded}.`;
  return {
    ...graded({ score: Number(ran.exitCode === 0 && error === null) }),
    error,
    grading: {
      exit_code: ran.timedOut ? null : ran.exitCode,
      output: ran.stdout + ran.stderr,
      put_back: putBack.slice(0, PATHS_SHOWN),
    },
  };
}
