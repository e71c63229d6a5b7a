import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { InputError } from "../base/errors.ts";
import { protection } from "./protect.ts";
import { checkOut, git, resolveCommit } from "./repository.ts";
import { badTask, checked, filledText, taskId } from "./source.ts";

export interface FixOptions {
  repo: string;
  fix: string;
  test: string;
  /** The folder of tasks that it joins. */
  output: string;
  id?: string;
  instruction?: string;
  setup?: string;
  image?: string;
}

interface AddedTask {
  id: string;
  path: string;
  commit: string;
  hidden: string[];
  solution: string[];
  removed: string[];
}

/** Makes a task of the state before a fixing commit. The tests that it changed are hidden; the rest is the solution. */
export async function addTask(options: FixOptions): Promise<AddedTask> {
  const command = checked(filledText, options.test, "--test");
  const fix = await resolveCommit(options.repo, options.fix);
  const repo = await git(options.repo, ["rev-parse", "--show-toplevel"]);
  const commit = await resolveCommit(repo, `${fix}^`).catch(() => {
    throw badTask(options.fix, "it is the first commit, so there is no state before the fix.");
  });
  const differing = async (filter: string): Promise<string[]> =>
    (await git(repo, ["diff", "--name-only", "-z", "--no-renames", `--diff-filter=${filter}`, commit, fix]))
      .split("\0")
      .filter(Boolean);
  const [changed, removed] = [await differing("d"), await differing("D")];
  const isTest = protection({ gradeCommand: "", expectedFilesChanged: [], protect: [] });
  const hidden = changed.filter((path) => isTest(path, true));
  const solution = changed.filter((path) => !isTest(path, true));
  const expected = [...solution, ...removed.filter((path) => !isTest(path, true))];
  if (expected.length === 0) throw badTask(options.fix, "it changes no file but tests, so it fixes nothing.");

  const id = checked(taskId, options.id ?? `${basename(repo)}-${fix.slice(0, 8)}`, "--id");
  const path = join(options.output, id.replace(/[^\w.-]+|^\./g, "-"));
  if (existsSync(path)) throw new InputError("task_exists", `${path} exists already. Give another --id.`);
  const instruction = options.instruction ?? (await git(repo, ["log", "-1", "--format=%B", fix])).trim();

  mkdirSync(path, { recursive: true });
  if (solution.length > 0) await checkOut(repo, fix, join(path, "solution"), solution);
  if (hidden.length > 0) await checkOut(repo, fix, join(path, "hidden"), hidden);
  const file = {
    id,
    instruction,
    test_command: command,
    expected_files_changed: expected,
    removed_files: removed.length > 0 ? removed : undefined,
    repo: relative(realpathSync(path), repo),
    commit,
    setup: options.setup,
    image: options.image,
  };
  writeFileSync(join(path, "task.json"), `${JSON.stringify(file, null, 2)}\n`);
  return { id, path, commit, hidden, solution, removed };
}
