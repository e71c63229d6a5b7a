// What is kept of a step's error, so that a workflow that catches it decides on a replay as it did the first time.
import { InputError, MetaHarnessError, messageOf } from "../../base/errors.ts";
import type { ErrorClasses } from "../ports.ts";
import { isStorable } from "./plain-data.ts";

const MOST_CAUSES = 3;
const OWN_ERRORS: ErrorClasses = new Map(Object.entries({ MetaHarnessError, InputError }));

/** The class of an error inside another, and the keys that lead to it. */
export type InnerClass = [path: string[], name: string];

/** An SDK's error often holds a socket or a request, beside the `status` or `code` that a workflow decides by. */
export function storablePartOf(error: unknown, depth = 0): Error {
  const partOf = (value: unknown): unknown => {
    if (depth >= MOST_CAUSES) return value;
    if (value instanceof Error) return storablePartOf(value, depth + 1);
    return Array.isArray(value) && value.every((item) => item instanceof Error) ? value.map(partOf) : value;
  };
  const { name, cause, errors, ...fields } = error as AggregateError;
  const kept = Object.entries({ ...fields, ...(errors && { errors }) })
    .map(([key, value]) => [key, isStorable(value) ? value : partOf(value)])
    .filter(([, value]) => isStorable(value));
  const because = cause instanceof Error && depth < MOST_CAUSES ? { cause: partOf(cause) } : {};
  return Object.assign(new Error(messageOf(error), because), Object.fromEntries(kept), { name });
}

/** The error's class, or the nearest one above it that the workflow's code has reported. */
export function classNameOf(error: unknown, known: ErrorClasses): string | undefined {
  if (!(error instanceof Error)) return undefined;
  for (const [name, type] of OWN_ERRORS) if (type === error.constructor) return name;
  for (let prototype = Object.getPrototypeOf(error); prototype; prototype = Object.getPrototypeOf(prototype)) {
    for (const [name, type] of known) if (type.prototype === prototype) return name;
  }
  return undefined;
}

/** Of the errors that it holds as its `cause`, in a field or in a list, and so on down. */
export function innerClassesOf(error: unknown, known: ErrorClasses): InnerClass[] {
  const found: InnerClass[] = [];
  function visit(outer: unknown, at: string[], depth: number): void {
    if (!(outer instanceof Error) || depth >= MOST_CAUSES) return;
    for (const key of new Set(["cause", "errors", ...Object.keys(outer)])) {
      const held: unknown = Reflect.get(outer, key);
      for (const [index, inner] of (Array.isArray(held) ? held : [held]).entries()) {
        const path = Array.isArray(held) ? [...at, key, String(index)] : [...at, key];
        const name = classNameOf(inner, known);
        if (name !== undefined) found.push([path, name]);
        visit(inner, path, depth + 1);
      }
    }
  }
  visit(error, [], 0);
  return found;
}

/** Gives a stored error, or the one at that path inside it, its class back. */
export function restoreClass(root: unknown, [path, name]: InnerClass, known: ErrorClasses): void {
  const error = path.reduce((holder, key) => Reflect.get(Object(holder), key), root);
  const type = OWN_ERRORS.get(name) ?? known.get(name);
  if (type && error instanceof Error) Object.setPrototypeOf(error, type.prototype);
}
