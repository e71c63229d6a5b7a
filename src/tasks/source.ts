// What the readers of the three task formats share.
import { z } from "zod";
import { InputError } from "../base/errors.ts";
import type { Blobs } from "../store/blobs.ts";
import { snapshotFolder } from "../workspace/snapshot.ts";
import { buildTree } from "../workspace/tree.ts";
import type { FolderTask, Task, TaskRecord } from "./task.ts";

/** A task that was found and checked, and whose files are not read yet. */
export interface TaskSource {
  id: string;
  /** Its file, and its line if it has one. */
  origin: string;
  store(blobs: Blobs): Promise<Task>;
}

export interface TaskFormat {
  /** The file that marks a folder as one task, which `read` is then given. */
  marker?: string;
  /** Or the paths of the files that hold many. */
  file?: RegExp;
  read(path: string): TaskSource[];
}

export const TASK_DEFAULTS = {
  protect: [],
  setup: null,
  image: null,
  limits: {},
  testTimeoutMs: 60_000,
  agentTimeoutMs: null,
  setupTimeoutMs: 1_800_000,
} satisfies Partial<TaskRecord>;

export const badTask = (origin: string, why: string): InputError => new InputError("bad_task", `${origin}: ${why}`);

export const filledText = z.string().regex(/\S/, "must not be blank");

/** At most a day: a timer past 2^31 ms fires at once. */
export const seconds = z.number().positive().max(86_400);

export const taskId = z.preprocess(
  (value) => (typeof value === "number" || typeof value === "bigint" ? String(value) : value),
  z
    .string()
    .trim()
    .regex(/^[^\p{Cc}]{1,200}$/u, "must be one line of 1 to 200 characters"),
);

export function checked<Value>(schema: z.ZodType<Value>, value: unknown, origin: string): Value {
  const parsed = schema.safeParse(value, { error: (issue) => (issue.input === undefined ? "is missing" : undefined) });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  throw badTask(origin, `${problems.slice(0, 3).join("; ")}.`);
}

/** A `.git` would hold the fix in a later commit, so none is ever stored. */
export async function storeFolder(blobs: Blobs, folder: string, ignore: readonly string[] = []): Promise<string> {
  const { tree, skipped } = await snapshotFolder(blobs, folder, { plainModes: true, ignore: [".git", ...ignore] });
  if (skipped[0]) throw badTask(folder, `${skipped[0].path} cannot be stored: ${skipped[0].reason}.`);
  return tree;
}

export async function storeTask(blobs: Blobs, { workspace, hidden, solution, ...record }: FolderTask): Promise<Task> {
  const tree = await buildTree(blobs, {
    "task.json": JSON.stringify(record),
    workspace: { tree: workspace },
    hidden: { tree: hidden },
    solution: solution === null ? null : { tree: solution },
  });
  return { id: record.id, hash: tree, tree };
}
