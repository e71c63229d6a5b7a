import { setTimeout as delay } from "node:timers/promises";
import pg from "pg";
import { onTestFinished } from "vitest";
import { POSTGRES_SCHEMA } from "../../src/store/drivers/dialects.ts";
import { PostgresConnection } from "../../src/store/drivers/postgres-connection.ts";
import { TABLES } from "../../src/store/schema.ts";
import { sql } from "../../src/store/sql.ts";

const POLL_MS = 1;
const TRIALS_PER_VACUUM = 100;
const DATA_TABLES = TABLES.filter((table) => table !== "schema_version");
const TIMES_AND_SERIALS = "'{position,at,created_at,held_at,pruned_at,ended_at,lease_expires_at}'::text[]";

async function connect(url) {
  const client = new pg.Client(url);
  await client.connect();
  // The database is dropped under it when the test ends.
  client.on("error", () => {});
  onTestFinished(() => client.end());
  await client.query("SET synchronous_commit = off");
  return client;
}

/** An operation on a connection of its own, sent one statement at a time. */
class Stepper {
  done = false;
  outcome;
  rows = [];
  inFlight;

  constructor(session, operation) {
    this.session = session;
    this.operation = operation;
  }

  /** Gives false if the statement waits for a lock. A later call takes it up again. */
  async step() {
    this.inFlight ??= this.sendNext().then(() => {
      this.inFlight = undefined;
    });
    while (this.inFlight) {
      await Promise.race([this.inFlight, delay(POLL_MS)]);
      if (this.inFlight && (await this.session.isBlocked())) return false;
    }
    return true;
  }

  /** Gives whether it took all the steps and has more to take. */
  async take(steps) {
    for (let left = steps; left > 0 && !this.done; left--) if (!(await this.step())) return false;
    return !this.done;
  }

  async sendNext() {
    const { connection } = this.session;
    try {
      const next = this.operation.next(this.rows);
      this.rows = await connection.send([next.done ? sql`COMMIT` : next.value]);
      if (next.done) Object.assign(this, { done: true, outcome: next.value ?? null });
    } catch (error) {
      await connection.send([sql`ROLLBACK`]);
      Object.assign(this, { done: true, outcome: { refused: error.code ?? error.message } });
    }
  }
}

/** Two sessions on a database whose tables go back to their present rows before each trial. */
export async function lockstep(url) {
  const admin = await connect(url);
  const forEachTable = (text) => DATA_TABLES.map((table) => text(`${POSTGRES_SCHEMA}.${table}`, table));
  await admin.query(forEachTable((live, name) => `CREATE TEMP TABLE saved_${name} AS TABLE ${live}`).join(";"));
  const restore = forEachTable(
    (live, name) => `DELETE FROM ${live}; INSERT INTO ${live} OVERRIDING SYSTEM VALUE TABLE saved_${name}`,
  ).join(";");
  const dump = forEachTable((live, name) => {
    const leased =
      "jsonb_build_object('leased', (to_jsonb(t)->>'lease_expires_at')::bigint > extract(epoch FROM now()) * 1000)";
    return `SELECT '${name} ' || ((to_jsonb(t) - ${TIMES_AND_SERIALS}) || ${leased})::text AS line FROM ${live} t`;
  }).join(" UNION ALL ");

  async function openSession() {
    const client = await connect(url);
    const probe = {
      name: "probe",
      text: "SELECT cardinality(pg_blocking_pids($1)) > 0 AS blocked",
      values: [client.processID],
    };
    return {
      connection: new PostgresConnection(client, true),
      isBlocked: async () => (await admin.query(probe)).rows[0].blocked,
    };
  }
  const sessions = [await openSession(), await openSession()];
  let trials = 0;

  /** `schedule` starts the two off; then each in turn runs as far as it can. Gives what they returned and stored. */
  return async function trial(operations, schedule) {
    if (++trials % TRIALS_PER_VACUUM === 0) await admin.query(`VACUUM ${forEachTable((live) => live)}`);
    await admin.query(restore);
    await Promise.all(sessions.map(({ connection }) => connection.send([sql`BEGIN ISOLATION LEVEL READ COMMITTED`])));
    const steppers = sessions.map((session, index) => new Stepper(session, operations[index]));
    await schedule(...steppers);
    while (steppers.some(({ done }) => !done)) for (const stepper of steppers) await stepper.take(Infinity);
    const { rows } = await admin.query({ name: "dump", text: dump });
    return { outcomes: steppers.map(({ outcome }) => outcome), rows: rows.map(({ line }) => line).sort() };
  };
}
