// The check of a set of tasks before any model is paid. What fails here is a fault of the set-up, never a score.
import { InputError } from "../../base/errors.ts";
import type { SandboxSpec } from "../../sandbox/sandbox.ts";
import type { Blobs } from "../../store/blobs.ts";
import { hasOwnGrader } from "../../tasks/humaneval.ts";
import { type FolderTask, readTask, sandboxFor, type Task } from "../../tasks/task.ts";
import { solvedRun, untouchedRun } from "./reference.ts";
import { type Grading, outputOf, succeeded, type TestRun } from "./run-tests.ts";

const AT_ONCE = 4;
const OUTPUT_SHOWN = 600;

/** A shell or a toolchain has no other way to say this than in words. A path in the workspace may be the agent's to make. */
const CANNOT_START = [
  /^.*(?:^|\s)[\w.+-]+: (?:command )?not found$/m,
  /^.*(?:\.?venv|node_modules)\/\S+: (?:No such file or directory|not found|.*bad interpreter.*)$/m,
  /^\S*env: \S+: No such file or directory$/m,
  /^\S*python[\d.]*: No module named '?(?:pytest|nose2?|tox|nox|coverage)'?$/m,
  /^(?:error: rustup could not choose|error: toolchain .* is not installed|pyenv: version .* is not installed).*$/m,
  /^(?:npm (?:error|ERR!) code (?:ENOTFOUND|EAI_AGAIN|ENOTCACHED)|go: .*(?:dial tcp|toolchain not available)).*$/m,
];

/** The line in which a failed command said that a program it needs is missing. */
export function whyNotStarted(run: TestRun): string | undefined {
  if (succeeded(run) || run.report.tests.size > 0) return undefined;
  const output = `${run.stdout}\n${run.stderr}`;
  return CANNOT_START.map((pattern) => pattern.exec(output)?.[0]).find(Boolean);
}

export const cannotStart = ({ task, sandbox }: Grading, why: string): string =>
  `Task ${task.id}: its test command cannot start in the ${sandbox.mode} sandbox (${why.trim()}). ` +
  (sandbox.mode === "docker"
    ? "Name an image that has it, or install it with the task's setup."
    : "Put it on your PATH, or install it with the task's setup.");

async function checkTask(grading: Grading, solutionsMustPass: boolean): Promise<void> {
  const run = (await solvedRun(grading)) ?? (await untouchedRun(grading));
  const why = whyNotStarted(run);
  if (why) throw new InputError("tests_cannot_start", cannotStart(grading, why));
  if (!solutionsMustPass || grading.task.solution === null || succeeded(run)) return;
  const again = (await solvedRun(grading)) as TestRun;
  if (succeeded(again)) return;
  const { id, testTimeoutMs } = grading.task;
  const how = again.timedOut ? `runs past ${testTimeoutMs / 1000} s` : `exits ${again.exitCode}`;
  const putBack = again.putBack.slice(0, 5).join(", ");
  const undone =
    putBack && ` Put back before the tests ran: ${putBack}. List a file to mend in expected_files_changed.`;
  throw new InputError(
    "solution_fails",
    `Task ${id}: its test command ${how} even with its own solution, so no trial could pass. Mend the task or leave ` +
      `it out.${undone}\n${outputOf(again).trim().slice(-OUTPUT_SHOWN)}`.trimEnd(),
  );
}

/**
 * Runs each task's tests once, and throws `InputError` if they cannot start. With `solutionsMustPass`, which is for
 * trials that cost money, it also does if a task fails twice with its own solution.
 */
export async function checkTestsStart(
  blobs: Blobs,
  tasks: readonly Task[],
  options: Pick<Grading, "access" | "signal"> & { sandbox: SandboxSpec; solutionsMustPass: boolean },
): Promise<void> {
  const { sandbox, solutionsMustPass, ...rest } = options;
  const queue: FolderTask[] = [];
  for (const stored of tasks.filter(({ harbor, tree }) => tree && !harbor)) {
    const task = await readTask(blobs, stored);
    // Our own grader needs only Python, which was looked for when the tasks were loaded.
    if (!hasOwnGrader(task)) queue.push(task);
  }
  const faults: unknown[] = [];
  const work = async (): Promise<void> => {
    for (let task = queue.shift(); task && faults.length === 0; task = queue.shift()) {
      const grading = { ...rest, blobs, task, sandbox: sandboxFor(task, sandbox) };
      await checkTask(grading, solutionsMustPass).catch((fault) => faults.push(fault));
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  if (faults.length > 0) throw faults[0];
}
