import { MetaHarnessError } from "../../base/errors.ts";
import { classNamed } from "./classes.ts";
import { type Json, type JsonObject, unescapeKey } from "./json.ts";

type Fields = Record<string, unknown>;

const byName = <Type extends { name: string }>(types: Type[]): Map<string, Type> =>
  new Map(types.map((type) => [type.name, type]));

const ERRORS = byName<ErrorConstructor>([EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError]);
const VIEWS = byName<{ name: string; new (buffer: ArrayBuffer): object }>([
  ...[Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array],
  ...[Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView],
]);

function define(target: object, key: string, value: unknown, enumerable: boolean): void {
  Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

function decodeFields(node: JsonObject, target: Fields = {}): Fields {
  for (const name of Object.keys(node)) {
    const value = decode(node[name] as Json);
    if (name === "$__proto__") define(target, "__proto__", value, true);
    else target[unescapeKey(name)] = value;
  }
  return target;
}

function decodeError(fields: Fields): Error {
  const error =
    fields.name === "AggregateError" ? new AggregateError([]) : new (ERRORS.get(String(fields.name)) ?? Error)();
  for (const [key, value] of Object.entries(fields)) {
    if (key === "name" && value === error.name) continue;
    define(error, key, value, !["message", "stack", "cause", "errors"].includes(key));
  }
  return error;
}

function decodeBytes(kind: string, base64: string): unknown {
  const bytes = Buffer.from(base64, "base64");
  if (kind === "Buffer") return bytes;
  const { buffer } = new Uint8Array(bytes);
  if (kind === "ArrayBuffer") return buffer;
  const View = VIEWS.get(kind);
  if (!View)
    throw new MetaHarnessError("corrupt_value", `A stored value has the unknown type ${JSON.stringify(kind)}.`);
  return new View(buffer);
}

function decodeTagged(node: JsonObject): unknown {
  const content = node.v as Json;
  switch (node.$) {
    case "undefined":
      return undefined;
    case "class":
      return classNamed(node.c as string).revive(decodeFields(content as JsonObject));
    case "pieces":
      return (decode(content) as unknown[][]).flat();
    case "number":
      return Number(content);
    case "bigint":
      return BigInt(content as string);
    case "bare":
      return decodeFields(content as JsonObject, Object.create(null));
    case "Date":
      return new Date(decode(content) as number);
    case "Map":
      return new Map(decode(content) as [unknown, unknown][]);
    case "Set":
      return new Set(decode(content) as unknown[]);
    case "RegExp":
      return new RegExp(...(content as [string, string]));
    case "URL":
      return new URL(content as string);
    case "Error":
      return decodeError(decodeFields(content as JsonObject));
    default:
      return decodeBytes(String(node.$), String(content));
  }
}

/** A fresh copy of the value that was encoded. */
export function decode(node: Json): unknown {
  if (typeof node !== "object" || node === null) return node;
  if (Array.isArray(node)) return node.map(decode);
  return node.$ === undefined ? decodeFields(node) : decodeTagged(node);
}
