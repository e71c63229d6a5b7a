import pg from "pg";
import { InputError, MetaHarnessError, messageOf } from "../../base/errors.ts";
import { addSecret } from "../../base/secrets.ts";
import { migrate, readVersion, SCHEMA_VERSION } from "../schema.ts";
import { isNotify, one, type Row, type Statement, sql, type Tx } from "../sql.ts";
import { type Call, type Database, Unavailable } from "../store.ts";
import { NOTIFY_CHANNEL, POSTGRES_SCHEMA } from "./dialects.ts";
import { GroupCommit } from "./group-commit.ts";
import { confirmation, isWrongGuess } from "./guesses.ts";
import { PostgresConnection } from "./postgres-connection.ts";
import { waysToConnect } from "./postgres-tls.ts";

const POOL_SIZE = 10;
const CONNECT_TIMEOUT_MS = 10_000;
const LISTEN_AGAIN_MS = 2_000;

const BEGIN = sql`BEGIN ISOLATION LEVEL READ COMMITTED`;
/** Without it, a worker that froze between two round trips would hold its run's lock for ever. */
const LIMIT_IDLING = sql`SET LOCAL idle_in_transaction_session_timeout = 5000`;

/** SQLSTATEs of lost connections, deadlocks, exhausted resources, shutdowns, and a standby not yet promoted. */
const PASSING = /^(08|40|53|57P0[1-35]|58|25P03|25006)/;

function* hasTables(): Tx<boolean> {
  const found = yield* one`
    SELECT tablename FROM pg_catalog.pg_tables WHERE schemaname = ${POSTGRES_SCHEMA} AND tablename = 'schema_version'`;
  return found !== undefined;
}

function* createSchema(): Tx<void> {
  const taken = yield* one`SELECT tablename FROM pg_catalog.pg_tables WHERE schemaname = ${POSTGRES_SCHEMA} LIMIT 1`;
  if (taken) {
    throw new InputError(
      "foreign_database",
      `The schema ${POSTGRES_SCHEMA} holds another program's tables. Use another database.`,
    );
  }
  // An administrator may have made it for a user who cannot create schemas.
  if (yield* one`SELECT nspname FROM pg_catalog.pg_namespace WHERE nspname = ${POSTGRES_SCHEMA}`) return;
  yield { text: `CREATE SCHEMA ${POSTGRES_SCHEMA}`, values: [], reads: false };
}

/** A refused connection to a name with two addresses has a code but no message. */
const reasonOf = (error: unknown): string => messageOf(error) || String((error as { code?: string }).code);

interface Running {
  operation: Tx<unknown>;
  rows: Row[];
  result?: unknown;
}

/** Queues the operation's statements up to the next read that it must wait for. Gives false once it has returned. */
function advance(running: Running, queued: Statement[], hints: Set<string>, guesses: boolean): boolean {
  for (;;) {
    const step = running.operation.next(running.rows);
    running.rows = [];
    if (step.done) {
      running.result = step.value;
      return false;
    }
    if (isNotify(step.value)) {
      if (hints.has(step.value.values[0] as string)) continue;
      hints.add(step.value.values[0] as string);
    }
    if (guesses && step.value.guess) {
      queued.push(confirmation(step.value));
      running.rows = [{ ...step.value.guess }];
      continue;
    }
    queued.push(step.value);
    if (step.value.reads) return true;
  }
}

class PostgresDatabase implements Database {
  private readonly pool: pg.Pool;
  private readonly connections = new WeakMap<pg.PoolClient, PostgresConnection>();
  private readonly listeners = new Set<(runId: string) => void>();
  private readonly groups = new GroupCommit((calls) => this.transact(calls));
  private listening: pg.Client | undefined;
  private behindPooler = false;
  private closed = false;

  constructor(private readonly settings: pg.ClientConfig) {
    this.pool = new pg.Pool({ ...settings, max: POOL_SIZE });
    // The query in flight, or the next one, reports a broken connection.
    this.pool.on("error", () => {});
    this.pool.on("connect", (client) => client.on("error", () => {}));
  }

  async attempt<Result>(call: Call<Result>): Promise<Result> {
    if (call.onlyRun !== undefined) return this.groups.add(call.onlyRun, call);
    return (await this.transact([call]))[0] as Result;
  }

  listen(onHint: (runId: string) => void): () => void {
    this.listeners.add(onHint);
    this.keepListening();
    return () => this.listeners.delete(onHint);
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([this.pool.end(), this.listening?.end()]);
  }

  /** Runs the calls side by side in one transaction, or none if they only read. */
  private async transact(calls: readonly Call<unknown>[], guesses = true): Promise<unknown[]> {
    const client = await this.onWire(this.pool.connect());
    let reusable = false;
    try {
      const connection = this.connections.get(client) ?? (await this.onWire(this.adopt(client)));
      const writes = calls[0]?.mode === "write";
      const hints = new Set<string>();
      const queued: Statement[] = writes ? [BEGIN] : [];
      const running = calls.map((call): Running => ({ operation: call.start(), rows: [] }));
      for (let reading = running; reading.length > 0; ) {
        try {
          reading = reading.filter((each) => advance(each, queued, hints, guesses));
        } catch (refusal) {
          if (writes) await this.onWire(connection.send([sql`ROLLBACK`]));
          reusable = true;
          throw refusal;
        }
        if (reading.length === 0 && writes) queued.push(sql`COMMIT`);
        else if (queued[0] === BEGIN) queued.push(LIMIT_IDLING);
        const replies = queued.length > 0 ? await this.onWire(connection.sendAll(queued.splice(0))) : [];
        for (const [index, each] of reading.entries()) each.rows = replies[index] ?? [];
      }
      reusable = true;
      for (const runId of hints) this.hint(runId);
      return running.map(({ result }) => result);
    } catch (error) {
      if (!guesses || !isWrongGuess(error)) throw error;
    } finally {
      client.release(!reusable);
    }
    return this.transact(calls, false);
  }

  private hint(runId: string): void {
    for (const listener of this.listeners) listener(runId);
  }

  private keepListening(): void {
    // In transaction mode a pooler would leave LISTEN on a session that others then get.
    if (this.listening || this.closed || this.behindPooler) return;
    const client = new pg.Client(this.settings);
    this.listening = client;
    const startOver = (): void => {
      if (this.listening !== client || this.closed) return;
      this.listening = undefined;
      void client.end();
      setTimeout(() => this.keepListening(), LISTEN_AGAIN_MS).unref();
    };
    client.on("error", startOver).on("notification", ({ payload }) => this.hint(payload ?? ""));
    client
      .connect()
      .then(() => client.query(`LISTEN ${NOTIFY_CHANNEL}`))
      .catch(startOver);
  }

  private async adopt(client: pg.PoolClient): Promise<PostgresConnection> {
    // A pooler greets us with a made-up process id.
    const { rows } = await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid");
    this.behindPooler = rows[0]?.pid !== (client as { processID?: number }).processID;
    const connection = new PostgresConnection(client, !this.behindPooler);
    this.connections.set(client, connection);
    return connection;
  }

  private onWire<Result>(pending: Promise<Result>): Promise<Result> {
    return pending.catch((cause: unknown) => {
      if (this.closed || (cause instanceof pg.DatabaseError && !PASSING.test(cause.code ?? ""))) throw cause;
      throw new Unavailable(`Postgres is unavailable: ${reasonOf(cause)}`, { cause });
    });
  }
}

/** Host, port and database: never the password. */
function placeOf(settings: pg.ClientConfig): string {
  try {
    const { host, port, database } = new pg.Client(settings);
    return `${host}:${port}/${database}`;
  } catch {
    throw new InputError(
      "bad_database",
      "The Postgres URL is not valid. Percent-encode any / ? # or @ in its password.",
    );
  }
}

async function openWith(settings: pg.ClientConfig): Promise<Database> {
  const database = new PostgresDatabase(settings);
  const run = <Result>(name: string, mode: "read" | "write", start: () => Tx<Result>): Promise<Result> =>
    database.attempt({ name, args: [], mode, start });
  try {
    const version = await run("version", "read", () => readVersion(hasTables));
    if (version < SCHEMA_VERSION) await run("migrate", "write", () => migrate(hasTables, createSchema));
    return database;
  } catch (error) {
    await database.close();
    throw error instanceof Unavailable ? error.cause : error;
  }
}

export async function openPostgres(url: string): Promise<Database> {
  addSecret("--db", url);
  const ways = waysToConnect(url);
  const place = placeOf(ways[0] as pg.ClientConfig);
  const failures: unknown[] = [];
  for (const way of ways) {
    try {
      return await openWith({
        ...way,
        connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
        fallback_application_name: "meta-harness",
        keepAlive: true,
        keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
      });
    } catch (error) {
      if (error instanceof MetaHarnessError) throw error;
      failures.push(error);
    }
  }
  // What the server itself said tells more than that it has no TLS.
  const refusals = failures.filter((error) => error instanceof pg.DatabaseError);
  const reasons = new Set((refusals.length > 0 ? refusals : failures).map(reasonOf));
  throw new InputError(
    "bad_database",
    `Cannot use Postgres at ${place}: ${[...reasons].join("; ")}. Check --db and the server.`,
  );
}
