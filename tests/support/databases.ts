import { randomBytes } from "node:crypto";
import { join } from "node:path";
import pg from "pg";
import { onTestFinished } from "vitest";
import { tempFolder } from "./folders.ts";
import { needs } from "./needs.ts";

export const STORES = ["sqlite", "postgres"];
export const POSTGRES_URL = process.env.META_HARNESS_TEST_POSTGRES;

export async function postgresQuery(url, text, values) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** The `--db` value of an empty database that goes when the test ends. */
export async function freshDatabase(context, store) {
  if (store === "sqlite") return join(tempFolder(), "state.db");
  needs(context, POSTGRES_URL, "a Postgres server in META_HARNESS_TEST_POSTGRES");
  const name = `mh_test_${randomBytes(6).toString("hex")}`;
  await postgresQuery(POSTGRES_URL, `CREATE DATABASE ${name}`);
  onTestFinished(() => postgresQuery(POSTGRES_URL, `DROP DATABASE ${name} WITH (FORCE)`));
  return Object.assign(new URL(POSTGRES_URL), { pathname: name }).href;
}
