// What the gateway adds to the time to a stream's first token, beside a bare proxy and one synced commit.
// Usage: npm run build && node scripts/bench/gateway.mjs [CALLS]
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import Database from "better-sqlite3";

const CLI = resolve(import.meta.dirname, "../../dist/cli.js");
const WORKFLOW = join(import.meta.dirname, "work/first-token.mjs");
const calls = Number(process.argv[2] ?? 1000);
const folder = mkdtempSync(join(tmpdir(), "mh-bench-"));

function syncedCommitMs() {
  const database = new Database(join(folder, "raw.db"));
  database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE calls (tokens)");
  const insert = database.prepare("INSERT INTO calls VALUES (?)");
  const times = Array.from({ length: calls }, (_, call) => {
    const startedAt = performance.now();
    insert.run(call);
    return performance.now() - startedAt;
  });
  database.close();
  return times.toSorted((a, b) => a - b)[calls >> 1];
}

try {
  const flags = ["--input", JSON.stringify({ folder, calls }), "--db", join(folder, "state.db"), "--json"];
  // With no other variable, no key of the user's is sent to the loopback model.
  const env = { PATH: process.env.PATH };
  const printed = execFileSync(process.execPath, [CLI, "run", WORKFLOW, ...flags], { cwd: folder, env });
  const { direct, proxy, gateway, reservation } = JSON.parse(printed).result;
  const commit = syncedCommitMs();
  const [added, allowed] = [gateway - direct, 3 * (proxy - direct) + commit];
  const rows = [
    ["First token, straight from the server", direct],
    ["Added by a bare proxy", proxy - direct],
    ["One synced commit", commit],
    ["Added by the gateway", added],
    ["Of that, the reservation in the store", reservation],
    ["Target: 3 times the proxy, plus the commit", allowed],
  ];
  console.log(`Medians of ${calls} calls, Node ${process.version}.\n\n| Measure | ms |\n|---|---|`);
  for (const [name, ms] of rows) console.log(`| ${name} | ${ms.toFixed(3)} |`);
  console.log(`\nThe target is ${added <= allowed ? "met" : "missed"}.`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
