// Runs a task's test command in a fresh sandbox, with a reporter in each test runner that it starts.
import { readFileSync } from "node:fs";
import { assetPath } from "../../base/assets.ts";
import { inFreshSandbox } from "../../sandbox/fresh.ts";
import type { Access, ExecResult, SandboxSpec } from "../../sandbox/sandbox.ts";
import type { Blobs } from "../../store/blobs.ts";
import { hasOwnGrader } from "../../tasks/humaneval.ts";
import { testScriptsIn, treeToGrade } from "../../tasks/protect.ts";
import type { FolderTask } from "../../tasks/task.ts";
import { parseReport, REPORT_HEADER, type Report } from "./report.ts";

/** Of each stream, as a trial's result keeps it. */
export const GRADER_OUTPUT_BYTES = 4_000;
/** About half a million tests. */
const REPORT_BYTES = 128 * 2 ** 20;

const REPORTERS = ["node.cjs", "vitest.mjs", "jest.cjs", "sitecustomize.py", "go-test.sh", "cargo-test.sh"];
const LAUNCHED = "node python python3 pytest go cargo";

/** Outside the workspace, whose files some tests list or lint. */
const FOLDER = `"\${TMPDIR:-/tmp}/.meta-harness"`;

export interface Grading {
  blobs: Blobs;
  task: FolderTask;
  /** With the task's own image and limits: see `sandboxFor`. */
  sandbox: SandboxSpec;
  access?: Access;
  signal?: AbortSignal;
}

export interface TestRun extends ExecResult {
  /** What was tested: the given files, with the task's tests as they are. */
  tree: string;
  putBack: string[];
  report: Report;
}

export const outputOf = ({ stdout, stderr }: ExecResult): string => stdout + stderr;

export const succeeded = (run: ExecResult): boolean => run.exitCode === 0 && !run.timedOut && !run.exceeded;

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

let copyReporters: string | undefined;

/** A shell script that puts the reporters in place. It starts two programs, since a trial may take only milliseconds. */
function installer(testScripts: readonly string[]): string {
  const asset = (name: string): string => quoted(readFileSync(assetPath("fixtures", "graders", name), "utf8"));
  copyReporters ??= [
    ...REPORTERS.map((name) => `printf %s ${asset(name)} >"$_here/${name}"`),
    `for _name in ${LAUNCHED}; do command -v $_name >/dev/null && printf %s ${asset("launcher.sh")} >"$_here/bin/$_name"; done`,
  ].join("\n");
  return `_here=${FOLDER}
mkdir -p "$_here/bin"
${copyReporters}
chmod +x "$_here"/bin/* 2>/dev/null
echo ${quoted(REPORT_HEADER)} >"$_here/report"
printf '%s\\n' "$PWD" >"$_here/root"
printf %s ${quoted(JSON.stringify(testScripts))} >"$_here/tests.json"
export PATH="$_here/bin:$PATH" PYTHONPATH="$_here\${PYTHONPATH:+:$PYTHONPATH}"
export NODE_OPTIONS="\${NODE_OPTIONS-} --require \\"$_here/node.cjs\\""
unset _here _name`;
}

/** `files` is a workspace as an agent left it. */
export async function runTests(grading: Grading, files: string): Promise<TestRun> {
  const { blobs, task, sandbox, access, signal } = grading;
  const { tree, putBack } = await treeToGrade(blobs, task, files);
  const options = { timeoutMs: task.testTimeoutMs, signal, maxOutputBytes: GRADER_OUTPUT_BYTES };
  const stdin = hasOwnGrader(task) ? undefined : installer(await testScriptsIn(blobs, task));
  // An interpreter that is named by its path has no launcher to put the reporter back.
  const command = task.gradeCommand.replace(/(?<=^|[\s;&|(])PYTHONPATH=/g, `PYTHONPATH=${FOLDER}:`);
  const run = await inFreshSandbox(
    blobs,
    tree,
    sandbox,
    async (box) => {
      if (stdin === undefined) return { ...(await box.exec(task.gradeCommand, options)), written: REPORT_HEADER };
      const ran = await box.exec(`eval "$(cat)"; ${command}`, { ...options, stdin });
      const read = await box.exec(`cat ${FOLDER}/report`, { timeoutMs: 60_000, signal, maxOutputBytes: REPORT_BYTES });
      return { ...ran, written: read.stdout };
    },
    access,
  );
  const { written, ...ran } = run;
  return { ...ran, tree, putBack, report: parseReport(written) };
}
