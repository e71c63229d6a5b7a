// An outside evaluator's task is stored as a tree with one entry: the file or folder that the evaluator is handed.
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join, parse, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import ignore from "ignore";
import { parse as parseToml } from "smol-toml";
import { InputError, messageOf } from "../../base/errors.ts";
import type { Blobs } from "../../store/blobs.ts";
import type { Task } from "../../tasks/task.ts";
import { readTraceText } from "../../traces/trace-file.ts";
import { snapshotFolder } from "../../workspace/snapshot.ts";
import { buildTree, EMPTY_TREE, type FileSpec } from "../../workspace/tree.ts";

const MAX_TASKS = 100_000;
const MAX_TASK_FILE_BYTES = 256 * 2 ** 20;

export interface TaskSource {
  id: string;
  /** The name of its file or folder. */
  name: string;
  read(blobs: Blobs): Promise<FileSpec>;
}

const badTasks = (message: string): InputError => new InputError("bad_tasks", message);

function checkExists(path: string): void {
  if (!existsSync(path)) throw badTasks(`The tasks ${path} do not exist.`);
}

function onDisk(path: string, id: string): TaskSource {
  const read = async (blobs: Blobs): Promise<FileSpec> =>
    statSync(path).isDirectory()
      ? { tree: (await snapshotFolder(blobs, path, { plainModes: true })).tree }
      : { content: readFileSync(path), mode: statSync(path).mode & 0o100 ? 0o755 : 0o644 };
  return { id, name: basename(resolve(path)), read };
}

function entriesOf(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => !/^(\.|__pycache__$|README(\.\w+)?$)/i.test(name));
  return names.sort().map((name) => join(folder, name));
}

function harborTask(folder: string): TaskSource {
  const path = join(folder, "task.toml");
  try {
    const name = (parseToml(readTraceText(path)).task as { name?: unknown } | undefined)?.name;
    return onDisk(folder, typeof name === "string" ? name : basename(resolve(folder)));
  } catch (cause) {
    throw badTasks(`${path}: ${messageOf(cause).split("\n")[0]}`);
  }
}

/** One task's folder, or a folder of them. The filters match a task's id or its folder's name. */
export function harborTasks(
  path: string,
  { include, exclude }: { include: string[]; exclude: string[] },
): TaskSource[] {
  checkExists(path);
  const isTask = (folder: string): boolean => existsSync(join(folder, "task.toml"));
  const all = (isTask(path) ? [path] : statSync(path).isDirectory() ? entriesOf(path) : []).filter(isTask);
  if (all.length === 0) throw badTasks(`${path} holds no Harbor task: each is a folder with a task.toml.`);
  const matches = (globs: string[]) => {
    const filter = ignore({ allowRelativePaths: true }).add(globs);
    return ({ id, name }: TaskSource): boolean => filter.ignores(id) || filter.ignores(name);
  };
  const [included, excluded] = [matches(include), matches(exclude)];
  const kept = all.map(harborTask).filter((task) => (include.length === 0 || included(task)) && !excluded(task));
  if (kept.length === 0) throw badTasks(`include and exclude under [harbor] leave none of the ${all.length} tasks.`);
  return kept;
}

function lineTasks(path: string): TaskSource[] {
  const bytes = readFileSync(path);
  const plain = /\.gz$/i.test(path) ? gunzipSync(bytes, { maxOutputLength: MAX_TASK_FILE_BYTES }) : bytes;
  return new TextDecoder()
    .decode(plain)
    .split("\n")
    .flatMap((line, at) => {
      if (line.trim() === "") return [];
      let id: unknown;
      try {
        const record = JSON.parse(line);
        id = record.id ?? record.task_id;
      } catch {
        throw badTasks(`${path}, line ${at + 1} is not a JSON object.`);
      }
      if (typeof id !== "string" && typeof id !== "number") throw badTasks(`${path}, line ${at + 1} has no "id".`);
      return [{ id: String(id), name: "task.json", read: async () => `${line.trim()}\n` }];
    });
}

/** Each entry of a folder, each line of a JSON Lines file, or any other file alone. With no path, one empty task. */
export function commandTasks(path: string | undefined): TaskSource[] {
  if (path === undefined) return [{ id: "main", name: "main", read: async () => ({ tree: EMPTY_TREE }) }];
  checkExists(path);
  const named = (entry: string): TaskSource =>
    onDisk(entry, statSync(entry).isDirectory() ? basename(entry) : parse(entry).name);
  const tasks = statSync(path).isDirectory()
    ? entriesOf(path).map(named)
    : /\.jsonl(\.gz)?$/i.test(path)
      ? lineTasks(path)
      : [named(path)];
  if (tasks.length === 0) throw badTasks(`${path} holds no task.`);
  return tasks;
}

export async function storeTasks(blobs: Blobs, sources: TaskSource[], limit?: number): Promise<Task[]> {
  const ids = new Set<string>();
  for (const { id } of sources) {
    if (ids.has(id)) throw badTasks(`Two tasks have the id "${id}". Rename one.`);
    ids.add(id);
  }
  const chosen = sources.slice(0, limit);
  if (chosen.length > MAX_TASKS) throw badTasks(`There are more than ${MAX_TASKS} tasks. Give --limit.`);
  const tasks: Task[] = [];
  for (const { id, name, read } of chosen) {
    const tree = await buildTree(blobs, new Map([[name, await read(blobs)]]));
    tasks.push({ id, hash: tree, tree });
  }
  return tasks;
}
