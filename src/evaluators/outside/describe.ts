import { hashOf } from "../../base/hash.ts";
import { isRecord, parseExactJson, stringifyJson } from "../../base/json.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { type Task, treeOf } from "../../tasks/task.ts";
import { textsOf } from "../../workspace/texts.ts";
import type { TaskDescription } from "../evaluator.ts";

const ANSWER_FOLDER = /(^|\/)(solution|hidden|tests)\//;
/** Which part of a task is its answer is known only to its evaluator, so it is told by its name. */
const ANSWER_NAME = /answer|expect|solution|target|label|gold|reference|output|test/i;

const asText = (value: unknown): string => (typeof value === "string" ? value : stringifyJson(value));

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isRecord(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, withSortedKeys(value[key])]));
}

function describeRecord({ id: _, task_id: __, ...fields }: Record<string, unknown>): TaskDescription {
  const entries = Object.entries(fields);
  const texts = (answers: boolean): string[] =>
    entries.flatMap(([name, value]) => (ANSWER_NAME.test(name) === answers ? asText(value) : []));
  return { identity: hashOf(stringifyJson(withSortedKeys(fields))), given: texts(false), answers: texts(true) };
}

function recordIn(text: string | undefined): Record<string, unknown> | undefined {
  try {
    const value = parseExactJson(text?.replace(/^\ufeff/, "") ?? "");
    return isRecord(value) && Object.keys(value).some((key) => key !== "id" && key !== "task_id") ? value : undefined;
  } catch {
    return undefined;
  }
}

/** What stays of a file when its task is renamed, or saved by another editor. */
function essenceOf({ path, text }: { path: string; text: string }): [string, string] {
  const record = path === "task.json" ? recordIn(text) : undefined;
  return [path, record ? describeRecord(record).identity : text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n")];
}

/** A task's tree has one entry, whose name is left out: the same files under another name are the same task. */
export async function describeOutsideTask(blobs: BlobReader, task: Task): Promise<TaskDescription> {
  const files = [...(await textsOf(blobs, treeOf(task)))].map(([path, text]) => ({
    path: path.replace(/^[^/]*\/?/, ""),
    // A Harbor task's name is its id.
    text: path.endsWith("/task.toml") ? text.replace(/^\s*name\s*=.*$/m, "") : text,
  }));
  const record = files.length === 1 ? recordIn(files[0]?.text) : undefined;
  if (record) return describeRecord(record);
  const isAnswer = ({ path }: { path: string }): boolean => ANSWER_FOLDER.test(path) || ANSWER_NAME.test(path);
  return {
    // An empty task is only a name, which its evaluator gives a meaning.
    identity: hashOf(JSON.stringify(files.some(({ text }) => text.trim() !== "") ? files.map(essenceOf) : task.id)),
    given: files.flatMap((file) => (isAnswer(file) ? [] : file.text)),
    answers: files.filter(isAnswer).map(({ text }) => text),
  };
}
