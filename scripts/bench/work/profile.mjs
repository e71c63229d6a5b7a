// Where the timed part of a case spends its time, from V8's sampling profiler.
import { Session } from "node:inspector/promises";

/** A sample belongs to the innermost frame that one of these names. SQLite's own work shows under its caller. */
const OWNERS = [
  ["databaseMs", ({ functionName }) => functionName === "(idle)" || functionName === "writev"],
  [
    "databaseMs",
    ({ functionName, url }) =>
      /^(transact|transactAll|within|execute)$/.test(functionName) && !url.includes("postgres"),
  ],
  ["langGraphMs", ({ url }) => /node_modules\/(@langchain|langsmith)\//.test(url)],
  ["oursMs", ({ url }) => /\/dist\/chunks\/|node_modules\/pg/.test(url)],
];

function totals({ nodes, samples, timeDeltas }) {
  const owners = new Map();
  const byId = new Map(nodes.map((node) => [node.id, node]));
  (function assign({ id, callFrame, children = [] }, outer) {
    owners.set(id, OWNERS.find(([, owns]) => owns(callFrame))?.[0] ?? outer);
    for (const child of children) assign(byId.get(child), owners.get(id));
  })(nodes[0], "nodeMs");
  const spent = { langGraphMs: 0, databaseMs: 0, oursMs: 0, nodeMs: 0 };
  for (const [index, id] of samples.entries()) spent[owners.get(id)] += timeDeltas[index] / 1000;
  return spent;
}

export async function profile(work) {
  const session = new Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.start");
  await work();
  return totals((await session.post("Profiler.stop")).profile);
}
