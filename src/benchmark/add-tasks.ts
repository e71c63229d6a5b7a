// `tasks add`: makes tasks of a repository's commits, and keeps those whose tests fail before the commit and pass after.
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { InputError, MetaHarnessError } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import { gradeTree, type TestGrade } from "../evaluators/grading/grade.ts";
import { checkSandbox, resolveSandbox } from "../sandbox/open.ts";
import type { SandboxChoice, SandboxSpec } from "../sandbox/sandbox.ts";
import { removeFolder, scratchFolder } from "../sandbox/scratch.ts";
import type { Blobs } from "../store/blobs.ts";
import { commitsIn, type Fix, readFix, testCommandsOf, writeTask } from "../tasks/from-commit.ts";
import { git } from "../tasks/repository.ts";
import { runSetup } from "../tasks/setup.ts";
import { badTask, checked, filledText, TASK_DEFAULTS, taskId } from "../tasks/source.ts";
import { readTask, solvedTree } from "../tasks/task.ts";
import { taskJsonSource } from "../tasks/task-json.ts";

/** For the first run of a commit's tests. The task's own limit comes from how long that took. */
const FIRST_RUN_SECONDS = 1_800;
const TIME_MARGIN = 4;
const OUTPUT_CHARACTERS = 2_000;

export interface AddRequest {
  repo: string;
  /** Commits and ranges. */
  fix: string[];
  test: string;
  /** The folder of tasks that they join. */
  output: string;
  id?: string;
  instruction?: string;
  setup?: string;
  image?: string;
  sandbox?: SandboxChoice;
  limit?: number;
}

export interface AddedTask extends Pick<Fix, "commit" | "hidden" | "solution" | "removed"> {
  id: string;
  path: string;
  test_command: string;
}

export interface AddedTasks {
  added: AddedTask[];
  skipped: { fix: string; reason: string }[];
}

interface Workbench {
  request: AddRequest;
  repo: string;
  blobs: Blobs;
  sandbox: SandboxSpec;
  scratch: string;
  note(text: string): void;
}

export const namesOneCommit = ({ fix }: Pick<AddRequest, "fix">): boolean =>
  fix.length === 1 && !fix[0]?.includes("..");

/** What is tried here belongs to no run, so it stays out of the database. */
function blobsIn(folder: string): Blobs {
  const stored = new Map<string, Promise<void>>();
  return {
    async put(bytes) {
      const hash = hashOf(bytes);
      if (!stored.has(hash)) stored.set(hash, writeFile(join(folder, hash), bytes));
      await stored.get(hash);
      return hash;
    },
    get: (hashes) => Promise.all(hashes.map((hash) => readFile(join(folder, hash)))),
  };
}

/** A commit's message says how it was fixed. What its tests say of the code before it does not. */
function instructionOf({ feedback = "", grading }: TestGrade, isHidden: boolean): string {
  const output = grading.output.trim().slice(-OUTPUT_CHARACTERS);
  const parts = [
    "Change the code so that the failing tests pass, and the others still do.",
    ...(isHidden
      ? ["The tests that judge your work are newer than those in the workspace. This is what they say now."]
      : []),
    feedback,
    ...(feedback.includes(output.slice(-200)) ? [] : [`Their output ends:\n${output}`]),
  ];
  return stripVTControlCharacters(parts.filter(Boolean).join("\n\n"));
}

/** Runs the tests after the commit and before it. Gives the keys of `task.json` that follow from those runs. */
async function tryOut(bench: Workbench, fix: Fix, settings: object): Promise<{ instruction: string; limits?: object }> {
  const { blobs, sandbox, note } = bench;
  const name = fix.fix.slice(0, 8);
  const folder = join(bench.scratch, fix.fix);
  await writeTask(folder, fix, { ...settings, instruction: "Not known yet." });
  let stored = await taskJsonSource(folder).store(blobs);
  const { setup, ...bare } = await readTask(blobs, stored);
  if (setup) stored = await runSetup(blobs, stored, { ...bare, setup }, { sandbox, note });
  const task = await readTask(blobs, stored);
  const grade = (tree: string, seconds: number): Promise<TestGrade> =>
    gradeTree({ blobs, sandbox, task: { ...task, testTimeoutMs: seconds * 1000 } }, tree);

  const startedAt = performance.now();
  const after = await grade(await solvedTree(blobs, task), FIRST_RUN_SECONDS);
  if (!after.passed) throw badTask(name, `its tests fail after it too. ${after.feedback}`);
  const seconds = 60 * Math.ceil((TIME_MARGIN * (performance.now() - startedAt)) / 60_000);
  const before = await grade(task.workspace, seconds);
  if (before.passed) throw badTask(name, "its tests pass before it too.");
  return {
    instruction: bench.request.instruction ?? instructionOf(before, fix.hidden.length > 0),
    limits: seconds * 1000 > TASK_DEFAULTS.testTimeoutMs ? { test_timeout_sec: seconds } : undefined,
  };
}

async function addTask(bench: Workbench, commit: string): Promise<AddedTask> {
  const { request, repo } = bench;
  const id = checked(taskId, request.id ?? `${basename(repo)}-${commit.slice(0, 8)}`, "--id");
  const path = join(request.output, id.replace(/[^\w.-]+|^\./g, "-"));
  if (existsSync(path)) throw new InputError("task_exists", `${path} exists already. Remove it, or give another --id.`);
  const fix = await readFix(repo, commit);
  if (fix.hidden.length === 0 && !namesOneCommit(request))
    throw badTask(commit.slice(0, 8), "it changes no test file.");

  const commands = await testCommandsOf(fix, request.test);
  bench.note(`Trying ${commit.slice(0, 8)}: ${commands.test_command}`);
  const { setup, image } = request;
  const { instruction, limits } = await tryOut(bench, fix, { id, ...commands, setup, image });
  await writeTask(path, fix, { id, instruction, ...commands, setup, image, limits });
  const { hidden, solution, removed } = fix;
  return { id, path, commit: fix.commit, test_command: commands.test_command, hidden, solution, removed };
}

/** A commit that makes no task is skipped if it is one of many, and otherwise an `InputError`. So is a range with none. */
export async function addTasks(request: AddRequest, note: (text: string) => void = () => {}): Promise<AddedTasks> {
  checked(filledText, request.test, "--test");
  const isOne = namesOneCommit(request);
  if (!isOne && (request.id ?? request.instruction) !== undefined) {
    throw new InputError("bad_option", "--id and --instruction describe one task. Give one commit, or leave them out.");
  }
  const commits = new Set((await Promise.all(request.fix.map((name) => commitsIn(request.repo, name)))).flat());
  const repo = await git(request.repo, ["rev-parse", "--show-toplevel"]);
  // The repository's own tests are the user's code, which needs no isolation where there is none to have.
  const sandbox = await resolveSandbox({ mode: request.sandbox, image: request.image }, { fixture: true });
  await checkSandbox(sandbox);

  const result: AddedTasks = { added: [], skipped: [] };
  const scratch = scratchFolder("add");
  const bench = { request, repo, sandbox, scratch, note, blobs: blobsIn(scratch) };
  try {
    for (const fix of commits) {
      if (result.added.length === request.limit) break;
      try {
        result.added.push(await addTask(bench, fix));
      } catch (cause) {
        if (!(cause instanceof MetaHarnessError)) throw cause;
        if (isOne) throw new InputError(cause.code, cause.message, { cause });
        result.skipped.push({ fix, reason: cause.message.replace(`${fix.slice(0, 8)}: `, "") });
      }
    }
  } finally {
    await removeFolder(scratch);
  }
  if (result.added.length > 0) return result;
  const reasons = result.skipped.slice(-5).map(({ fix, reason }) => `\n${fix.slice(0, 8)}: ${reason.slice(0, 400)}`);
  throw new InputError("no_tasks", `None of the ${commits.size} commits makes a task.${reasons.join("")}`);
}
