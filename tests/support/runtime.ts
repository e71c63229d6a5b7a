import { randomBytes } from "node:crypto";
import { expect, onTestFinished } from "vitest";
import { AppClient } from "../../src/api/client.ts";
import { check } from "../../src/runtime/client/check.ts";
import { systemClock } from "../../src/store/clock.ts";
import { openDatabase } from "../../src/store/open.ts";
import { freshDatabase } from "./databases.ts";

export const realRandom = { id: () => randomBytes(8).toString("hex"), fraction: Math.random };

/** A promise with its own `open`, for holding a step until the test lets it go. */
export function gate() {
  let open = (_value?) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

export const forever = () => new Promise(() => {});

/** A client whose built-ins are the test's workflows, by name. */
export async function clientFor(db, workflows) {
  const builtins = Object.entries(workflows).map(([name, workflow]) => ({
    name,
    version: 1,
    load: async () => workflow,
  }));
  const client = new AppClient({
    location: db,
    database: await openDatabase(db),
    clock: systemClock,
    random: realRandom,
    builtins,
  });
  onTestFinished(() => client.close());
  return client;
}

/** A fresh database and a client on it. Whatever the test leaves there must pass `check`. */
export async function runtime(context, store, workflows = {}, { audited = true } = {}) {
  const db = await freshDatabase(context, store);
  const client = await clientFor(db, workflows);
  if (audited) onTestFinished(async () => expect((await check(client)).violations).toEqual([]));
  const start = (workflow, input?, options = {}) => client.start({ workflow, input, ...options });
  const drive = async (queued, options?) => client.drive([await queued].flat()[0].branchId, options);

  /** Works on the branch until `reached`, then drops it as a stopped worker would. */
  async function driveUntil(queued, reached) {
    const stopper = new AbortController();
    const driving = drive(queued, { signal: stopper.signal });
    await reached;
    stopper.abort();
    return driving;
  }

  const stateAt = async (checkpoint) => (await client.show(checkpoint)).state;
  const eventsOf = async (branch, type) => client.events(branch.runId, { types: [type] });
  return { db, client, start, drive, driveUntil, stateAt, eventsOf, run: (...args) => drive(start(...args)) };
}

/** Puts `around` between a client and its database, until it calls `leave`. */
export function intercept({ store: { database } }, around) {
  const attempt = database.attempt.bind(database);
  const leave = () => Object.assign(database, { attempt });
  database.attempt = (call) => around(call, attempt, leave);
}
