import type { Limits, SandboxSpec } from "../sandbox/sandbox.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import { buildTree, copyTree, EMPTY_TREE, overlayTrees, readTreeFile, treeEntry } from "../workspace/tree.ts";

/** One problem, as a run stores it, so that any worker can run it: a row, a folder with tests, or a Harbor task. */
export interface Task {
  id: string;
  /** Names the task as it was written, on any machine. It differs from `tree` only once a setup has run. */
  hash: string;
  /** Its files in the run's blobs: `task.json` beside `workspace/`, `hidden/` and `solution/`, or a Harbor task's folder. */
  tree?: string;
  /** Set on a task in Harbor's format. */
  harbor?: true;
  /** A row has no files. Its `expected` columns are for the scorer alone. */
  row?: { input: Record<string, unknown>; expected: Record<string, unknown> };
}

export const treeOf = (task: Pick<Task, "tree">): string => task.tree ?? EMPTY_TREE;

/** The `task.json` of a stored task, with every default filled in. */
export interface TaskRecord {
  id: string;
  instruction: string;
  /** What the agent is told to run. Null if all the tests are hidden. */
  testCommand: string | null;
  gradeCommand: string;
  expectedFilesChanged: string[];
  /** More paths to put back before grading, in the syntax of `.gitignore`. */
  protect: string[];
  /** What the solution deletes. The tests among them are obsolete, and are deleted before any grading. */
  removedFiles?: string[];
  setup: string | null;
  image: string | null;
  limits: Limits;
  testTimeoutMs: number;
  agentTimeoutMs: number | null;
  setupTimeoutMs: number;
}

export interface FolderTask extends TaskRecord {
  workspace: string;
  hidden: string;
  /** Null if the task has no reference solution. */
  solution: string | null;
}

export async function subtree(blobs: BlobReader, tree: string, path: string): Promise<string | null> {
  const entry = await treeEntry(blobs, tree, path);
  return entry?.kind === "folder" ? entry.hash : null;
}

export async function readTask(blobs: BlobReader, task: Pick<Task, "tree">): Promise<FolderTask> {
  const tree = treeOf(task);
  const record: TaskRecord = JSON.parse(String(await readTreeFile(blobs, tree, "task.json")));
  return {
    ...record,
    workspace: (await subtree(blobs, tree, "workspace")) ?? EMPTY_TREE,
    hidden: (await subtree(blobs, tree, "hidden")) ?? EMPTY_TREE,
    solution: await subtree(blobs, tree, "solution"),
  };
}

/** Makes tasks of one run usable in another. */
export async function copyTasks(from: BlobReader, to: Blobs, tasks: readonly Task[]): Promise<void> {
  for (const { tree } of tasks) if (tree) await copyTree(from, to, tree);
}

export async function hasSolution(blobs: BlobReader, task: Task): Promise<boolean> {
  return (await treeEntry(blobs, treeOf(task), task.harbor ? "solution/solve.sh" : "solution")) !== undefined;
}

/** The workspace as the task's solution leaves it. */
export async function solvedTree(
  blobs: Blobs,
  { workspace, solution, removedFiles = [] }: FolderTask,
): Promise<string> {
  const remaining = await buildTree(blobs, new Map(removedFiles.map((path) => [path, null])), workspace);
  return overlayTrees(blobs, remaining, solution ?? EMPTY_TREE);
}

/** A task that names an image runs in Docker, whatever mode the rest use. */
export function sandboxFor(task: Pick<TaskRecord, "image" | "limits">, base: SandboxSpec): SandboxSpec {
  const spec = { ...base, limits: { ...base.limits, ...task.limits } };
  return task.image === null ? spec : { ...spec, mode: "docker", image: task.image };
}
