// Interleaves us and the peers, each measurement in a fresh process on a fresh database. Build first.
//
//   npm run bench -- [--only REGEX] [--rounds 3] [--write] [--small] [--list]
//
// --only picks cases by name, and --list prints the names. --write puts each table that the run has all figures for
// into docs/performance.md. --small does a tenth of the work, to try the cases: its figures mean nothing.
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { execa } from "execa";
import { startPostgres } from "../soak/postgres-server.mjs";
import { CASES } from "./cases.mjs";
import { Samples } from "./samples.mjs";
import { refreshed, tablesOf } from "./tables.mjs";
import { targetsTable } from "./targets.mjs";
import { query } from "./work/sizes.mjs";

const HERE = import.meta.dirname;
const PAGE = join(HERE, "../../docs/performance.md");
const { values: options } = parseArgs({
  options: {
    rounds: { type: "string", default: "3" },
    only: { type: "string" },
    write: { type: "boolean" },
    small: { type: "boolean" },
    list: { type: "boolean" },
  },
});

function refuse(message) {
  console.error(message);
  process.exit(2);
}

const chosen = Object.entries(CASES).filter(([name, [, , , when]]) =>
  options.only === undefined ? options.list || when !== "extra" : new RegExp(options.only).test(name),
);
if (chosen.length === 0) refuse("No case has such a name. --list prints them.");
if (!/^[1-9]\d*$/.test(options.rounds)) refuse("--rounds takes a whole number from 1.");
if (options.write && options.small) refuse("The figures of --small do not belong on the page.");
if (options.list) {
  for (const [name, [, , , when]] of chosen) console.log(when ? `${name} (${when})` : name);
  process.exit();
}

if (!existsSync(join(HERE, "peers/node_modules")))
  await execa("npm", ["ci"], { cwd: join(HERE, "peers"), stdout: process.stderr });
const server = chosen.some(([, [, , store]]) => store === "postgres") ? await startPostgres() : undefined;
const postgres = server && (await query(server.url, "SHOW server_version"))[0].server_version.split(" ")[0];

// The server is a daemon, which would outlive an interrupted run.
const stopper = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopper.abort());

async function measure([module, name, store]) {
  const folder = mkdtempSync(join(tmpdir(), "mh-bench-"));
  let db = store === "sqlite" ? join(folder, "state.db") : "none";
  if (store === "postgres") {
    await query(server.url, "CREATE DATABASE bench");
    db = server.url.replace(/postgres$/, "bench");
  }
  try {
    const env = { NODE_EXTRA_CA_CERTS: undefined, BENCH_SMALL: options.small ? "1" : undefined };
    const command = ["--expose-gc", join(HERE, "case.mjs"), module, name, db];
    return JSON.parse(
      (await execa(process.execPath, command, { cwd: folder, env, cancelSignal: stopper.signal })).stdout
        .split("\n")
        .at(-1),
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
    // Or Postgres would vacuum it during the next case.
    if (store === "postgres") await query(server.url, "DROP DATABASE bench WITH (FORCE)");
  }
}

const samples = new Samples();
const repeated = chosen.filter(([, spec]) => !spec[3]);
const queue = [...Array(Number(options.rounds)).fill(repeated).flat(), ...chosen.filter(([, spec]) => spec[3])];
try {
  for (const [name, spec] of queue) {
    try {
      const figures = await measure(spec);
      samples.add(name, figures);
      console.error(`${Math.round(process.uptime())} s  ${name}: ${JSON.stringify(figures)}`);
    } catch (error) {
      console.error(`${name} failed: ${error.message}`);
      process.exitCode = 1;
      if (stopper.signal.aborted) break;
    }
  }
} finally {
  await server?.remove();
}

const software = `Node ${process.versions.node}${postgres ? `, with Postgres ${postgres} on the same cores` : ""}`;
const machine = `Measured on ${cpus().length} cores (${cpus()[0].model.trim()}) under ${software}. Rounds: ${options.rounds}.`;
const tables = tablesOf(samples);
const parts = [machine, samples.lines().join("\n"), ...tables.map(([, table]) => table), targetsTable(samples)];
console.log(parts.filter(Boolean).join("\n\n"));
if (options.write && !stopper.signal.aborted) {
  const blocks = options.only === undefined ? [...tables, ["machine", machine]] : tables;
  writeFileSync(PAGE, refreshed(readFileSync(PAGE, "utf8"), blocks));
  console.error(`Wrote to docs/performance.md: ${blocks.map(([name]) => name).join(", ") || "nothing"}.`);
}
