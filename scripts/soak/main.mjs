// Runs many branches on four real workers under faults, then audits the database.
// node scripts/soak/main.mjs --store postgres|sqlite [--branches 1000] [--fault-every-ms 700]
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { execa } from "execa";
import { connect } from "../../dist/index.js";
import { cuttingProxy } from "./cutting-proxy.mjs";
import { startPostgres } from "./postgres-server.mjs";
import { STEPS } from "./workflow.mjs";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
const WORKERS = 4;
const BRANCHES_PER_RUN = 20;
const LEASE_SECONDS = 2;

const text = (value) => ({ type: "string", default: value });
const { values: options } = parseArgs({
  options: { store: text("sqlite"), branches: text("1000"), "fault-every-ms": text("700") },
});
const folder = mkdtempSync(join(tmpdir(), "mh-soak-"));
const server = options.store === "postgres" ? await startPostgres() : undefined;
const proxy = server && (await cuttingProxy(server.url));
const db = server?.url ?? join(folder, "state.db");
const client = connect({ db });
const counts = {};
const count = (name) => {
  counts[name] = (counts[name] ?? 0) + 1;
};

const started = new WeakSet();

function startWorker() {
  const args = [CLI, "worker", "--db", proxy?.url ?? db, "--lease-ttl", String(LEASE_SECONDS), "--concurrency", "8"];
  const worker = execa(process.execPath, args, { cwd: folder, reject: false, buffer: false });
  worker.stderr.on("data", (lines) => {
    for (const _ of String(lines).matchAll(/"lease lost"/g)) count("stale leases refused");
    if (/worker started/.test(lines)) started.add(worker);
    if (/disk full/.test(lines)) count("full disk reported");
  });
  return worker;
}

const workers = Array.from({ length: WORKERS }, startWorker);
const anyWorker = () => Math.floor(Math.random() * WORKERS);

/** No worker's write may pass the current end of the WAL, as on a disk without room. */
async function fillDisk() {
  const limit = (value) =>
    Promise.all(workers.map(({ pid }) => execa("prlimit", [`--pid=${pid}`, `--fsize=${value}:`], { reject: false })));
  await limit(Math.min(statSync(`${db}-wal`).size, 64 * 1024));
  await delay(3000);
  await limit("unlimited");
}

const FAULTS = {
  async kill() {
    const index = anyWorker();
    workers[index].kill("SIGKILL");
    workers[index] = startWorker();
  },
  async stop() {
    const worker = workers[anyWorker()];
    worker.kill("SIGSTOP");
    await delay(LEASE_SECONDS * 1500);
    worker.kill("SIGCONT");
  },
  ...(proxy
    ? {
        "lose commit replies": async () => {
          proxy.repliesToLose += 10;
        },
        "cut connections": async () => proxy.cutAll(),
        "restart Postgres": server.restart,
      }
    : { "full disk": fillDisk }),
};

async function audit(runs) {
  const expected = Array.from({ length: BRANCHES_PER_RUN - 1 }, (_, seed) => seed + (STEPS * (STEPS - 1)) / 2);
  for (const { runId } of runs) {
    const branches = await client.branches(runId);
    const events = await client.events(runId);
    assert.deepEqual(branches[0].result, expected, `run ${runId}: ${branches[0].error}`);
    assert.equal(branches.filter(({ status }) => status === "completed").length, BRANCHES_PER_RUN);
    const added = events
      .filter(({ type }) => type === "added")
      .map(({ branchId, data }) => `${branchId}:${data.index}`);
    assert.equal(new Set(added).size, expected.length * STEPS, "a step is missing");
    assert.equal(added.length, expected.length * STEPS, "a step was committed twice");
    for (const { type, data } of events) if (type === "claimed" && data.reclaimed) count("takeovers");
  }
  const { stdout } = await execa(process.execPath, [CLI, "check", "--db", db, "--json"], { reject: false });
  assert.deepEqual(JSON.parse(stdout).violations, []);
}

try {
  const startedAt = performance.now();
  const runs = [];
  for (let left = Number(options.branches); left > 0; left -= BRANCHES_PER_RUN) {
    runs.push(await client.start(new URL("workflow.mjs", import.meta.url), { children: BRANCHES_PER_RUN - 1 }));
  }
  const names = Object.keys(FAULTS);
  for (
    let turn = 0;
    (await client.runs()).some(({ status }) => status !== "completed" && status !== "failed");
    turn++
  ) {
    await delay(Number(options["fault-every-ms"]));
    await FAULTS[names[turn % names.length]]();
    count(names[turn % names.length]);
    for (const [index, worker] of workers.entries()) {
      if (worker.exitCode === null) continue;
      // One that cannot open the database says so and exits. One that has started must ride out every fault.
      assert(!started.has(worker), "a worker exited by itself");
      workers[index] = startWorker();
    }
  }
  await audit(runs);
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  const lost = proxy && { "commit replies lost": proxy.repliesLost };
  console.log(
    JSON.stringify({
      store: options.store,
      branches: runs.length * BRANCHES_PER_RUN,
      violations: 0,
      seconds,
      ...counts,
      ...lost,
    }),
  );
} finally {
  for (const worker of workers) worker.kill("SIGKILL");
  await client.close();
  proxy?.close();
  await server?.remove();
  rmSync(folder, { recursive: true, force: true });
}
