import { isDeepStrictEqual } from "node:util";

export interface StateChange {
  /** Dotted, as `--mod` takes it. */
  path: string;
  change: "added" | "removed" | "modified";
  before?: unknown;
  after?: unknown;
}

const hasFields = (value: unknown): value is Record<string, unknown> =>
  Array.isArray(value) || Object.prototype.toString.call(value) === "[object Object]";

export function* diffState(before: unknown, after: unknown, path = ""): Generator<StateChange> {
  if (!hasFields(before) || !hasFields(after) || Object.getPrototypeOf(before) !== Object.getPrototypeOf(after)) {
    if (!isDeepStrictEqual(before, after)) yield { path, change: "modified", before, after };
    return;
  }
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const inner = path === "" ? key : `${path}.${key}`;
    if (key.startsWith("lc_")) continue;
    if (!Object.hasOwn(before, key)) yield { path: inner, change: "added", after: after[key] };
    else if (!Object.hasOwn(after, key)) yield { path: inner, change: "removed", before: before[key] };
    else yield* diffState(before[key], after[key], inner);
  }
}
