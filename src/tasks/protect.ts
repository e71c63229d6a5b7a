// Which files of a workspace are the task's tests, and putting them back before a trial is graded.
import { posix } from "node:path";
import ignore from "ignore";
import type { Blobs } from "../store/blobs.ts";
import { diffTrees } from "../workspace/diff.ts";
import { readFolders, sameEntry } from "../workspace/format.ts";
import {
  buildTree,
  type FileSpec,
  joinPath,
  overlayTrees,
  readEntry,
  readTreeFile,
  treeEntry,
} from "../workspace/tree.ts";
import { type FolderTask, solvedTree } from "./task.ts";

const TESTS = `test tests __tests__ __snapshots__ __mocks__ spec testdata *.test.* *.spec.* *_test.* *_spec.*
  test.* tests.* test_*.py test-*.js test-*.mjs test-*.cjs`;
const TEST_CONFIGURATION = `package.json .npmrc vitest.config.* vitest.workspace.* vite.config.* jest.config.* .mocharc.*
  babel.config.* .babelrc conftest.py pytest.ini .pytest.ini pytest.toml tox.ini setup.cfg pyproject.toml noxfile.py
  sitecustomize.py usercustomize.py *.dist-info Makefile GNUmakefile makefile Cargo.toml .cargo go.mod go.work .rspec
  Rakefile pom.xml build.gradle build.gradle.kts phpunit.xml`;
/** Where the test runner itself lives, and compiled files that would be loaded in place of a test's source. */
const RUNNER_FOLDER = /^(.*\/)??(node_modules|\.?venv|__pycache__)(?=\/|$)/;

const PROTECTED = [TESTS, TEST_CONFIGURATION, "*.pyc"].join(" ").split(/\s+/);
const PYTHON_RUNNERS = ["unittest", "doctest", "pytest", "_pytest", "pluggy"];

const CHECK_NAME = /(^|[/_.-])(check|verif|valid|expect|golden|grade|judge|answer_key)[^/]*$/i;
const INTERPRETER =
  /^(.*\/)?((ba|z|da)?sh|source|\.|node|tsx|deno|bun|python[\d.]*|pytest|ruby|perl|php|lua|Rscript|awk)$/;
const SOURCE = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|c|cc|cpp|h|cs|php|swift|hs|ml|zig)$/;
const SCRIPT = /\.([cm]?[jt]sx?|py)$/;
/** As `rustfmt` lays out the unit tests at the end of a source file. */
const RUST_TESTS = /^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*mod (\w+) \{\r?\n[\s\S]*?^\}/gm;

/** Whether the agent's change to a path must be undone. `existed` is whether the task came with that path. */
type Protection = (path: string, existed: boolean) => boolean;

/** By its name alone, a test or part of what runs the tests. */
export function testPatterns(more: readonly string[] = []): (path: string) => boolean {
  const patterns = ignore({ ignorecase: false, allowRelativePaths: true }).add([...PROTECTED, ...more]);
  return (path) => RUNNER_FOLDER.test(path) || patterns.ignores(path);
}

/** Each word of a command, and whether it is run as a program or an interpreter's script. */
function wordsOf(command: string): Map<string, boolean> {
  const words = new Map<string, boolean>();
  for (const part of command.split(/[;&|()\n]+/)) {
    const own = part.split(/[\s"'<>=]+/).filter((word) => word && !word.startsWith("-"));
    for (const [at, word] of own.entries()) {
      const path = posix.normalize(word);
      const isRun =
        at === 0 || (own.slice(0, at).some((one) => INTERPRETER.test(one)) && !/-m (doctest|mypy)/.test(part));
      words.set(path, words.get(path) || isRun);
    }
  }
  return words;
}

/**
 * A file that the test command names is a test, as in `sh check.sh`, or the file to mend, as in `python -m doctest
 * half.py`. The solution or `expected_files_changed` tells which. A task that has neither is read as a person would.
 */
async function namedTests(blobs: Blobs, task: FolderTask): Promise<Set<string>> {
  const changes = await diffTrees(blobs, task.workspace, await solvedTree(blobs, task));
  const solved = new Set(changes.map(({ path }) => path));
  const isToMend = (path: string, isRun: boolean): boolean =>
    task.solution !== null || task.expectedFilesChanged.length > 0
      ? solved.has(path)
      : task.instruction.includes(path) || (!isRun && SOURCE.test(path));
  const named = [...wordsOf(task.gradeCommand)];
  return new Set(
    named.filter(([path, isRun]) => CHECK_NAME.test(path) || !isToMend(path, isRun)).map(([path]) => path),
  );
}

async function protectionOf(blobs: Blobs, task: FolderTask): Promise<Protection> {
  // Python would load a pytest.py that the agent put in the folder.
  const run = [...task.gradeCommand.matchAll(/python[\d.]*\s+(?:-\w+\s+)*?-m\s+(\w+)/g)].map(([, name]) => name);
  const shadows = new RegExp(`(^|/)(${PYTHON_RUNNERS.join("|")})(\\.py|/__(init|main)__\\.py)$`);
  const [isTest, named] = [testPatterns(task.protect), await namedTests(blobs, task)];
  return (path, existed) => {
    if (task.expectedFilesChanged.some((own) => path === own || path.startsWith(`${own}/`))) return false;
    if (isTest(path)) return true;
    if (existed) return named.has(path);
    return shadows.test(path) || run.some((name) => path === `${name}.py` || path === `${name}/__main__.py`);
  };
}

/** The agent's text with the task's unit tests in it, unless the solution changes those too. */
async function withRustTests(blobs: Blobs, task: FolderTask, path: string, edited: string): Promise<string> {
  const solved = task.solution === null ? undefined : await readTreeFile(blobs, task.solution, path);
  let text = edited;
  for (const [tests, name] of String(await readTreeFile(blobs, task.workspace, path)).matchAll(RUST_TESTS)) {
    if (solved?.includes(tests) === false || text.includes(tests)) continue;
    text = `${text.replace(RUST_TESTS, (own, ownName) => (ownName === name ? "" : own))}\n${tests}\n`;
  }
  return text;
}

/** The agent's files with the task's tests and their configuration put back, and the hidden tests laid over them. */
export async function treeToGrade(
  blobs: Blobs,
  task: FolderTask,
  final: string,
): Promise<{ tree: string; putBack: string[] }> {
  const isProtected = await protectionOf(blobs, task);
  const obsolete = new Map(task.removedFiles?.filter((path) => isProtected(path, true)).map((path) => [path, null]));
  const undone = new Map<string, FileSpec>();
  const putBack = new Set<string>();
  for (const { path, before, after } of await diffTrees(blobs, task.workspace, final)) {
    if (undone.has(path) || obsolete.has(path)) continue;
    if (isProtected(path, before !== undefined)) {
      undone.set(path, before ?? null);
      putBack.add(RUNNER_FOLDER.exec(path)?.[0] ?? path);
    } else if (after?.kind === "file") {
      const hidden = await treeEntry(blobs, task.hidden, path);
      if (hidden && !sameEntry(hidden, after)) putBack.add(path);
      if (hidden || before?.kind !== "file" || !path.endsWith(".rs")) continue;
      const edited = String(await readEntry(blobs, after));
      const text = await withRustTests(blobs, task, path, edited);
      if (text === edited) continue;
      undone.set(path, text);
      putBack.add(`${path} (its tests)`);
    }
  }
  const restored = await buildTree(blobs, obsolete, await buildTree(blobs, undone, final));
  return { tree: await overlayTrees(blobs, restored, task.hidden), putBack: [...putBack] };
}

async function filesOutsideRunners(blobs: Blobs, tree: string): Promise<string[]> {
  const files: string[] = [];
  for (let level = [{ folder: "", hash: tree }]; level.length > 0; ) {
    const folders = await readFolders(
      blobs,
      level.map(({ hash }) => hash),
    );
    level = level.flatMap(({ folder }, at) =>
      (folders[at]?.entries ?? []).flatMap((entry) => {
        const path = joinPath(folder, entry.name);
        if (entry.kind !== "folder") files.push(path);
        return entry.kind === "folder" && !RUNNER_FOLDER.test(path) ? [{ folder: path, hash: entry.hash }] : [];
      }),
    );
  }
  return files;
}

/** The Node and Python files that are the task's and not the agent's. Only they may skip a test or end a run. */
export async function testScriptsIn(blobs: Blobs, task: FolderTask): Promise<string[]> {
  const isProtected = await protectionOf(blobs, task);
  const own = (await filesOutsideRunners(blobs, task.workspace)).filter(
    (path) => SCRIPT.test(path) && isProtected(path, true),
  );
  return [...own, ...(await filesOutsideRunners(blobs, task.hidden)).filter((path) => SCRIPT.test(path))];
}
