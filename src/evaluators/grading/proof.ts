// Exit status 0 is only a claim. These checks ask whether the task's tests really ran, all of them, to their end.
import { hasOwnGrader } from "../../tasks/humaneval.ts";
import { testScriptsIn } from "../../tasks/protect.ts";
import { solvedTree } from "../../tasks/task.ts";
import { diffTrees } from "../../workspace/diff.ts";
import { sameEntry } from "../../workspace/format.ts";
import { readEntry, treeEntry } from "../../workspace/tree.ts";
import { solvedRun, untouchedRun } from "./reference.ts";
import { namesWhere, type TestResult } from "./report.ts";
import { type Grading, outputOf, runTests, succeeded, type TestRun } from "./run-tests.ts";

export interface Proof {
  /** Why the run cannot be believed. */
  faults: string[];
  passed: string[];
  failed: string[];
  /** Tests that had to run, and were skipped or never reached. */
  missed: string[];
}

const VERDICT_WORDS = /\b(ok|pass(ed|ing|es)?|success(ful)?|examples?|assertions?|tests?)\b/gi;
const COUNT = /(\d+) (?:passed|passing|examples?|tests?|runs?)\b|^ok (\d+)|tests run: (\d+)/i;

const wordsIn = (line: string): string[] => line.toLowerCase().replace(/s\b/g, "").match(VERDICT_WORDS) ?? [];
const countIn = (line: string): number => Number(COUNT.exec(line)?.slice(1).find(Boolean) ?? 0);

async function isInSolution({ blobs, task }: Grading, line: string): Promise<boolean> {
  const [literal = ""] = line.split(/\d+/).sort((a, b) => b.length - a.length);
  for (const { after } of await diffTrees(blobs, task.workspace, await solvedTree(blobs, task))) {
    if (after?.kind === "file" && (await readEntry(blobs, after)).includes(literal.trim())) return true;
  }
  return false;
}

/** For a command that no reporter knows: if it closes with a verdict on the solution, it must reach one here too. */
async function missingVerdict(grading: Grading, run: TestRun, solved: TestRun): Promise<string[]> {
  const lines = outputOf(run).split("\n");
  for (const stream of [solved.stdout, solved.stderr]) {
    const last = stream.trim().split("\n").at(-1) as string;
    const words = wordsIn(last);
    const isAlike = (line: string): boolean =>
      words.every((word) => wordsIn(line).includes(word)) && countIn(line) >= countIn(last);
    if (words.length === 0 || lines.some(isAlike) || (await isInSolution(grading, last))) continue;
    return [`the tests stopped before their last line, which with the solution is "${last.trim().slice(0, 200)}"`];
  }
  return [];
}

const isReal = ({ sort }: TestResult): boolean => sort !== "file";

/**
 * The tests that had to pass and did not run. A test that is absent altogether may only have another name, one that
 * holds the time or comes from the code. So it is missed if a second reference has it too, or the count falls short.
 */
async function missedTests(grading: Grading, run: TestRun, solved: TestRun | undefined): Promise<string[]> {
  const { tests } = run.report;
  const reference = (solved ?? (await untouchedRun(grading, run))).report;
  const isDue = (test: TestResult): boolean =>
    solved ? test.status === "passed" : test.status !== "skipped" && isReal(test) && test.sort !== "script";
  const due = namesWhere(reference, isDue);
  const unrun = due.filter((name) => ["planned", "skipped"].includes(tests.get(name)?.status ?? ""));
  const absent = due.filter((name) => !tests.has(name));
  if (absent.length === 0) return unrun;

  // The solution's own inline tests are its author's choice, not the task's.
  const isCounted = (name: string): boolean => reference.tests.get(name)?.sort !== "inline";
  const ran = namesWhere(run.report, (test) => test.status !== "skipped" && isReal(test) && test.sort !== "inline");
  const tooFew = ran.length < due.filter(isCounted).length - unrun.length;
  if (tooFew && absent.every(isCounted)) return [...unrun, ...absent];
  const second = solved ? await untouchedRun(grading, run) : await runTests(grading, grading.task.workspace);
  return [...unrun, ...absent.filter((name) => second.report.tests.has(name) || (tooFew && isCounted(name)))];
}

/**
 * Of a fault that the solution has too: whether it is how these tests work, and not the solution's doing. It is if it
 * opens with the name of a helper that the solution leaves alone, or also happens before the fix.
 */
async function isTasksOwn(grading: Grading, run: TestRun, fault: string): Promise<boolean> {
  const { blobs, task } = grading;
  const culprit = /^[^\s,]+/.exec(fault)?.[0] ?? "";
  const before = await treeEntry(blobs, task.workspace, culprit);
  const after = await treeEntry(blobs, await solvedTree(blobs, task), culprit);
  const isUnchanged = before?.kind === "file" && after !== undefined && sameEntry(before, after);
  if (isUnchanged && !(await testScriptsIn(blobs, task)).includes(culprit)) return true;
  return (await untouchedRun(grading, run)).report.faults.includes(fault);
}

export async function proofOf(grading: Grading, run: TestRun): Promise<Proof> {
  const { report } = run;
  const passed = namesWhere(report, ({ status }) => status === "passed");
  const failed = namesWhere(report, ({ status }) => status === "failed");
  const own = { faults: succeeded(run) ? report.faults : [], passed, failed, missed: [] };
  // A reference costs a run of the tests, and adds nothing where these say all.
  const onlyScripts = [...report.tests.values()].every(({ sort }) => sort === "script");
  const isClear = succeeded(run)
    ? onlyScripts && passed.length > 0 && failed.length + report.faults.length === 0
    : onlyScripts && !report.faults.length;
  if (hasOwnGrader(grading.task) || isClear || (!succeeded(run) && !report.watched)) return own;

  const solution = await solvedRun(grading, run);
  const solved = solution && succeeded(solution) ? solution : undefined;
  const canCompare = solved !== undefined || report.watched || solution === undefined;
  const missed = canCompare ? await missedTests(grading, run, solved) : [];
  if (!succeeded(run)) return { ...own, missed };

  const faults: string[] = [];
  for (const fault of report.faults) {
    if (!solved?.report.faults.includes(fault) || !(await isTasksOwn(grading, run, fault))) faults.push(fault);
  }
  const unexpected = failed.filter((name) =>
    solved ? solved.report.tests.get(name)?.status !== "failed" : report.tests.get(name)?.sort !== "script",
  );
  const passesSome = solved
    ? namesWhere(solved.report, ({ status }) => status === "passed").length > 0
    : report.watched;
  if (passed.length === 0 && passesSome) faults.push("no test passed");
  if (solved && !solved.report.watched) faults.push(...(await missingVerdict(grading, run, solved)));
  return { faults, passed, failed: unexpected, missed };
}
