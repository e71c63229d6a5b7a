import { InputError } from "../base/errors.ts";
import { one, sql, type Tx } from "./sql.ts";

export const TABLES = [
  "schema_version",
  "runs",
  "branches",
  "checkpoints",
  "pending_edits",
  "events",
  "children",
  "waits",
  "answers",
  "reservations",
  "blobs",
  "holds",
  "items",
  "workers",
  "pruned_runs",
  "chunks",
  "threads",
  "thread_labels",
  "turns",
  "assistants",
  "assistant_versions",
] as const;

/**
 * Text that people or models wrote is stored as JSON, which escapes what Postgres refuses. "Packed" columns are JSON
 * whose large parts are blobs: see `values/pack.ts`.
 */
const VERSION_1 = `
CREATE TABLE schema_version (version BIGINT NOT NULL);
INSERT INTO schema_version VALUES (0);

CREATE TABLE runs (
  position {serial},
  id {key} NOT NULL UNIQUE,
  name {key} NOT NULL UNIQUE,
  workflow TEXT NOT NULL,
  main_line {key} NOT NULL,
  max_running BIGINT,
  max_cost_usd DOUBLE PRECISION,
  max_tokens BIGINT,
  spent_cost_usd DOUBLE PRECISION NOT NULL DEFAULT 0,
  spent_tokens BIGINT NOT NULL DEFAULT 0,
  aside_cost_usd DOUBLE PRECISION NOT NULL DEFAULT 0,
  aside_tokens BIGINT NOT NULL DEFAULT 0,
  created_at BIGINT NOT NULL
);

CREATE TABLE branches (
  position {serial},
  id {key} NOT NULL UNIQUE,
  run_id {key} NOT NULL,
  line_id {key} NOT NULL,
  scope {key} NOT NULL,
  name TEXT NOT NULL,
  kind TEXT NOT NULL,
  workflow TEXT NOT NULL,
  needs {key} NOT NULL,
  spec TEXT NOT NULL,
  input TEXT NOT NULL,
  forkable BIGINT NOT NULL,
  parent_id {key},
  parent_checkpoint_id {key},
  predecessor_id {key},
  successor_id {key},
  base_id {key},
  head_id {key},
  head_step BIGINT,
  status TEXT NOT NULL,
  queue_rank BIGINT,
  fence BIGINT NOT NULL DEFAULT 0,
  owner TEXT,
  owner_process TEXT,
  lease_expires_at BIGINT,
  last_commit TEXT,
  crashes BIGINT NOT NULL DEFAULT 0,
  wait_reason TEXT,
  requests TEXT,
  wake_at BIGINT,
  result TEXT,
  error TEXT,
  created_at BIGINT NOT NULL,
  ended_at BIGINT
);
CREATE INDEX branches_by_run ON branches (run_id, position);
CREATE INDEX branches_by_line ON branches (line_id, position);
CREATE INDEX branches_queued ON branches (queue_rank, position) WHERE queue_rank IS NOT NULL;
CREATE INDEX branches_queued_by_run ON branches (run_id, queue_rank, position) WHERE queue_rank IS NOT NULL;
CREATE INDEX branches_running ON branches (run_id) WHERE status = 'running';
CREATE INDEX branches_sleeping ON branches (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE checkpoints (
  id {key} NOT NULL PRIMARY KEY,
  run_id {key} NOT NULL,
  branch_id {key} NOT NULL,
  parent_id {key},
  step BIGINT NOT NULL,
  seq BIGINT NOT NULL,
  fence BIGINT NOT NULL,
  label TEXT NOT NULL,
  next TEXT NOT NULL,
  workspace TEXT,
  created_at BIGINT NOT NULL,
  depth BIGINT NOT NULL,
  credit BIGINT NOT NULL,
  state TEXT NOT NULL,
  UNIQUE (branch_id, step)
);

CREATE TABLE pending_edits (
  position {serial},
  branch_id {key} NOT NULL,
  edits TEXT NOT NULL
);
CREATE INDEX pending_edits_by_branch ON pending_edits (branch_id, position);

CREATE TABLE events (
  run_id {key} NOT NULL,
  seq BIGINT NOT NULL,
  branch_id {key} NOT NULL,
  checkpoint_id {key},
  type {key} NOT NULL,
  data TEXT NOT NULL,
  at BIGINT NOT NULL,
  PRIMARY KEY (run_id, seq)
) {clustered};
CREATE INDEX events_by_branch ON events (branch_id, seq);

CREATE TABLE children (
  scope {key} NOT NULL,
  key {key} NOT NULL,
  run_id {key} NOT NULL,
  line_id {key} NOT NULL,
  shared BIGINT NOT NULL,
  fingerprint TEXT NOT NULL,
  step BIGINT NOT NULL,
  PRIMARY KEY (scope, key)
) {clustered};
CREATE INDEX children_by_line ON children (line_id);

CREATE TABLE waits (
  branch_id {key} NOT NULL,
  group_index BIGINT NOT NULL,
  line_id {key} NOT NULL,
  PRIMARY KEY (branch_id, group_index, line_id)
) {clustered};
CREATE INDEX waits_by_line ON waits (line_id);

CREATE TABLE answers (
  scope {key} NOT NULL,
  request_id {key} NOT NULL,
  run_id {key} NOT NULL,
  token TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (scope, request_id)
) {clustered};

CREATE TABLE reservations (
  run_id {key} NOT NULL,
  id {key} NOT NULL,
  branch_id {key} NOT NULL,
  fence BIGINT NOT NULL,
  cost_usd DOUBLE PRECISION NOT NULL,
  tokens BIGINT NOT NULL,
  PRIMARY KEY (run_id, id)
) {clustered};

CREATE TABLE blobs (
  hash {key} NOT NULL PRIMARY KEY,
  deflated BIGINT NOT NULL,
  bytes {bytes} NOT NULL
);

CREATE TABLE holds (
  run_id {key} NOT NULL,
  hash {key} NOT NULL,
  held_at BIGINT NOT NULL,
  PRIMARY KEY (run_id, hash)
) {clustered};
CREATE INDEX holds_by_hash ON holds (hash);

CREATE TABLE items (
  namespace {key} NOT NULL,
  key {key} NOT NULL,
  value TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  PRIMARY KEY (namespace, key)
);

CREATE TABLE pruned_runs (
  id {key} NOT NULL PRIMARY KEY,
  pruned_at BIGINT NOT NULL
) {clustered};

CREATE TABLE workers (
  id {key} NOT NULL PRIMARY KEY,
  hostname TEXT NOT NULL,
  pid BIGINT NOT NULL,
  process TEXT NOT NULL,
  concurrency BIGINT NOT NULL,
  run_id {key},
  lease_ms BIGINT NOT NULL,
  started_at BIGINT NOT NULL,
  seen_at BIGINT NOT NULL
)`;

/**
 * Every write of version 1 names `events.at`. Renaming it stops a worker of that version which is still running, before
 * it can claim or commit anything. `seal` is explained in `values/seal.ts`. Version 1 did not mark threads, so any run
 * of a user's code that was given a name or a second turn counts as one.
 */
const VERSION_2 = `
ALTER TABLE events RENAME COLUMN at TO created_at;
UPDATE branches SET spec = seal(spec), input = seal(input), requests = seal(requests), result = seal(result),
  error = seal(error);
UPDATE checkpoints SET state = seal(state);
UPDATE pending_edits SET edits = seal(edits);
UPDATE answers SET value = seal(value);
UPDATE events SET data = seal(data);
UPDATE items SET value = seal(value);

CREATE TABLE chunks (
  branch_id {key} NOT NULL,
  position BIGINT NOT NULL,
  size BIGINT NOT NULL,
  at BIGINT NOT NULL,
  lines TEXT NOT NULL,
  PRIMARY KEY (branch_id, position)
);

CREATE TABLE threads (
  id {key} NOT NULL PRIMARY KEY,
  run_id {key} NOT NULL UNIQUE,
  temporary BIGINT NOT NULL,
  metadata TEXT NOT NULL,
  config TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);
CREATE INDEX threads_by_creation ON threads (temporary, created_at, id);
CREATE INDEX threads_by_update ON threads (temporary, updated_at, id);

CREATE TABLE thread_labels (
  label {key} NOT NULL,
  thread_id {key} NOT NULL,
  PRIMARY KEY (label, thread_id)
) {clustered};
CREATE INDEX thread_labels_by_thread ON thread_labels (thread_id);

CREATE TABLE turns (
  id {key} NOT NULL PRIMARY KEY,
  thread_id {key} NOT NULL,
  branch_id {key} NOT NULL UNIQUE,
  discarded BIGINT NOT NULL,
  fields TEXT
);
CREATE INDEX turns_by_thread ON turns (thread_id);

CREATE TABLE assistants (
  id {key} NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);

CREATE TABLE assistant_versions (
  id {key} NOT NULL,
  version BIGINT NOT NULL,
  token TEXT NOT NULL,
  fields TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  PRIMARY KEY (id, version)
);

CREATE INDEX forks_by_name ON branches (name) WHERE kind = 'fork';

ALTER TABLE reservations ADD COLUMN reserved_at BIGINT NOT NULL DEFAULT 0;

ALTER TABLE runs ADD COLUMN is_thread BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET is_thread = 1 WHERE EXISTS (
  SELECT 1 FROM branches b WHERE b.run_id = runs.id AND b.needs LIKE 'code@%'
    AND (runs.name NOT LIKE '%-' || substr(runs.id, 1, 6) OR (b.kind = 'successor' AND b.scope = b.id)))`;

/** Entry N takes the schema from version N to N + 1. A released entry never changes. */
const MIGRATIONS: readonly string[] = [VERSION_1, VERSION_2];

export const SCHEMA_VERSION = MIGRATIONS.length;

/** Each driver's way to tell whether our tables are there. */
export type HasTables = () => Tx<boolean>;

export function* readVersion(hasTables: HasTables): Tx<number> {
  if (!(yield* hasTables())) return 0;
  const version = (yield* one<{ version: number }>`SELECT version FROM schema_version`)?.version ?? 0;
  if (version > SCHEMA_VERSION) {
    throw new InputError(
      "newer_schema",
      `The database has schema version ${version}, newer than the ${SCHEMA_VERSION} that this meta-harness knows. Upgrade meta-harness.`,
    );
  }
  return version;
}

export function* migrate(hasTables: HasTables, prepare?: () => Tx<void>): Tx<void> {
  yield sql`{own_schema}`;
  const version = yield* readVersion(hasTables);
  if (version === 0 && prepare) yield* prepare();
  for (const text of MIGRATIONS.slice(version).flatMap((migration) => migration.split(";"))) {
    yield { text: text.replace(/\s+/g, " ").trim(), values: [], reads: false };
  }
  yield sql`UPDATE schema_version SET version = ${SCHEMA_VERSION}`;
}
