import type { Limits, SandboxSpec } from "../sandbox/sandbox.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import { buildTree, copyTree, EMPTY_TREE, overlayTrees, readTreeFile, treeEntry } from "../workspace/tree.ts";

/** A task in a run's blobs, from which any worker can run it. */
export interface StoredTask {
  id: string;
  /** Names the task as it was written, on any machine. It differs from `tree` only once a setup has run. */
  hash: string;
  /** For our own evaluator: `task.json` beside `workspace/`, `hidden/` and `solution/`, or a Harbor task's folder. */
  tree: string;
  /** Set on a task in Harbor's format. */
  harbor?: true;
}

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

export interface Task extends TaskRecord {
  workspace: string;
  hidden: string;
  /** Null if the task has no reference solution. */
  solution: string | null;
}

export async function subtree(blobs: BlobReader, tree: string, path: string): Promise<string | null> {
  const entry = await treeEntry(blobs, tree, path);
  return entry?.kind === "folder" ? entry.hash : null;
}

export async function readTask(blobs: BlobReader, { tree }: Pick<StoredTask, "tree">): Promise<Task> {
  const record: TaskRecord = JSON.parse(String(await readTreeFile(blobs, tree, "task.json")));
  return {
    ...record,
    workspace: (await subtree(blobs, tree, "workspace")) ?? EMPTY_TREE,
    hidden: (await subtree(blobs, tree, "hidden")) ?? EMPTY_TREE,
    solution: await subtree(blobs, tree, "solution"),
  };
}

/** Makes tasks of one run usable in another. */
export async function copyTasks(from: BlobReader, to: Blobs, tasks: readonly StoredTask[]): Promise<void> {
  for (const { tree } of tasks) await copyTree(from, to, tree);
}

export async function hasSolution(blobs: BlobReader, task: StoredTask): Promise<boolean> {
  return (await treeEntry(blobs, task.tree, task.harbor ? "solution/solve.sh" : "solution")) !== undefined;
}

/** The workspace as the task's solution leaves it. */
export async function solvedTree(blobs: Blobs, { workspace, solution, removedFiles = [] }: Task): Promise<string> {
  const remaining = await buildTree(blobs, new Map(removedFiles.map((path) => [path, null])), workspace);
  return overlayTrees(blobs, remaining, solution ?? EMPTY_TREE);
}

/** A task that names an image runs in Docker, whatever mode the rest use. */
export function sandboxFor(task: Pick<TaskRecord, "image" | "limits">, base: SandboxSpec): SandboxSpec {
  const spec = { ...base, limits: { ...base.limits, ...task.limits } };
  return task.image === null ? spec : { ...spec, mode: "docker", image: task.image };
}
