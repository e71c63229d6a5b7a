import { chmodSync, mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import BetterSqlite from "better-sqlite3";
import { InputError, MetaHarnessError, messageOf } from "../../base/errors.ts";
import { migrate, readVersion, SCHEMA_VERSION } from "../schema.ts";
import type { Tx } from "../sql.ts";
import { type Call, type Database, Unavailable } from "../store.ts";
import { hasSqliteTables, SqliteConnection } from "./sqlite-connection.ts";

/** "MHRN": marks the file as ours. */
const APPLICATION_ID = 0x4d48524e;
/** SQLite waits for a lock by blocking the event loop, so only briefly; the store then tries again. */
const BUSY_TIMEOUT_MS = 50;
const OPEN_TIMEOUT_MS = 30_000;

function* markAsOurs(): Tx<void> {
  yield { text: `PRAGMA application_id = ${APPLICATION_ID}`, values: [], reads: false };
}

function translate(error: unknown, path: string): unknown {
  const code = error instanceof BetterSqlite.SqliteError ? error.code : "";
  if (/^SQLITE_(BUSY|LOCKED|PROTOCOL)/.test(code)) {
    return new Unavailable(
      `Another process holds the write lock of ${path}; a stopped one holds it until it wakes or dies.`,
    );
  }
  if (/^SQLITE_(FULL|IOERR)/.test(code)) {
    return new Unavailable(`Cannot write to ${path}: ${messageOf(error)}. Is the disk full?`, { cause: error });
  }
  return error;
}

/** It holds users' code, files and transcripts. SQLite gives a new log the database's mode. */
function makePrivate(path: string): void {
  for (const file of [path, `${path}-wal`, `${path}-shm`]) {
    const found = statSync(file, { throwIfNoEntry: false });
    if (found?.isFile() && found.uid === process.getuid?.()) chmodSync(file, 0o600);
  }
}

function prepareFile(handle: BetterSqlite.Database, connection: SqliteConnection, path: string): void {
  // Only reads until the file is known to be ours and not too new.
  const { owner, tables } = handle
    .prepare(
      "SELECT application_id AS owner, (SELECT count(*) FROM sqlite_master) AS tables FROM pragma_application_id",
    )
    .get() as { owner: number; tables: number };
  if (owner !== APPLICATION_ID && (owner !== 0 || tables > 0)) {
    throw new InputError("foreign_database", `${path} is another program's database. Give --db a new path.`);
  }
  const version = connection.transact({ mode: "read", start: () => readVersion(hasSqliteTables) }).result;
  // Only when it is made or migrated, so that a user who then shares it with a group is not overruled.
  if (version < SCHEMA_VERSION) makePrivate(path);
  // It lets `prune` give space back, and can only be chosen before the first table.
  if (version === 0) handle.pragma("auto_vacuum = INCREMENTAL");
  handle.pragma("journal_mode = WAL");
  handle.pragma("synchronous = FULL");
  if (version < SCHEMA_VERSION) {
    connection.transact({ mode: "write", start: () => migrate(hasSqliteTables, markAsOurs) });
  }
  handle.pragma(`busy_timeout = ${BUSY_TIMEOUT_MS}`);
}

export function openSqlite(path: string): Database {
  let opened: BetterSqlite.Database | undefined;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const handle = new BetterSqlite(path, { timeout: OPEN_TIMEOUT_MS });
    opened = handle;
    const connection = new SqliteConnection(handle, Date.now);
    prepareFile(handle, connection, path);
    return driverOf(handle, connection, path);
  } catch (cause) {
    opened?.close();
    const known = translate(cause, path);
    if (known instanceof MetaHarnessError) throw known;
    throw new InputError("bad_database", `Cannot use ${path} as a database: ${messageOf(cause)}. Check --db.`, {
      cause,
    });
  }
}

interface WaitingWrite {
  call: Call<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

function driverOf(handle: BetterSqlite.Database, connection: SqliteConnection, path: string): Database {
  const listeners = new Set<(runId: string) => void>();
  const waiting: WaitingWrite[] = [];

  /** The writes that were asked for in one turn of the event loop share a transaction, and so its sync to disk. */
  function commitWaiting(): void {
    const writes = waiting.splice(0);
    const [first, second] = writes;
    if (!first) return;
    let outcomes: ReturnType<typeof connection.transactAll>;
    try {
      outcomes = second ? connection.transactAll(writes.map(({ call }) => call)) : [connection.transact(first.call)];
    } catch (error) {
      outcomes = writes.map(() => ({ error }));
    }
    for (const [index, outcome] of outcomes.entries()) {
      const { resolve, reject } = writes[index] as WaitingWrite;
      if ("error" in outcome) reject(translate(outcome.error, path));
      else {
        resolve(outcome.result);
        for (const runId of outcome.hints) for (const listener of listeners) listener(runId);
      }
    }
  }

  return {
    async attempt<Result>(call: Call<Result>) {
      if (call.mode === "write") {
        return new Promise<Result>((resolve, reject) => {
          if (waiting.push({ call, resolve, reject }) === 1) setImmediate(commitWaiting);
        });
      }
      try {
        return connection.transact(call).result;
      } catch (error) {
        throw translate(error, path);
      }
    },
    listen(onHint) {
      listeners.add(onHint);
      return () => listeners.delete(onHint);
    },
    async shrink() {
      try {
        handle.exec("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)");
      } catch (error) {
        // Beside a busy worker the free pages stay in the file, where later writes use them.
        if (!(translate(error, path) instanceof Unavailable)) throw error;
      }
    },
    async close() {
      commitWaiting();
      handle.close();
    },
  };
}
