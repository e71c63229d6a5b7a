// What the project aims for. A run prints those that it has the figures for.
import { shown } from "./samples.mjs";
import { markdown } from "./tables.mjs";

function targets(samples) {
  const median = samples.median.bind(samples);
  const ratio = samples.ratio.bind(samples);
  const rate = (work, store, peer) => ratio("perSecond", `${work}, ours, ${store}`, `${work}, ${peer}`);
  const [sqlite, postgres, dbos] = ["transcript, ours, SQLite", "transcript, ours, Postgres", "transcript, DBOS"];
  const long = "10,000 messages, ours, SQLite";
  const idle = "20,000 files, an idle trial";
  const perStore = (store) => [
    [`${store}: a step, at 10 times the steps`, median(`scaling, ${store}`, "stepRatio"), "≤", 1.5],
    [`${store}: a claim, at 10 times the branches and events`, median(`scaling, ${store}`, "claimRatio"), "≤", 1.5],
    [`${store}: a page of GET /runs, at 10 times the runs`, median(`runs page, ${store}`, "ratio"), "≤", 1.5],
    [`${store}: check on a chat, at 10 times the turns`, median(`check, ${store}`, "ratio"), "≤", 11],
    [`${store}: an idle worker, % of a core`, median(`scaling, ${store}`, "idleCpuPercent"), "≤", 1],
  ];
  return [
    ["Counter graph ÷ SqliteSaver", rate("counter", "SQLite", "SqliteSaver"), "≥", 0.9],
    ["Counter graph ÷ PostgresSaver", rate("counter", "Postgres", "PostgresSaver"), "≥", 1],
    ["32 threads ÷ SqliteSaver", rate("32 threads", "SQLite", "SqliteSaver"), "≥", 1],
    ["32 threads ÷ PostgresSaver", rate("32 threads", "Postgres", "PostgresSaver"), "≥", 1.3],
    ["Transcript time ÷ delta channel, SQLite", ratio("seconds", sqlite, "transcript, SqliteSaver delta"), "≤", 1.25],
    [
      "Transcript time ÷ delta channel, Postgres",
      ratio("seconds", postgres, "transcript, PostgresSaver delta"),
      "≤",
      1,
    ],
    ["Time for 10,000 messages ÷ no saver", ratio("seconds", long, "10,000 messages, no saver"), "≤", 1.5],
    ["CPU of turn 500 ÷ SqliteSaver", ratio("turnCpuMs", "chat, ours, SQLite", "chat, SqliteSaver"), "≤", 0.5],
    ["Steps on Postgres ÷ DBOS", rate("steps", "Postgres", "DBOS"), "≥", 1.5],
    ["Queued workflows ÷ DBOS", rate("queued", "Postgres", "DBOS"), "≥", 1.5],
    ["Steps on SQLite ÷ raw insert", rate("steps", "SQLite", "raw, SQLite"), "≥", 1 / 3],
    ["Transcript, MB on SQLite", median(sqlite, "megabytes"), "≤", 5],
    ["Transcript, MB on Postgres", median(postgres, "megabytes"), "≤", 5],
    ["10,000 messages ÷ 1,000, in bytes", ratio("megabytes", long, sqlite), "≤", 11],
    ["Fork, KB", median(postgres, "forkKilobytes"), "≤", 8],
    ["Fork, DBOS's time ÷ ours", ratio("forkMs", dbos, postgres), "≥", 10],
    ["First new step, DBOS's time ÷ ours", ratio("firstStepMs", dbos, postgres), "≥", 3],
    ["Listing, LangGraph's time ÷ ours", ratio("listMs", "listing, SqliteSaver delta", sqlite), "≥", 1000],
    ["--version ÷ bare node", median("startup", "versionMs") / median("startup", "nodeMs"), "≤", 2],
    ["status ÷ bare node", median("startup", "statusMs") / median("startup", "nodeMs"), "≤", 4],
    ["Four proposals at once ÷ one, in time", median("parallel proposals", "ratio"), "≤", 0.4],
    ["A worker's first idle trial ÷ cp -a, for each sandbox", median(idle, "firstRatio"), "≤", 2],
    ["A later idle trial ÷ cp -a, for each sandbox", median(idle, "laterRatio"), "≤", 2],
    ["Eight large trials at once, % passed", median("20,000 files, eight trials at once", "passedPercent"), "≥", 100],
    ...perStore("SQLite"),
    ...perStore("Postgres"),
  ];
}

export function targetsTable(samples) {
  const rows = targets(samples)
    .filter(([, value]) => Number.isFinite(value))
    .map(([name, value, sign, target]) => {
      const met = sign === "≥" ? value >= target : value <= target;
      return [name, value, `${sign} ${shown(target)}`, met ? "met" : "**missed**"];
    });
  return rows.length > 0 ? markdown([["Measure", "Result", "Target", ""], ...rows]) : "";
}
