// The assistants of a served LangGraph app: a graph with a stored config, in numbered versions.
import { all, one, sql, type Tx } from "../sql.ts";

export interface AssistantVersion {
  id: string;
  version: number;
  /** JSON. */
  fields: string;
  created_at: number;
}

/** An assistant, with the fields of the version that is in use. */
export interface AssistantRow extends AssistantVersion {
  updated_at: number;
}

/** All of them, or the one with that id. */
export function* listAssistants(onlyId?: string): Tx<AssistantRow[]> {
  return yield* all<AssistantRow>`
    SELECT a.id, a.version, v.fields, a.created_at, a.updated_at
    FROM assistants a JOIN assistant_versions v ON v.id = a.id AND v.version = a.version
    WHERE a.id >= ${onlyId ?? ""} AND a.id <= ${onlyId ?? "~"}`;
}

/** Newest first. */
export function* listVersions(id: string): Tx<AssistantVersion[]> {
  return yield* all<AssistantVersion>`
    SELECT id, version, fields, created_at FROM assistant_versions WHERE id = ${id} ORDER BY version DESC`;
}

/** `token` tells this write from any other, so that a retry finds what it made. */
function* wasWritten(id: string, token: string): Tx<boolean> {
  return Boolean(yield* one`SELECT id FROM assistant_versions WHERE id = ${id} AND token = ${token}`);
}

/** Gives false if the id is taken. */
export function* createAssistant(id: string, token: string, fields: string): Tx<boolean> {
  const made = yield* one`
    INSERT INTO assistants (id, version, created_at, updated_at) VALUES (${id}, 1, {now}, {now})
    ON CONFLICT DO NOTHING RETURNING id`;
  if (!made) return yield* wasWritten(id, token);
  yield sql`
    INSERT INTO assistant_versions (id, version, token, fields, created_at) VALUES (${id}, 1, ${token}, ${fields}, {now})`;
  return true;
}

export function* useVersion(id: string, version: number): Tx<void> {
  yield sql`UPDATE assistants SET version = ${version}, updated_at = {now} WHERE id = ${id}`;
}

/** `change` is given the fields as they are under the lock. */
export function* addVersion(id: string, token: string, change: (fields: string) => string): Tx<void> {
  yield sql`SELECT id FROM assistants WHERE id = ${id} {lock}`;
  const [current] = yield* listAssistants(id);
  if (!current || (yield* wasWritten(id, token))) return;
  const newest = yield* one<{
    version: number;
  }>`SELECT max(version) AS version FROM assistant_versions WHERE id = ${id}`;
  const version = (newest?.version ?? 0) + 1;
  yield sql`
    INSERT INTO assistant_versions (id, version, token, fields, created_at)
    VALUES (${id}, ${version}, ${token}, ${change(current.fields)}, {now})`;
  yield* useVersion(id, version);
}

export function* deleteAssistant(id: string): Tx<void> {
  yield sql`DELETE FROM assistants WHERE id = ${id}`;
  yield sql`DELETE FROM assistant_versions WHERE id = ${id}`;
}
