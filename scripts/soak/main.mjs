// Runs step workflows, program trials and streaming threads on four real workers under faults, and audits each.
// node scripts/soak/main.mjs --store postgres|sqlite [--branches 1000] [--trials 200] [--threads 20]
//   [--fault-every-ms 700] [--lease-ttl 2]
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { execa } from "execa";
import { connect } from "../../dist/index.js";
import { cuttingProxy } from "./cutting-proxy.mjs";
import { startPostgres } from "./postgres-server.mjs";
import { queueSteps } from "./steps.mjs";
import { queueThreads } from "./threads.mjs";
import { queueTrials } from "./trials.mjs";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
const WORKERS = 4;
const REPORT_EVERY_MS = 30_000;

/** By the option that says how many. Each queues its work, and gives a function that awaits and audits it. */
const LOADS = { branches: queueSteps, trials: queueTrials, threads: queueThreads };

const text = (value) => ({ type: "string", default: value });
const { values: options } = parseArgs({
  options: {
    store: text("sqlite"),
    branches: text("1000"),
    trials: text("200"),
    threads: text("20"),
    "fault-every-ms": text("700"),
    "lease-ttl": text("2"),
  },
});
const folder = mkdtempSync(join(tmpdir(), "mh-soak-"));
cpSync(new URL("project", import.meta.url), folder, { recursive: true });
const server = options.store === "postgres" ? await startPostgres() : undefined;
const proxy = server && (await cuttingProxy(server.url));
const db = server?.url ?? join(folder, ".meta-harness/state.db");
const client = connect({ db });
const counts = {};
const count = (name, times = 1) => {
  counts[name] = (counts[name] ?? 0) + times;
};

const token = crypto.randomUUID();
// With no other variable, no key of the user's is sent to the mock model.
const { PATH, HOME, TMPDIR } = process.env;
const env = { PATH, HOME, TMPDIR, META_HARNESS_DB: proxy?.url ?? db, META_HARNESS_TOKEN: token };
const spawn = (args, more) => execa(process.execPath, [CLI, ...args], { cwd: folder, env, extendEnv: false, ...more });
const cli = (...args) => spawn(args);
const children = [];

function start(...args) {
  children.push(spawn(args, { reject: false, buffer: false }));
  children.at(-1).stderr.resume();
  return children.at(-1);
}

const started = new WeakSet();

function startWorker() {
  const worker = start("worker", "--lease-ttl", options["lease-ttl"], "--concurrency", "8");
  worker.stderr.on("data", (lines) => {
    for (const _ of String(lines).matchAll(/"lease lost"/g)) count("stale leases refused");
    if (/worker started/.test(lines)) started.add(worker);
    if (/disk full/.test(lines)) count("full disk reported");
  });
  return worker;
}

const workers = [];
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
    await delay(Number(options["lease-ttl"]) * 1500);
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

async function injectFaults(isOver) {
  const names = Object.keys(FAULTS);
  for (let turn = 0; !isOver(); turn++) {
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
}

/** A run's main line, once it has ended or waits for a person. */
async function settled(run) {
  for (;;) {
    const branch = await client.status(run);
    if (branch.endedAt !== null || (branch.waiting && branch.waiting.reason !== "children")) return branch;
    await delay(500);
  }
}

async function auditDatabase() {
  for (const { runId } of await client.runs()) {
    for (const { type, data } of await client.events(runId))
      if (type === "claimed" && data.reclaimed) count("takeovers");
  }
  const { stdout } = await spawn(["check", "--db", db, "--json"], { reject: false });
  assert.deepEqual(JSON.parse(stdout).violations, []);
}

const interrupted = new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));

try {
  setInterval(() => console.error(JSON.stringify(counts)), REPORT_EVERY_MS).unref();
  const soak = { client, cli, start, settled, count, folder, token };
  const audits = [];
  for (const [name, queue] of Object.entries(LOADS)) {
    if (Number(options[name]) > 0) audits.push(await queue(soak, Number(options[name])));
  }
  const startedAt = performance.now();
  workers.push(...Array.from({ length: WORKERS }, startWorker));
  let isOver = false;
  const stopped = interrupted.then(() => assert.fail("interrupted"));
  const working = Promise.race([Promise.all(audits.map((audit) => audit())), stopped]).finally(() => {
    isOver = true;
  });
  const faulting = injectFaults(() => isOver);
  // A fault that is under way ends first, or it would start a worker or Postgres after the clean-up.
  await Promise.race([working, faulting]).finally(() => faulting);
  await auditDatabase();
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  const lost = proxy && { "commit replies lost": proxy.repliesLost };
  console.log(JSON.stringify({ store: options.store, violations: 0, seconds, ...counts, ...lost }));
} finally {
  for (const child of children) child.kill("SIGKILL");
  await client.close();
  proxy?.close();
  await server?.remove();
  rmSync(folder, { recursive: true, force: true });
}
