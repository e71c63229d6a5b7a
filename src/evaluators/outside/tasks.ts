// An outside evaluator's task is stored as a tree with one entry: the file or folder that the evaluator is handed.

import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join, parse, resolve } from "node:path";
import ignore from "ignore";
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import { parseJsonRecords, stringifyJson } from "../../base/json.ts";
import { readText } from "../../base/text.ts";
import { readToml } from "../../base/toml.ts";
import type { Blobs } from "../../store/blobs.ts";
import { draw } from "../../tasks/draw.ts";
import { readRows } from "../../tasks/rows.ts";
import type { Task } from "../../tasks/task.ts";
import { snapshotFolder } from "../../workspace/snapshot.ts";
import { buildTree, EMPTY_TREE, type FileSpec } from "../../workspace/tree.ts";

const MAX_TASKS = 100_000;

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
  const name = (readToml(join(folder, "task.toml")).task as { name?: unknown } | undefined)?.name;
  return onDisk(folder, typeof name === "string" ? name : basename(resolve(folder)));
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

const rowSource = (id: string, json: string): TaskSource => ({ id, name: "task.json", read: async () => `${json}\n` });

/** Each line is handed on as it was written, so that a `1.0` stays a float. */
function lineTasks(path: string): TaskSource[] {
  const text = readText(path);
  const records = parseJsonRecords(text, path);
  const lines = text.split("\n").flatMap((line) => (line.trim().startsWith("{") ? line.trim().replace(/,$/, "") : []));
  const asWritten =
    lines.length === records.length && !text.trimStart().startsWith("[") && lines.every((line) => line.endsWith("}"));
  const sources = records.map(({ value, origin }, at) => {
    const json = asWritten ? (lines[at] as string) : stringifyJson(value);
    const id = value.id ?? value.task_id ?? `row-${hashOf(json).slice(0, 14)}`;
    if (typeof id === "object") throw badTasks(`${origin}: its id must be text or a number.`);
    return rowSource(String(id), json);
  });
  // The same line twice is one task.
  return [...new Map(records.map(({ value }, at) => [stringifyJson(value), sources[at] as TaskSource])).values()];
}

function isListOfRows(path: string): boolean {
  return /\.(csv|tsv)(\.gz)?$/i.test(path) || (/\.json$/i.test(path) && /^\s*\[\s*\{/.test(readText(path)));
}

/** Each entry of a folder, each row of a table, or any other file alone. With no path, one empty task. */
export function commandTasks(path: string | undefined, limit?: number, note?: (text: string) => void): TaskSource[] {
  if (path === undefined) return [{ id: "main", name: "main", read: async () => ({ tree: EMPTY_TREE }) }];
  checkExists(path);
  const named = (entry: string): TaskSource =>
    onDisk(entry, statSync(entry).isDirectory() ? basename(entry) : parse(entry).name);
  const drawn = (rows: TaskSource[]): TaskSource[] => draw(rows, limit ?? rows.length, "limit");
  let tasks = [named(path)];
  if (statSync(path).isDirectory()) tasks = entriesOf(path).map(named);
  else if (/\.(jsonl|ndjson)(\.gz)?$/i.test(path)) tasks = drawn(lineTasks(path));
  else if (isListOfRows(path)) {
    tasks = drawn(readRows(path, { note }).map(({ id, row }) => rowSource(id, stringifyJson(row.input))));
  }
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
