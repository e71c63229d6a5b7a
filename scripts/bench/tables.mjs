// The tables of docs/performance.md. On that page each follows a line `<!-- bench: NAME -->`.
import { shown } from "./samples.mjs";

export function markdown([head, ...rows]) {
  const line = (cells) => `| ${cells.map((cell) => (typeof cell === "number" ? shown(cell) : cell)).join(" | ")} |`;
  return [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n");
}

function graphs(samples) {
  const rate = (name) => samples.range(name, "perSecond");
  const perStore = (store, saver) => [
    [`Ours, ${store}`, rate(`counter, ours, ${store}`), rate(`32 threads, ours, ${store}`)],
    [saver, rate(`counter, ${saver}`), rate(`32 threads, ${saver}`)],
    [`${saver}, synced`, rate(`counter, ${saver}, synced`), ""],
  ];
  return [
    ["Steps a second", "One thread", "32 threads at once"],
    ["No saver", rate("counter, no saver"), ""],
    ...perStore("SQLite", "SqliteSaver"),
    ...perStore("Postgres", "PostgresSaver"),
  ];
}

function steps(samples) {
  const rate = (name) => samples.range(name, "perSecond");
  return [
    ["", "Steps a second, in one workflow", "Workflows a second, from a queue"],
    ["Ours, SQLite", rate("steps, ours, SQLite"), ""],
    ["Raw insert, SQLite", rate("steps, raw, SQLite"), ""],
    ["Ours, Postgres", rate("steps, ours, Postgres"), rate("queued, ours, Postgres")],
    ["DBOS", rate("steps, DBOS"), rate("queued, DBOS")],
    ["Raw insert, Postgres", rate("steps, raw, Postgres"), ""],
  ];
}

function transcript(samples) {
  const row = (label, name) => [
    label,
    samples.range(name, "seconds"),
    name.endsWith("no saver") ? "" : samples.median(name, "megabytes"),
    samples.median(name, "peakMegabytes"),
  ];
  return [
    ["", "Seconds", "Stored MB", "Peak memory, MB"],
    row("No saver", "transcript, no saver"),
    row("Ours, SQLite", "transcript, ours, SQLite"),
    row("SqliteSaver", "transcript, SqliteSaver plain"),
    row("SqliteSaver, delta channel", "transcript, SqliteSaver delta"),
    row("Ours, Postgres", "transcript, ours, Postgres"),
    row("PostgresSaver, delta channel", "transcript, PostgresSaver delta"),
    row("DBOS", "transcript, DBOS"),
    row("10,000 messages: no saver", "10,000 messages, no saver"),
    row("10,000 messages: ours, SQLite", "10,000 messages, ours, SQLite"),
  ];
}

/** A row for each case, and a column for each measure. */
const grid = (head, measures, cases) => (samples) => [
  head,
  ...Object.entries(cases).map(([label, name]) => [label, ...measures.map((key) => samples.median(name, key))]),
];

const chat = grid(["", "CPU, ms a turn", "Time, ms a turn", "Stored MB"], ["turnCpuMs", "turnMs", "megabytes"], {
  "Ours, SQLite": "chat, ours, SQLite",
  SqliteSaver: "chat, SqliteSaver",
});

const forks = grid(
  ["", "Milliseconds", "Stored KB", "Milliseconds to its first new step"],
  ["forkMs", "forkKilobytes", "firstStepMs"],
  {
    "Ours, SQLite": "transcript, ours, SQLite",
    "Ours, Postgres": "transcript, ours, Postgres",
    DBOS: "transcript, DBOS",
  },
);

const profile = grid(
  ["Graph", "LangGraph", "Waiting for the database", "Our code and driver", "Node, with garbage collection"],
  ["langGraphMs", "databaseMs", "oursMs", "nodeMs"],
  {
    "Counter, SQLite": "profile, counter, SQLite",
    "Counter, Postgres": "profile, counter, Postgres",
    "Counter in 32 threads, SQLite": "profile, 32 threads, SQLite",
    "Transcript, SQLite": "profile, transcript, SQLite",
    "Transcript, Postgres": "profile, transcript, Postgres",
  },
);

const growth = (samples) => [
  ["Work", "At ten times the", "Takes this many times as long"],
  ["A step", "steps before it", samples.median("scaling, SQLite", "stepRatio")],
  ["A claim", "branches and events", samples.median("scaling, SQLite", "claimRatio")],
  ["A page of `GET /runs`", "runs", samples.median("runs page, SQLite", "ratio")],
  ["`check` on a chat", "turns", samples.median("check, SQLite", "ratio")],
];

const processes = (samples) => [
  ["Process", "Cost"],
  ["Bare `node`, ms", samples.median("startup", "nodeMs")],
  ["`meta-harness --version`, ms", samples.median("startup", "versionMs")],
  ["`meta-harness status`, ms", samples.median("startup", "statusMs")],
  ["An idle worker, % of a core", samples.median("scaling, SQLite", "idleCpuPercent")],
];

const TABLES = { graphs, steps, transcript, chat, forks, profile, growth, processes };

/** As Markdown by name, leaving out those that lack a figure. */
export const tablesOf = (samples) =>
  Object.entries(TABLES)
    .map(([name, table]) => [name, table(samples)])
    .filter(([, rows]) => !rows.flat().some(Number.isNaN))
    .map(([name, rows]) => [name, markdown(rows)]);

/** The page, with the paragraph or table after each marker replaced. */
export function refreshed(page, blocks) {
  return blocks.reduce((text, [name, block]) => {
    const place = new RegExp(`(<!-- bench: ${name} -->\\n\\n?)(?:.+\\n)+`);
    if (!place.test(text)) throw new Error(`The page has no <!-- bench: ${name} -->.`);
    return text.replace(place, (_, marker) => `${marker}${block}\n`);
  }, page);
}
