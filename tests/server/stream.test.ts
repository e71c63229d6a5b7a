import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { postgresBin, startPostgres } from "../../scripts/soak/postgres-server.mjs";
import { eventually, project } from "../support/cli.ts";
import { freshDatabase, STORES } from "../support/databases.ts";
import { writeFiles } from "../support/folders.ts";
import { needs } from "../support/needs.ts";
import { AUTHORIZED, served, serveIn, streamed, TOKEN } from "./support.ts";

const TICKER = `import { existsSync } from "node:fs";
import { currentBranch, defineWorkflow } from "meta-harness";
export default defineWorkflow(async (_, ctx) => {
  const tick = async () => {
    currentBranch().emit("tick", "line\\nid: 0\\n\\n");
    await new Promise((resolve) => setTimeout(resolve, 40));
    return existsSync("enough");
  };
  while (!(await ctx.step("tick", tick)));
});`;

test.for(STORES)("I7: a reader that reconnects through restarts sees each seq once (%s)", async (store, context) => {
  if (store === "postgres") needs(context, postgresBin, "Postgres's initdb");
  const postgres = store === "postgres" ? await startPostgres() : undefined;
  if (postgres) onTestFinished(postgres.remove);
  const home = project({
    db: postgres?.url ?? (await freshDatabase(context, store)),
    env: { META_HARNESS_TOKEN: TOKEN },
    files: { "ticker.ts": TICKER, "meta-harness.toml": '[workloads.ticker]\nfile = "ticker.ts"' },
  });
  home.cli("worker");
  let server = await serveIn(home, "--port", "0", "--no-worker");
  const { url, api } = server;
  await api("/runs", { workload: "ticker", run_name: "ticks" });

  const seen = [];
  const reading = new AbortController();
  onTestFinished(() => reading.abort());
  let connections = 0;
  void (async () => {
    while (!reading.signal.aborted) {
      const before = seen.length;
      try {
        const headers = before > 0 ? { "last-event-id": String(seen.at(-1).id) } : {};
        for await (const frame of streamed(`${url}/runs/ticks/stream?after=0`, headers, reading.signal))
          seen.push(frame);
      } catch {
        await sleep(50);
      }
      if (seen.length > before) connections++;
    }
  })();
  async function newEventsArrive() {
    const { last_seq } = await api("/runs/ticks");
    await eventually(() => seen.at(-1)?.id > last_seq + 5);
  }

  await newEventsArrive();
  for (const signal of ["SIGKILL", "SIGTERM"]) {
    server.child.kill(signal);
    expect((await server.child).exitCode).toBe(signal === "SIGTERM" ? 0 : undefined);
    server = await serveIn(home, "--port", new URL(url).port, "--no-worker");
    await newEventsArrive();
  }
  await postgres?.restart();
  await newEventsArrive();
  writeFiles(home.folder, { enough: "" });
  await eventually(async () => (await api("/runs/ticks")).status === "completed");

  const { last_seq } = await api("/runs/ticks");
  await eventually(() => seen.at(-1).id === last_seq);
  expect(connections).toBeGreaterThanOrEqual(2);
  expect(seen.map(({ id }) => id)).toEqual(Array.from({ length: last_seq }, (_, index) => index + 1));
  expect(seen.map(({ event }) => event)).toEqual(await home.json("events", "ticks"));
});

test("a reader that stalls stops the reading of the log, and one that leaves ends it", async (context) => {
  const { api, client, url } = await served(context);
  await api("/runs", { workload: "mock-loop", run_name: "endless" });
  let [read, ended] = [0, false];
  const data = "x".repeat(100_000);
  client.follow = async function* () {
    try {
      while (read < 2_000) yield { seq: ++read, data };
    } finally {
      ended = true;
    }
  };
  const [response] = await once(get(`${url}/runs/endless/stream`, { headers: AUTHORIZED }), "response");
  await eventually(async () => {
    const before = read;
    for (let trip = 0; trip < 5; trip++) await api("/health");
    return read > 0 && read === before;
  });
  // What is read has gone into the sockets' buffers, which hold a few megabytes.
  expect(read).toBeLessThan(500);
  expect(ended).toBe(false);
  response.destroy();
  await eventually(() => ended);
  expect(read).toBeLessThan(500);
});

test("a stream refuses a Last-Event-ID that is no seq of its run", async (context) => {
  const { api, url } = await served(context);
  await api("/runs", { workload: "mock-loop", run_name: "one" });
  for (const id of ["abc", "-1", "999"])
    await expect(streamed(`${url}/runs/one/stream`, { "last-event-id": id }).next()).rejects.toThrow("HTTP 400");
});
