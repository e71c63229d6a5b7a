// npm run bench -- [--rounds 3] [--only REGEX] [--slow]
// Interleaves us and the peers, each measurement in a fresh process on a fresh database.
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { execa } from "execa";
import { startPostgres } from "../soak/postgres-server.mjs";
import { query } from "./work/sizes.mjs";

const HERE = import.meta.dirname;
const { values: options } = parseArgs({
  options: {
    rounds: { type: "string", default: "3" },
    only: { type: "string", default: "" },
    slow: { type: "boolean" },
  },
});

/** Name: module, function, store, and whether it is measured once only, or once and only with --slow. */
const CASES = {
  "counter, no saver": ["peers/langgraph", "counter", "none"],
  "counter, ours, SQLite": ["work/ours", "counter", "sqlite"],
  "counter, SqliteSaver": ["peers/langgraph", "counter", "sqlite"],
  "counter, SqliteSaver, synced": ["peers/langgraph", "syncedCounter", "sqlite"],
  "counter, ours, Postgres": ["work/ours", "counter", "postgres"],
  "counter, PostgresSaver": ["peers/langgraph", "counter", "postgres"],
  "counter, PostgresSaver, synced": ["peers/langgraph", "syncedCounter", "postgres"],
  "32 threads, ours, SQLite": ["work/store", "threads", "sqlite"],
  "32 threads, SqliteSaver": ["peers/langgraph", "threads", "sqlite"],
  "32 threads, ours, Postgres": ["work/store", "threads", "postgres"],
  "32 threads, PostgresSaver": ["peers/langgraph", "threads", "postgres"],
  "steps, ours, SQLite": ["work/ours", "steps", "sqlite"],
  "steps, raw, SQLite": ["work/raw", "steps", "sqlite"],
  "steps, ours, Postgres": ["work/ours", "steps", "postgres"],
  "steps, DBOS": ["peers/dbos", "steps", "postgres"],
  "steps, raw, Postgres": ["work/raw", "steps", "postgres"],
  "queued, ours, Postgres": ["work/ours", "queued", "postgres"],
  "queued, DBOS": ["peers/dbos", "queued", "postgres"],
  "transcript, no saver": ["peers/langgraph", "transcript", "none"],
  "transcript, ours, SQLite": ["work/ours", "transcript", "sqlite"],
  "transcript, SqliteSaver delta": ["peers/langgraph", "deltaTranscript", "sqlite"],
  "transcript, SqliteSaver delta, synced": ["peers/langgraph", "syncedDeltaTranscript", "sqlite"],
  "transcript, ours, Postgres": ["work/ours", "transcript", "postgres"],
  "transcript, PostgresSaver delta": ["peers/langgraph", "deltaTranscript", "postgres"],
  "transcript, PostgresSaver delta, synced": ["peers/langgraph", "syncedDeltaTranscript", "postgres"],
  "transcript, DBOS": ["peers/dbos", "transcript", "postgres"],
  "profile, counter, SQLite": ["work/ours", "counterProfile", "sqlite"],
  "profile, counter, Postgres": ["work/ours", "counterProfile", "postgres"],
  "profile, transcript, SQLite": ["work/ours", "transcriptProfile", "sqlite"],
  "profile, transcript, Postgres": ["work/ours", "transcriptProfile", "postgres"],
  startup: ["work/startup", "startup", "sqlite", "once"],
  "scaling, SQLite": ["work/ours", "scaling", "sqlite", "once"],
  "runs page, SQLite": ["work/store", "runsPage", "sqlite", "once"],
  "runs page, Postgres": ["work/store", "runsPage", "postgres", "slow"],
  "check, SQLite": ["work/store", "checkedChat", "sqlite", "once"],
  "check, Postgres": ["work/store", "checkedChat", "postgres", "slow"],
  "scaling, Postgres": ["work/ours", "scaling", "postgres", "slow"],
  "listing, SqliteSaver delta": ["peers/langgraph", "listedTranscript", "sqlite", "slow"],
  "plain transcript, SqliteSaver": ["peers/langgraph", "transcript", "sqlite", "slow"],
  "plain transcript, PostgresSaver": ["peers/langgraph", "transcript", "postgres", "slow"],
  "10,000 messages, ours, SQLite": ["work/ours", "longTranscript", "sqlite", "slow"],
};

const samples = new Map();
const sorted = (name, measure) => (samples.get(name) ?? []).map((sample) => sample[measure]).sort((a, b) => a - b);
const median = (name, measure) => sorted(name, measure)[Math.floor(sorted(name, measure).length / 2)];
const ratio = (measure, top, bottom) => median(top, measure) / median(bottom, measure);
const shown = (value) => String(Number(value.toPrecision(3)));

function targets() {
  const [sqlite, postgres, dbos] = ["transcript, ours, SQLite", "transcript, ours, Postgres", "transcript, DBOS"];
  const perStore = (store) => [
    [`${store}: a step, at 10 times the steps`, median(`scaling, ${store}`, "stepRatio"), "≤", 1.5],
    [`${store}: a claim, at 10 times the branches and events`, median(`scaling, ${store}`, "claimRatio"), "≤", 1.5],
    [`${store}: a page of GET /runs, at 10 times the runs`, median(`runs page, ${store}`, "ratio"), "≤", 1.5],
    [`${store}: check on a chat, at 10 times the turns`, median(`check, ${store}`, "ratio"), "≤", 11],
    [`${store}: an idle worker, % of a core`, median(`scaling, ${store}`, "idleCpuPercent"), "≤", 1],
  ];
  return [
    ["Counter graph ÷ SqliteSaver", ratio("perSecond", "counter, ours, SQLite", "counter, SqliteSaver"), "≥", 1],
    [
      "Counter graph ÷ PostgresSaver",
      ratio("perSecond", "counter, ours, Postgres", "counter, PostgresSaver"),
      "≥",
      1.5,
    ],
    ["32 threads ÷ SqliteSaver", ratio("perSecond", "32 threads, ours, SQLite", "32 threads, SqliteSaver"), "≥", 1],
    [
      "32 threads ÷ PostgresSaver",
      ratio("perSecond", "32 threads, ours, Postgres", "32 threads, PostgresSaver"),
      "≥",
      1.3,
    ],
    ["Steps on Postgres ÷ DBOS", ratio("perSecond", "steps, ours, Postgres", "steps, DBOS"), "≥", 1.5],
    ["Queued workflows ÷ DBOS", ratio("perSecond", "queued, ours, Postgres", "queued, DBOS"), "≥", 1.5],
    ["Steps on SQLite ÷ raw insert", ratio("perSecond", "steps, ours, SQLite", "steps, raw, SQLite"), "≥", 1 / 3],
    ["Transcript time ÷ delta channel, SQLite", ratio("seconds", sqlite, "transcript, SqliteSaver delta"), "≤", 1.25],
    [
      "Transcript time ÷ delta channel, Postgres",
      ratio("seconds", postgres, "transcript, PostgresSaver delta"),
      "≤",
      1.25,
    ],
    ["Transcript, MB on SQLite", median(sqlite, "megabytes"), "≤", 5],
    ["Transcript, MB on Postgres", median(postgres, "megabytes"), "≤", 5],
    ["10,000 messages ÷ 1,000, in bytes", ratio("megabytes", "10,000 messages, ours, SQLite", sqlite), "≤", 11],
    ["Fork, KB", median(postgres, "forkKilobytes"), "≤", 8],
    ["Fork, DBOS's time ÷ ours", ratio("forkMs", dbos, postgres), "≥", 10],
    ["First new step, DBOS's time ÷ ours", ratio("firstStepMs", dbos, postgres), "≥", 3],
    ["Listing, LangGraph's time ÷ ours", ratio("listMs", "listing, SqliteSaver delta", sqlite), "≥", 1000],
    ["--version ÷ bare node", median("startup", "versionMs") / median("startup", "nodeMs"), "≤", 2],
    ["status ÷ bare node", median("startup", "statusMs") / median("startup", "nodeMs"), "≤", 4],
    ...perStore("SQLite"),
    ...perStore("Postgres"),
  ].filter(([, value]) => Number.isFinite(value));
}

if (!existsSync(join(HERE, "peers/node_modules")))
  await execa("npm", ["ci"], { cwd: join(HERE, "peers"), stdout: process.stderr });
const server = await startPostgres();
let databases = 0;

async function measure([module, name, store]) {
  const folder = mkdtempSync(join(tmpdir(), "mh-bench-"));
  const database = `bench${++databases}`;
  if (store === "postgres") await query(server.url, `CREATE DATABASE ${database}`);
  const db = { none: "none", sqlite: join(folder, "state.db"), postgres: server.url.replace(/postgres$/, database) }[
    store
  ];
  try {
    const env = { NODE_EXTRA_CA_CERTS: undefined };
    const { stdout } = await execa(process.execPath, ["--expose-gc", join(HERE, "case.mjs"), module, name, db], {
      cwd: folder,
      env,
    });
    return JSON.parse(stdout.split("\n").at(-1));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const chosen = Object.entries(CASES).filter(([name]) => new RegExp(options.only).test(name));
const repeated = chosen.filter(([, spec]) => !spec[3]);
const single = chosen.filter(([, spec]) => spec[3] === "once" || (spec[3] === "slow" && options.slow));

try {
  for (const [name, spec] of [...Array(Number(options.rounds)).fill(repeated).flat(), ...single]) {
    samples.set(name, [...(samples.get(name) ?? []), await measure(spec)]);
    console.error(`${name}: ${JSON.stringify(samples.get(name).at(-1))}`);
  }
} finally {
  await server.remove();
}

console.log(`${cpus().length} cores (${cpus()[0].model}), Node ${process.version}. Median (least to most).\n`);
for (const [name, [first]] of samples) {
  const figures = Object.keys(first).map((key) => {
    const values = sorted(name, key);
    return `${key} ${shown(median(name, key))}${values.length > 1 ? ` (${shown(values[0])} to ${shown(values.at(-1))})` : ""}`;
  });
  console.log(`${name}: ${figures.join(", ")}`);
}
console.log("\n| Measure | Result | Target | |\n|---|---|---|---|");
for (const [name, value, sign, target] of targets()) {
  const met = sign === "≥" ? value >= target : value <= target;
  console.log(`| ${name} | ${shown(value)} | ${sign} ${shown(target)} | ${met ? "met" : "**missed**"} |`);
}
