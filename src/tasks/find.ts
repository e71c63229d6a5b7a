import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { InputError } from "../base/errors.ts";
import { harborSource } from "./harbor.ts";
import { humanEvalSources } from "./humaneval.ts";
import { badTask, type TaskSource } from "./source.ts";
import { taskJsonSource } from "./task-json.ts";

const READERS = new Map([
  ["task.json", taskJsonSource],
  ["task.toml", harborSource],
]);

/** A folder with one of these and no task file is a task that would be left out unnoticed. */
const TASK_PARTS = ["workspace", "hidden", "solution", "instruction.md"];

const inOrder = new Intl.Collator("en", { numeric: true }).compare;

function taskIn(folder: string): TaskSource | undefined {
  for (const [file, read] of READERS) if (existsSync(join(folder, file))) return read(folder);
  const part = TASK_PARTS.find((name) => existsSync(join(folder, name)));
  if (part) throw badTask(folder, `it has ${part} but no task.json or task.toml.`);
  return undefined;
}

function sourcesAt(path: string): TaskSource[] {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat) throw new InputError("no_tasks", `There are no tasks at ${path}: it does not exist.`);
  if (!stat.isDirectory()) {
    const read = READERS.get(basename(path));
    return read ? [read(dirname(path))] : humanEvalSources(path);
  }
  const own = taskIn(path);
  if (own) return [own];
  const names = readdirSync(path).filter((name) => !name.startsWith("."));
  return names.sort(inOrder).flatMap((name) => taskIn(join(path, name)) ?? []);
}

/** Every task at a path, checked: a folder of tasks, one task, or HumanEval-shaped JSON Lines. */
export function findTasks(path: string): TaskSource[] {
  const sources = sourcesAt(path);
  if (sources.length === 0) {
    throw new InputError(
      "no_tasks",
      `There are no tasks at ${path}. Give a folder whose folders each hold a task.json or task.toml, or a JSON Lines file.`,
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
