import type { Json, JsonObject } from "./json.ts";

function sameFields(source: Record<string, unknown>, node: JsonObject, isInstance: boolean): boolean {
  let count = 0;
  for (const key in source) {
    const stored = node[key];
    if (stored === undefined) {
      if (isInstance && key.startsWith("lc_")) continue;
      return false;
    }
    const value = source[key];
    if ((value !== stored || stored === 0) && !same(value, stored)) return false;
    count++;
  }
  for (const _ in node) count--;
  return count === 0;
}

function same(value: unknown, node: Json): boolean {
  if (typeof node !== "object" || node === null) return value === node && !Object.is(value, -0);
  if (Array.isArray(node)) {
    return (
      Array.isArray(value) && value.length === node.length && node.every((item, index) => same(value[index], item))
    );
  }
  if (node.$ !== undefined) return value === undefined && node.$ === "undefined";
  const isPlain = typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
  return isPlain && sameFields(value as Record<string, unknown>, node, false);
}

/**
 * A quick look at whether an instance still has the fields that were encoded. Every turn asks this of every message in
 * a transcript, so it allocates nothing, ignores the order of keys, and leaves anything unusual to the encoder.
 */
export const isUnchanged = (instance: object, fields: JsonObject): boolean =>
  sameFields(instance as Record<string, unknown>, fields, true);
