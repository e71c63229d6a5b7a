import { chownSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { postgresBin, startPostgres, unprivileged } from "../../scripts/soak/postgres-server.mjs";
import { openDatabase } from "../../src/store/open.ts";
import { eventually } from "../support/cli.ts";
import { freshDatabase, postgresQuery } from "../support/databases.ts";
import { hasProgram, needs } from "../support/needs.ts";
import { clientFor } from "../support/runtime.ts";

test("blobs are read from a server with bytea_output = escape", async (context) => {
  const db = await freshDatabase(context, "postgres");
  await postgresQuery(db, `ALTER DATABASE ${new URL(db).pathname.slice(1)} SET bytea_output = escape`);
  const client = await clientFor(db, {});
  const draft = client.draft();
  const bytes = Buffer.from([0x5c, 0x78, 0x5c, 0x30, 0x30, 0x31, ...Array(256).keys()]);
  const hash = await draft.blobs.put(bytes);
  await client.importRun({ draft, result: null, branches: [] });

  expect(await client.blobsOf(draft.runId).get([hash])).toEqual([bytes]);
});

test("each sslmode means what it does to psql, against a server with a private authority", async (context) => {
  needs(context, postgresBin && hasProgram("openssl"), "Postgres's initdb, and openssl");
  const server = await startPostgres();
  onTestFinished(server.remove);
  const [{ data_directory: data }] = await postgresQuery(server.url, "SHOW data_directory");
  async function encrypts(query, url = server.url) {
    const database = await openDatabase(`${url}?${query}`).catch(
      (error) => void expect(error.code).toBe("bad_database"),
    );
    if (!database) return "refused";
    function* start() {
      return (yield { text: "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", values: [], reads: true })[0]
        .ssl;
    }
    return (
      (await database.attempt({ name: "", args: [], mode: "read", start }).finally(() => database.close())) === "t"
    );
  }
  expect([await encrypts("sslmode=prefer"), await encrypts("sslmode=require")]).toEqual([false, "refused"]);

  for (const name of ["server", "other"]) {
    const words = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost -keyout ${name}.key -out ${name}.crt`;
    await execa("openssl", words.split(" "), { cwd: data });
  }
  const { uid, gid } = unprivileged();
  if (uid) chownSync(join(data, "server.key"), uid, gid);
  await postgresQuery(server.url, "ALTER SYSTEM SET ssl = on");
  await postgresQuery(server.url, "SELECT pg_reload_conf()");
  await eventually(async () => (await encrypts("sslmode=require")) === true);

  const [ours, other] = ["server", "other"].map((name) => `&sslrootcert=${join(data, `${name}.crt`)}`);
  const expected = {
    disable: false,
    allow: false,
    prefer: true,
    [`require${ours}`]: true,
    [`require${other}`]: "refused",
    "verify-ca": "refused",
    [`verify-ca${ours}`]: true,
    "verify-full": "refused",
    // The certificate is for localhost, and the URL says 127.0.0.1.
    [`verify-full${ours}`]: "refused",
    required: "refused",
  };
  for (const [mode, result] of Object.entries(expected)) expect(await encrypts(`sslmode=${mode}`), mode).toBe(result);
  expect(await encrypts(`sslmode=verify-full${ours}`, server.url.replace("127.0.0.1", "localhost"))).toBe(true);

  writeFileSync(join(data, "pg_hba.conf"), "hostssl all all 127.0.0.1/32 trust\n");
  await server.restart();
  expect([await encrypts(""), await encrypts("sslmode=disable")]).toEqual([true, "refused"]);
});
