// Finds the tasks that have a workspace. To add a format, write a file that exports a `TaskFormat` and list it here.
import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { InputError } from "../base/errors.ts";
import { harborSource } from "./harbor.ts";
import { humanEvalSources } from "./humaneval.ts";
import { badTask, type TaskFormat, type TaskSource } from "./source.ts";
import { taskJsonSource } from "./task-json.ts";

/** The first that fits is used. */
const FORMATS: TaskFormat[] = [
  { marker: "task.json", read: (folder) => [taskJsonSource(folder)] },
  { marker: "task.toml", read: (folder) => [harborSource(folder)] },
  { file: /./, read: humanEvalSources },
];

const MARKERS = FORMATS.flatMap(({ marker }) => marker ?? []).join(" or ");

/** A folder with one of these and no task file is a task that would be left out unnoticed. */
const TASK_PARTS = ["workspace", "hidden", "solution", "instruction.md"];

const inOrder = new Intl.Collator("en", { numeric: true }).compare;

function tasksIn(folder: string): TaskSource[] | undefined {
  const format = FORMATS.find(({ marker }) => marker && existsSync(join(folder, marker)));
  const part = format ? undefined : TASK_PARTS.find((name) => existsSync(join(folder, name)));
  if (part) throw badTask(folder, `it has ${part} but no ${MARKERS}.`);
  return format?.read(folder);
}

function sourcesAt(path: string): TaskSource[] {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat) throw new InputError("no_tasks", `There are no tasks at ${path}: it does not exist.`);
  if (!stat.isDirectory()) {
    const marked = FORMATS.find(({ marker }) => marker === basename(path));
    return marked?.read(dirname(path)) ?? FORMATS.find(({ file }) => file?.test(path))?.read(path) ?? [];
  }
  const names = readdirSync(path).filter((name) => !name.startsWith("."));
  return tasksIn(path) ?? names.sort(inOrder).flatMap((name) => tasksIn(join(path, name)) ?? []);
}

/** Every task at a path, checked: a folder of tasks, one task, or a file of many. */
export function findTasks(path: string): TaskSource[] {
  const sources = sourcesAt(path);
  if (sources.length === 0) {
    throw new InputError(
      "no_tasks",
      `There are no tasks at ${path}. Give a folder whose folders each hold a ${MARKERS}, or a JSON Lines file.`,
    );
  }
  const origins = new Map<string, string>();
  for (const { id, origin } of sources) {
    const first = origins.get(id);
    if (first) throw new InputError("duplicate_task", `Two tasks have the id "${id}": ${first} and ${origin}.`);
    origins.set(id, origin);
  }
  return sources;
}
