// SDKs return class instances, such as the result of the AI SDK's `generateText`. A step may return one: the workflow
// gets its data as plain objects, on the first run as on a replay.
import { Stream } from "node:stream";
import { InputError } from "../../base/errors.ts";
import { secretIn } from "../../base/secrets.ts";
import { encode } from "../../store/values/encode.ts";

/** Getters can make new instances without end. */
const MOST_NESTED_INSTANCES = 32;
const MOST_INSTANCES = 100_000;
const LEFT_OUT = Symbol("left out");

export function isStorable(value: unknown): boolean {
  try {
    encode(value, "");
    return true;
  } catch {
    return false;
  }
}

const isPlain = (value: object): boolean => [Object.prototype, null].includes(Object.getPrototypeOf(value));

const isUnfinished = (value: object): boolean =>
  "then" in value || value instanceof Stream || value instanceof ReadableStream || Symbol.asyncIterator in value;

/** Its own fields, and what its getters give. One that throws has no value, as `output` has none unless asked for. */
function fieldsOf(instance: object): [string, unknown][] {
  const fields = new Map(Object.entries(instance));
  for (
    let type = Object.getPrototypeOf(instance);
    type && type !== Object.prototype;
    type = Object.getPrototypeOf(type)
  ) {
    for (const [key, { get }] of Object.entries(Object.getOwnPropertyDescriptors(type))) {
      try {
        if (get && !fields.has(key)) fields.set(key, get.call(instance));
      } catch {}
    }
  }
  for (const value of fields.values()) if (value instanceof Promise) value.catch(() => {});
  return [...fields];
}

class Copier {
  private readonly copies = new Map<object, unknown>();
  private instances = 0;
  /** The strings that were found inside instances. */
  readonly texts: string[] = [];

  /** `depth` counts the instances around the value. Outside any, what cannot be stored is left for the codec to refuse. */
  copy(value: unknown, path: string, depth: number): unknown {
    if (typeof value === "string" && depth > 0) this.texts.push(value);
    if (typeof value === "function" || typeof value === "symbol") return depth > 0 ? LEFT_OUT : value;
    if (typeof value !== "object" || value === null) return value;
    if (this.copies.has(value)) return this.copies.get(value);
    // A reference back to an object that holds this one adds no data.
    this.copies.set(value, depth > 0 || !(isPlain(value) || Array.isArray(value)) ? LEFT_OUT : value);
    const copy = this.copyObject(value, path, depth);
    this.copies.set(value, copy);
    return copy;
  }

  private copyObject(value: object, path: string, depth: number): unknown {
    const items = (list: Iterable<unknown>): unknown[] =>
      [...list]
        .map((item, index) => this.copy(item, `${path}[${index}]`, depth))
        .map((item) => (item === LEFT_OUT ? undefined : item));
    if (Array.isArray(value)) return items(value);
    if (value instanceof Map) return new Map(items(value) as [unknown, unknown][]);
    if (value instanceof Set) return new Set(items(value));
    if (isPlain(value)) return this.copyFields(Object.entries(value), path, depth);
    if (isStorable(value)) return value;

    const refuse = (why: string): never => {
      throw new InputError("unstorable", `Cannot store ${path}: this ${value.constructor?.name || "object"} ${why}.`);
    };
    if (isUnfinished(value)) refuse("has not finished; await what you need of it, and return that");
    if (depth >= MOST_NESTED_INSTANCES || ++this.instances > MOST_INSTANCES)
      refuse("is nested without end; return the fields that you need");
    const { toJSON } = value as { toJSON?: unknown };
    if (typeof toJSON === "function") return this.copy(toJSON.call(value), path, depth + 1);
    if (value instanceof Headers || value instanceof URLSearchParams)
      return this.copyFields([...value], path, depth + 1);
    const fields = this.copyFields(
      value instanceof Error ? [["message", value.message], ...fieldsOf(value)] : fieldsOf(value),
      path,
      depth + 1,
    );
    return Object.keys(fields).length > 0 || depth > 0 ? fields : refuse("shows no data; return a plain object");
  }

  private copyFields(fields: [string, unknown][], path: string, depth: number): object {
    const copied = fields.map(([key, held]) => [key, this.copy(held, `${path}.${key}`, depth)]);
    return Object.fromEntries(copied.filter(([, held]) => held !== LEFT_OUT));
  }
}

/** The value with each instance of a class that the codec does not know replaced by its data. `name` starts paths in errors. */
export function plainData(value: unknown, name: string): unknown {
  const copier = new Copier();
  const copy = copier.copy(value, name, 0);
  // An instance's fields are not chosen by whoever returns it, and a client's hold its key.
  const secret = secretIn(copier.texts.join("\n"));
  if (secret === undefined) return copy;
  throw new InputError(
    "unstorable",
    `Cannot store ${name}: an object in it holds ${secret}. Return the fields that you need.`,
  );
}
