import { InputError } from "../../base/errors.ts";
import { classNameOf } from "./classes.ts";
import { Imprints } from "./imprints.ts";
import { childOf, escapeKey, isJsonObject, type Json, type JsonObject } from "./json.ts";
import { isUnchanged } from "./unchanged.ts";

export const MAX_VALUE_BYTES = 32 * 1024 * 1024;
const MAX_DEPTH = 500;
/** How many dropped items a list is searched past for the ones that it kept. */
const LOOKAHEAD = 16;
const TOO_DEEP = `it is nested more than ${MAX_DEPTH} deep`;

/** Collects its path on the way out, so that the way in tracks nothing. */
class Refusal {
  readonly trail: { key: string | number; holder: object }[] = [];
  constructor(readonly reason: string) {}
}

function within(error: unknown, holder: object, key: string | number): unknown {
  if (error instanceof Refusal) error.trail.push({ key, holder });
  return error;
}

function explain({ trail, reason }: Refusal, root: string): InputError {
  const seen = new Set<object>();
  let path = root;
  let why = reason;
  for (const { key, holder } of trail.reverse()) {
    if (reason === TOO_DEEP && seen.has(holder)) {
      why = "it is a cycle: it refers to an object that contains it";
      break;
    }
    seen.add(holder);
    if (path.length < 200) path += typeof key === "number" ? `[${key}]` : `${path && "."}${key}`;
  }
  return new InputError("unstorable", `Cannot store ${path}: ${why}.`);
}

function checkSize(bytes: number): void {
  if (bytes <= MAX_VALUE_BYTES) return;
  throw new Refusal(
    `it is over the limit of ${MAX_VALUE_BYTES / 2 ** 20} MB for one value; keep it in a workspace file`,
  );
}

function tagged(tag: string, content: Json, previous: Json | undefined): Json {
  return isJsonObject(previous) && previous.$ === tag && previous.v === content ? previous : { $: tag, v: content };
}

function encodeList(items: readonly unknown[], previous: Json | undefined, depth: number): Json[] {
  const old = Array.isArray(previous) ? previous : [];
  const imprints = old.length > 0 ? Imprints.of(old, items.length) : undefined;
  let copy: Json[] | undefined;
  let shift = 0;
  let searched = false;
  let index = 0;
  try {
    for (; index < items.length; index++) {
      const isKnown = imprints?.match(items[index], old[index + shift]);
      let item = isKnown ? (old[index + shift] as Json) : encodeNode(items[index], old[index + shift], depth);
      if (item !== old[index + shift] && !searched) {
        // Once for each list: a sliding window has dropped its oldest items.
        searched = true;
        for (let ahead = 1; ahead <= LOOKAHEAD && index + ahead + 1 < old.length; ahead++) {
          const kept = old[index + ahead] as Json;
          if (!isSame(item, kept)) continue;
          [item, shift] = [kept, ahead];
          break;
        }
      }
      if (!isKnown) imprints?.take(items[index], item);
      if (!copy && (shift > 0 || item !== old[index])) copy = old.slice(0, index);
      copy?.push(item);
    }
  } catch (error) {
    throw within(error, items, index);
  }
  const list = copy ?? (old === previous && old.length === items.length ? old : old.slice(0, items.length));
  imprints?.keepFor(list);
  return list;
}

function isSame(left: Json | undefined, right: Json | undefined): boolean {
  if (left === right) return true;
  if (typeof left !== "object" || typeof right !== "object" || !left || !right) return false;
  if (Array.isArray(left) !== Array.isArray(right)) return false;
  const [keys, others] = [Object.keys(left), Object.keys(right)];
  return (
    keys.length === others.length &&
    keys.every((key, index) => key === others[index] && isSame(childOf(left, key), childOf(right, key)))
  );
}

function encodeFields(source: object, previous: Json | undefined, depth: number, isInstance = false): JsonObject {
  const old = isJsonObject(previous) && previous.$ === undefined ? previous : undefined;
  const oldNames = old ? Object.keys(old) : [];
  let copy: JsonObject | undefined;
  let count = 0;
  const keptSoFar = (): JsonObject => {
    const kept: JsonObject = {};
    for (const name of oldNames.slice(0, count)) kept[name] = old?.[name] as Json;
    return kept;
  };
  for (const key of Object.keys(source)) {
    if (isInstance && key.startsWith("lc_")) continue;
    const name = escapeKey(key);
    const inPlace = oldNames[count] === name;
    const before = inPlace ? old?.[name] : childOf(old, name);
    let after: Json;
    try {
      after = encodeNode((source as Record<string, unknown>)[key], before, depth);
    } catch (error) {
      throw within(error, source, key);
    }
    if (!copy && (!inPlace || after !== before)) copy = keptSoFar();
    if (copy) copy[name] = after;
    count++;
  }
  return copy ?? (old && count === oldNames.length ? old : keptSoFar());
}

function errorFields(error: Error): object {
  const hidden = ["name", "message", "stack", "cause", "errors"].filter((key) => key in error);
  return { ...Object.fromEntries(hidden.map((key) => [key, Reflect.get(error, key)])), ...error };
}

function encodeBuiltin(value: object, previous: Json | undefined, depth: number): Json {
  const before = childOf(previous, "v");
  if (value instanceof Date) return tagged("Date", encodeNode(value.getTime(), before, depth), previous);
  if (value instanceof Map) return tagged("Map", encodeList([...value], before, depth), previous);
  if (value instanceof Set) return tagged("Set", encodeList([...value], before, depth), previous);
  if (value instanceof RegExp)
    return tagged("RegExp", encodeList([value.source, value.flags], before, depth), previous);
  if (value instanceof URL) return tagged("URL", value.href, previous);
  if (value instanceof Error) return tagged("Error", encodeFields(errorFields(value), before, depth), previous);
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) {
    checkSize(value.byteLength);
    const view = ArrayBuffer.isView(value) ? value : new Uint8Array(value);
    const kind = Buffer.isBuffer(value) ? "Buffer" : Object.prototype.toString.call(value).slice(8, -1);
    return tagged(kind, Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString("base64"), previous);
  }
  const name = value.constructor?.name || "a class";
  throw new Refusal(`an instance of ${name} would not come back as one; use a plain object`);
}

function encodeObject(value: object, previous: Json | undefined, depth: number): Json {
  if (depth > MAX_DEPTH) throw new Refusal(TOO_DEEP);
  if (Array.isArray(value)) return encodeList(value, previous, depth);
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype) return encodeFields(value, previous, depth);
  if (prototype === null) return tagged("bare", encodeFields(value, childOf(previous, "v"), depth), previous);
  const name = classNameOf(value, prototype);
  if (name === undefined) return encodeBuiltin(value, previous, depth);
  const same = isJsonObject(previous) && previous.$ === "class" && previous.c === name ? previous : undefined;
  if (same && isUnchanged(value, same.v as JsonObject)) return same;
  const fields = encodeFields(value, childOf(previous, "v"), depth, true);
  return same && same.v === fields ? same : { $: "class", c: name, v: fields };
}

function encodeNode(value: unknown, previous: Json | undefined, depth: number): Json {
  switch (typeof value) {
    case "string":
      checkSize(value.length);
      return value;
    case "boolean":
      return value;
    case "number":
      if (Object.is(value, -0)) return tagged("number", "-0", previous);
      return Number.isFinite(value) ? value : tagged("number", String(value), previous);
    case "object":
      return value === null ? null : encodeObject(value, previous, depth + 1);
    case "undefined":
      return isJsonObject(previous) && previous.$ === "undefined" ? previous : { $: "undefined" };
    case "bigint":
      return tagged("bigint", String(value), previous);
    default:
      throw new Refusal(`it is a ${typeof value}`);
  }
}

/**
 * A lossless copy of the value as JSON. Each part that equals the same part of `previous` is that very object, so what
 * changed, in place or not, can be found by identity. `name` starts the path in an error.
 */
export function encode(value: unknown, name: string, previous?: Json): Json {
  try {
    return encodeNode(value, previous, 0);
  } catch (error) {
    throw error instanceof Refusal ? explain(error, name) : error;
  }
}
