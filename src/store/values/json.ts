/** A value in the codec's form. The key `$` marks a tag; users' keys that start with `$` get a second one. */
export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export const isJsonObject = (node: Json | undefined): node is JsonObject =>
  typeof node === "object" && node !== null && !Array.isArray(node);

export const escapeKey = (key: string): string => (key[0] === "$" || key === "__proto__" ? `$${key}` : key);

export const unescapeKey = (key: string): string => (key[0] === "$" ? key.slice(1) : key);

export const childOf = (node: Json | undefined, key: string): Json | undefined =>
  typeof node === "object" && node !== null && Object.hasOwn(node, key) ? (node as JsonObject)[key] : undefined;
