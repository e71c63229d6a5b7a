import type { Item } from "../records.ts";
import { all, one, sql, type Tx, UNBOUNDED } from "../sql.ts";
import { decode } from "../values/decode.ts";
import { encode } from "../values/encode.ts";
import { parseSealed, seal } from "../values/seal.ts";

export interface ItemChange {
  namespace: string;
  key: string;
  /** Null removes the item. */
  value: string | null;
}

interface ItemRow {
  namespace: string;
  key: string;
  value: string;
  created_at: number;
  updated_at: number;
}

/** Each part ends in a comma, so what is below a namespace starts with its text. */
const textOf = (namespace: readonly string[]): string => namespace.map((part) => `${JSON.stringify(part)},`).join("");

const partsOf = (text: string): string[] => JSON.parse(`[${text.slice(0, -1)}]`);

export const itemChange = (namespace: readonly string[], key: string, value: unknown): ItemChange => ({
  namespace: textOf(namespace),
  key: JSON.stringify(key),
  value: value === undefined ? null : JSON.stringify(encode(value, `the item ${key}`)),
});

const toItem = (row: ItemRow): Item => ({
  namespace: partsOf(row.namespace),
  key: JSON.parse(row.key),
  value: decode(parseSealed(row.value, `The item ${row.key}`)),
  createdAt: row.created_at,
  updatedAt: row.updated_at,
});

export function* changeItem({ namespace, key, value }: ItemChange): Tx<void> {
  yield value === null
    ? sql`DELETE FROM items WHERE namespace = ${namespace} AND key = ${key}`
    : sql`
      INSERT INTO items (namespace, key, value, created_at, updated_at)
      VALUES (${namespace}, ${key}, ${seal(value)}, {now}, {now})
      ON CONFLICT (namespace, key) DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at`;
}

export function* readItem(namespace: readonly string[], key: string): Tx<Item | undefined> {
  const row = yield* one<ItemRow>`
    SELECT * FROM items WHERE namespace = ${textOf(namespace)} AND key = ${JSON.stringify(key)}`;
  return row && toItem(row);
}

export function* listItems(namespace: readonly string[], page: { limit?: number; offset?: number } = {}): Tx<Item[]> {
  const prefix = textOf(namespace);
  // A part starts with a quote, which sorts just before "#".
  const rows = yield* all<ItemRow>`
    SELECT * FROM items WHERE namespace >= ${prefix} AND namespace < ${`${prefix}#`}
    ORDER BY namespace, key LIMIT ${page.limit ?? UNBOUNDED} OFFSET ${page.offset ?? 0}`;
  return rows.map(toItem);
}

export function* listNamespaces(): Tx<string[][]> {
  const rows = yield* all<{ namespace: string }>`SELECT DISTINCT namespace FROM items ORDER BY namespace`;
  return rows.map((row) => partsOf(row.namespace));
}
