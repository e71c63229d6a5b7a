// Metadata is matched by labels, one for each plain value in it with its path. One object contains another if it has all
// of the other's labels, which an index answers alike on both stores.
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import type { Labelled } from "../../store/operations/threads.ts";

export type Metadata = Record<string, unknown>;

const MOST_LABELS = 10_000;
const MOST_DEPTH = 64;

/** In a path, null stands for any place in a list. */
export const labelOf = (path: readonly (string | null)[], value: unknown): string =>
  hashOf(JSON.stringify([path, typeof value, value])).slice(0, 32);

export function labelsOf(metadata: unknown): string[] {
  const labels = new Set<string>();
  function visit(path: (string | null)[], value: unknown): void {
    if (labels.size > MOST_LABELS || path.length > MOST_DEPTH)
      throw new InputError("too_large", `Metadata may hold ${MOST_LABELS} values, nested ${MOST_DEPTH} deep.`);
    if (typeof value !== "object" || value === null) labels.add(labelOf(path, value));
    else for (const [key, part] of Object.entries(value)) visit([...path, Array.isArray(value) ? null : key], part);
  }
  visit([], metadata ?? {});
  return [...labels];
}

export function labelled(metadata: Metadata): Labelled {
  const text = JSON.stringify(metadata);
  return { metadata: text, labels: labelsOf(JSON.parse(text)) };
}

/** The same test without an index, for values of any size. */
export function contains(whole: unknown, part: unknown): boolean {
  if (typeof part !== "object" || part === null) return whole === part;
  if (Array.isArray(part))
    return Array.isArray(whole) && part.every((one) => whole.some((item) => contains(item, one)));
  return Object.entries(part).every(([key, value]) => contains((whole as Metadata | null | undefined)?.[key], value));
}
