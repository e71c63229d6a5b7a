// Blobs are checked against their hashes. The JSON that is kept in a row is stored as `#checksum#json`, so that it too
// is checked when read. No change to one byte of that can leave plain JSON, which is what texts in memory are.

import { MetaHarnessError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import type { Row } from "../sql.ts";

export const CHECKSUM_LENGTH = 8;

/** The columns that are stored sealed. */
export const SEALED_COLUMNS: Record<string, readonly string[]> = {
  branches: ["spec", "input", "requests", "result", "error"],
  checkpoints: ["state"],
  pending_edits: ["edits"],
  answers: ["value"],
  events: ["data"],
  items: ["value"],
};

const prefixFor = (json: string): string => `#${hashOf(json).slice(0, CHECKSUM_LENGTH)}#`;

export const damaged = (what: string): MetaHarnessError =>
  new MetaHarnessError("corrupt_value", `${what} is damaged in the database. Audit with: meta-harness check`);

/** A text that was copied from another row keeps its checksum, and so any damage stays noticeable. */
export const seal = (json: string): string => (json[0] === "#" ? json : prefixFor(json) + json);

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** The JSON text, checked. `what` names it in the error. */
export function unseal(stored: string, what: string): string {
  if (stored[0] !== "#") {
    if (isJson(stored)) return stored;
    throw damaged(what);
  }
  const json = stored.slice(CHECKSUM_LENGTH + 2);
  if (!stored.startsWith(prefixFor(json))) throw damaged(what);
  return json;
}

export const parseSealed = <Value>(stored: string, what: string): Value => JSON.parse(unseal(stored, what));

/** A copy of a table's row, with `change` applied to each of its sealed columns. */
export function mapSealed(table: string, row: Row, change: (text: string) => string): Row {
  const changed = { ...row };
  for (const column of SEALED_COLUMNS[table] ?? []) {
    if (typeof row[column] === "string") changed[column] = change(row[column]);
  }
  return changed;
}
