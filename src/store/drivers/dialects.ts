import { TABLES } from "../schema.ts";
import { CHECKSUM_LENGTH } from "../values/seal.ts";

export const POSTGRES_SCHEMA = "meta_harness";
export const NOTIFY_CHANNEL = "meta_harness";

/** Advisory lock keys are shared by all users of a database; the first half spells "meta". */
const advisory = (kind: "" | "_shared", key: number): string =>
  `SELECT pg_advisory_xact_lock${kind}(1835365473, ${key})`;

/** SQLite needs no locks: its write transactions are serial. */
const WORDS: Record<string, [sqlite: string, postgres: string]> = {
  now: ["now_ms()", "CAST(floor(extract(epoch FROM clock_timestamp()) * 1000) AS BIGINT)"],
  lock: ["", "FOR NO KEY UPDATE"],
  lock_or_skip: ["", "FOR NO KEY UPDATE SKIP LOCKED"],
  lock_for_delete: ["", "FOR UPDATE"],
  share_blobs: ["SELECT 1", advisory("_shared", 1)],
  own_blobs: ["SELECT 1", advisory("", 1)],
  own_schema: ["SELECT 1", advisory("", 2)],
  notify: ["SELECT ", `SELECT pg_notify`],
  serial: ["INTEGER PRIMARY KEY", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"],
  bytes: ["BLOB", "BYTEA"],
  // Compared byte by byte, so that a prefix is a range and both stores sort alike.
  key: ["TEXT", 'TEXT COLLATE "C"'],
  clustered: ["WITHOUT ROWID", ""],
};

const translate = (text: string, column: 0 | 1): string =>
  text.replace(/\{(\w+)\}/g, (word, name: string) => WORDS[name]?.[column] ?? word);

// SQLite plans a statement again whenever a bare parameter is bound to its LIMIT, which costs more than running it.
export const forSqlite = (text: string): string => translate(text, 0).replaceAll("LIMIT ?", "LIMIT CAST(? AS BIGINT)");

// Qualified names, since behind PgBouncer a session's `search_path` does not last.
const TABLE_NAME = new RegExp(`\\b(FROM|INTO|UPDATE|JOIN|TABLE|ON) (${TABLES.join("|")})\\b(?!\\.)`, "g");

const SEAL = `('#' || left(encode(sha256(convert_to($1, 'UTF8')), 'hex'), ${CHECKSUM_LENGTH}) || '#' || $1)`;

export function forPostgres(text: string): string {
  let position = 0;
  return translate(text, 1)
    .replace("pg_notify(", `pg_notify('${NOTIFY_CHANNEL}', `)
    .replaceAll("json_each(", "json_array_elements_text(")
    .replace(/\bseal\((\w+)\)/g, SEAL)
    .replace(TABLE_NAME, `$1 ${POSTGRES_SCHEMA}.$2`)
    .replace(/\?/g, () => `$${++position}`);
}
