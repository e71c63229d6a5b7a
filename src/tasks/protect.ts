import { posix } from "node:path";
import ignore from "ignore";
import type { Blobs } from "../store/blobs.ts";
import { diffTrees } from "../workspace/diff.ts";
import { buildTree, type FileSpec, overlayTrees } from "../workspace/tree.ts";
import type { FolderTask } from "./task.ts";

const TESTS = `test tests __tests__ __snapshots__ __mocks__ spec testdata *.test.* *.spec.* *_test.* *_spec.*
  test.* tests.* test_*.py test-*.js test-*.mjs test-*.cjs`;
const TEST_CONFIGURATION = `package.json .npmrc vitest.config.* vitest.workspace.* vite.config.* jest.config.* .mocharc.*
  babel.config.* .babelrc conftest.py pytest.ini .pytest.ini pytest.toml tox.ini setup.cfg pyproject.toml noxfile.py
  sitecustomize.py usercustomize.py Makefile GNUmakefile makefile Cargo.toml .cargo go.mod .rspec Rakefile
  pom.xml build.gradle build.gradle.kts phpunit.xml`;
/** Where the test runner itself lives, and compiled files that would be loaded in place of a test's source. */
const TEST_RUNNERS = "node_modules .venv venv __pycache__ *.pyc";

const PROTECTED = [TESTS, TEST_CONFIGURATION, TEST_RUNNERS].join(" ").split(/\s+/);

/** Tells whether the agent's change to a path must be undone. `existed` is whether the task came with that path. */
export function protection(
  task: Pick<FolderTask, "gradeCommand" | "expectedFilesChanged" | "protect">,
): (path: string, existed: boolean) => boolean {
  // `python -m pytest` would run a pytest.py that the agent put in the folder.
  const modules = [...task.gradeCommand.matchAll(/python[\d.]*\s+(?:-\w+\s+)*?-m\s+(\w+)/g)].map(([, name]) => name);
  const patterns = ignore({ ignorecase: false, allowRelativePaths: true }).add([...PROTECTED, ...task.protect]);
  const named = new Set(task.gradeCommand.split(/[\s"';&|<>()=]+/).map((word) => posix.normalize(word)));
  return (path, existed) => {
    if (task.expectedFilesChanged.some((own) => path === own || path.startsWith(`${own}/`))) return false;
    if (!existed && modules.some((name) => path === `${name}.py` || path === `${name}/__main__.py`)) return true;
    return patterns.ignores(path) || (existed && named.has(path));
  };
}

/** The agent's files with the task's tests and their configuration put back, and the hidden tests laid over them. */
export async function treeToGrade(
  blobs: Blobs,
  task: FolderTask,
  final: string,
): Promise<{ tree: string; putBack: string[] }> {
  const isProtected = protection(task);
  const undone = new Map<string, FileSpec>();
  for (const { path, before } of await diffTrees(blobs, task.workspace, final)) {
    if (!undone.has(path) && isProtected(path, before !== undefined)) undone.set(path, before ?? null);
  }
  const obsolete = new Map(task.removedFiles?.filter((path) => isProtected(path, true)).map((path) => [path, null]));
  const restored = await buildTree(blobs, obsolete, await buildTree(blobs, undone, final));
  const putBack = [...undone.keys()].filter((path) => !obsolete.has(path));
  return { tree: await overlayTrees(blobs, restored, task.hidden), putBack };
}
