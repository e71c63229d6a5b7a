// Checks every value of a run in one pass over its rows and one over its blobs. Loading each checkpoint's state instead
// would read a chat's whole transcript once for every turn.
import { MetaHarnessError } from "../base/errors.ts";
import type { Finding } from "./operations/audit.ts";
import { contentOf } from "./operations/blobs.ts";
import type { StoredRequest } from "./operations/rows.ts";
import { loadPackedState } from "./operations/state.ts";
import { blobsOfRun, rowsOfRun } from "./run-rows.ts";
import { all, type Row, type Tx } from "./sql.ts";
import { type Store, Unavailable } from "./store.ts";
import { hashesIn } from "./values/pack.ts";
import { SEALED_COLUMNS, unseal } from "./values/seal.ts";

/** Damage as a finding. Any other error is thrown on. */
export function findingOf(invariant: string, branchId: string | null, error: unknown): Finding {
  if (error instanceof Unavailable || !(error instanceof MetaHarnessError || error instanceof SyntaxError)) throw error;
  return { invariant, branchId, message: error.message.replace(/ Audit with.*/, "") };
}

function packedTextsIn(table: string, row: Row): string[] {
  return (SEALED_COLUMNS[table] ?? []).flatMap((column) => {
    if (typeof row[column] !== "string") return [];
    const text = unseal(row[column], `The ${column} of a row of ${table}`);
    if (column === "requests") return JSON.parse(text).map((request: StoredRequest) => request.value);
    return column === "spec" || column === "error" ? [] : [text];
  });
}

/** Gives what is damaged or missing, and the blobs that the run holds. */
export async function auditValues(store: Store, runId: string): Promise<{ findings: Finding[]; held: Set<string> }> {
  const findings: Finding[] = [];
  /** Each blob that a value names, and each checkpoint that no patch follows, with its branch. */
  const [named, chainEnds] = [new Map<string, string>(), new Map<unknown, string>()];
  for await (const [table, rows] of rowsOfRun(store, runId)) {
    for (const row of rows) {
      const branchId = (row.branch_id ?? row.scope) as string;
      if (table === "checkpoints") {
        if (row.depth !== 0) chainEnds.delete(row.parent_id);
        chainEnds.set(row.id, branchId);
      }
      try {
        for (const hash of packedTextsIn(table, row).flatMap(hashesIn)) named.set(hash, branchId);
      } catch (error) {
        findings.push(findingOf("I3", table === "branches" ? (row.id as string) : branchId, error));
      }
    }
  }

  const references = new Map<string, string[]>();
  for await (const rows of blobsOfRun(store, runId)) {
    for (const row of rows) {
      references.set(row.hash, []);
      try {
        const content = contentOf(row);
        if (content.includes('{"$":"#')) references.set(row.hash, hashesIn(String(content)));
      } catch (error) {
        findings.push(findingOf("I3", null, error));
      }
    }
  }
  // The loop also visits what it adds. A file that merely looks like a value is never reached.
  for (const [hash, branchId] of named) {
    if (!references.has(hash)) findings.push({ invariant: "I3", branchId, message: `the blob ${hash} is missing` });
    for (const inner of references.get(hash) ?? []) if (!named.has(inner)) named.set(inner, branchId);
  }

  for (const [checkpointId, branchId] of findings.length > 0 ? [] : chainEnds) {
    await store
      .read(loadPackedState, runId, checkpointId as string)
      .catch((error: unknown) => findings.push(findingOf("I3", branchId, error)));
  }
  return { findings, held: new Set(references.keys()) };
}

const ITEMS_A_PAGE = 1_000;

function* itemsAfter(namespace: unknown, key: unknown): Tx<Row[]> {
  return yield* all`
    SELECT namespace, key, value FROM items WHERE (namespace, key) > (${namespace}, ${key})
    ORDER BY namespace, key LIMIT ${ITEMS_A_PAGE}`;
}

export async function auditItems(store: Store): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (let last: Row | undefined = { namespace: "", key: "" }; last; ) {
    const rows: Row[] = await store.read(itemsAfter, last.namespace, last.key);
    for (const { namespace, key, value } of rows) {
      try {
        unseal(value as string, `The item ${namespace}${key}`);
      } catch (error) {
        findings.push(findingOf("I3", null, error));
      }
    }
    last = rows[ITEMS_A_PAGE - 1];
  }
  return findings;
}
