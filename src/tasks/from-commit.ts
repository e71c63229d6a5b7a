// Writes the folder of a task that starts from the state before a commit. The tests that the commit changed are hidden,
// and the rest of it is the solution.
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { isRecord } from "../base/json.ts";
import { testPatterns } from "./protect.ts";
import { checkOut, git, resolveCommit } from "./repository.ts";
import { badTask } from "./source.ts";
import { narrowed, unnarrowed } from "./touched-tests.ts";

export interface Fix {
  /** The repository's top folder. */
  repo: string;
  fix: string;
  /** Its parent. */
  commit: string;
  hidden: string[];
  solution: string[];
  removed: string[];
  /** Those of `hidden` that the commit added. */
  added: string[];
  /** What it changed besides tests. */
  expected: string[];
}

/** The commits of a range such as `v1..main` without its merges, oldest first, or the one commit that is named. */
export async function commitsIn(repo: string, name: string): Promise<string[]> {
  if (!name.includes("..")) return [await resolveCommit(repo, name)];
  const [from, to] = await Promise.all(name.split(/\.{2,3}/).map((end) => resolveCommit(repo, end || "HEAD")));
  const commits = await git(repo, ["rev-list", "--reverse", "--no-merges", `${from}..${to}`]);
  if (commits === "") throw badTask(repo, `it has no commit in ${name}. The older one comes first.`);
  return commits.split("\n");
}

export async function readFix(repo: string, fix: string): Promise<Fix> {
  const commit = await resolveCommit(repo, `${fix}^`).catch(() => {
    throw badTask(fix.slice(0, 8), "it is the first commit, so there is no state before the fix.");
  });
  const fields = (await git(repo, ["diff", "--name-status", "-z", "--no-renames", commit, fix])).split("\0");
  const withStatus = (status: RegExp): string[] =>
    fields.filter((_, at) => at % 2 === 1 && status.test(fields[at - 1] ?? ""));
  const isTest = testPatterns();
  const [changed, removed] = [withStatus(/[^D]/), withStatus(/D/)];
  const solution = changed.filter((path) => !isTest(path));
  const expected = [...solution, ...removed.filter((path) => !isTest(path))];
  if (expected.length === 0) throw badTask(fix.slice(0, 8), "it changes no file but tests, so it fixes nothing.");
  return { repo, fix, commit, hidden: changed.filter(isTest), solution, removed, added: withStatus(/A/), expected };
}

async function scriptsAt(repo: string, commit: string): Promise<Record<string, unknown>> {
  try {
    const { scripts } = JSON.parse(await git(repo, ["show", `${commit}:package.json`]));
    return isRecord(scripts) ? scripts : {};
  } catch {
    return {};
  }
}

/** The keys of `task.json` that run the tests which the commit touched. Those that it added are not the agent's to run. */
export async function testCommandsOf(
  { repo, fix, commit, hidden, added }: Fix,
  command: string,
): Promise<{ test_command: string; agent_test_command?: string | null }> {
  const graded = narrowed(command, hidden, await scriptsAt(repo, fix));
  if (graded === undefined) return { test_command: unnarrowed(command) };
  const present = hidden.filter((path) => !added.includes(path));
  const own = narrowed(command, present, await scriptsAt(repo, commit)) ?? null;
  return { test_command: graded, ...(own !== graded && { agent_test_command: own }) };
}

/** `settings` are the other keys of `task.json`. */
export async function writeTask(folder: string, fix: Fix, settings: object): Promise<void> {
  const { repo, commit, solution, hidden, expected, removed } = fix;
  mkdirSync(folder, { recursive: true });
  if (solution.length > 0) await checkOut(repo, fix.fix, join(folder, "solution"), solution);
  if (hidden.length > 0) await checkOut(repo, fix.fix, join(folder, "hidden"), hidden);
  const file = {
    ...settings,
    expected_files_changed: expected,
    removed_files: removed.length > 0 ? removed : undefined,
    repo: relative(realpathSync(folder), repo),
    commit,
  };
  writeFileSync(join(folder, "task.json"), `${JSON.stringify(file, null, 2)}\n`);
}
