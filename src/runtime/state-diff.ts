import { isDeepStrictEqual } from "node:util";

export interface StateChange {
  /** Dotted, as `--mod` takes it. */
  path: string;
  change: "added" | "removed" | "modified";
  before?: unknown;
  after?: unknown;
}

const OPAQUE = [Date, Map, Set, RegExp, URL, Error, ArrayBuffer];

/** Lists, records and messages: what a dotted path can lead into. */
export const hasFields = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" &&
  value !== null &&
  !ArrayBuffer.isView(value) &&
  !OPAQUE.some((Type) => value instanceof Type);

export function* diffState(before: unknown, after: unknown, path = ""): Generator<StateChange> {
  if (!hasFields(before) || !hasFields(after) || Object.getPrototypeOf(before) !== Object.getPrototypeOf(after)) {
    if (!isDeepStrictEqual(before, after)) yield { path, change: "modified", before, after };
    return;
  }
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const inner = path === "" ? key : `${path}.${key}`;
    if (key.startsWith("lc_") && "lc_kwargs" in before) continue;
    if (!Object.hasOwn(before, key)) yield { path: inner, change: "added", after: after[key] };
    else if (!Object.hasOwn(after, key)) yield { path: inner, change: "removed", before: before[key] };
    else yield* diffState(before[key], after[key], inner);
  }
}
