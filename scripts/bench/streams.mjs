// Streams through the database: a server, two workers and LangGraph's SDK as the reader, each a process of its own.
// Usage: node scripts/bench/streams.mjs [--threads 200] [--chunks 200] [--every-ms 100] [--stalled-mb 400] [--sqlite]
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { Client } from "@langchain/langgraph-sdk";
import { execa } from "execa";
import { startPostgres } from "../soak/postgres-server.mjs";
import { CLI } from "../terminal.mjs";

const number = (value) => ({ type: "string", default: String(value) });
const { values: options } = parseArgs({
  options: {
    threads: number(200),
    chunks: number(200),
    "every-ms": number(100),
    "stalled-mb": number(400),
    sqlite: { type: "boolean" },
  },
});
const [threads, chunks, everyMs, stalledMegabytes] = ["threads", "chunks", "every-ms", "stalled-mb"].map((name) =>
  Number(options[name]),
);

// Each chunk carries its number and the time of day at which the node wrote it. The padding is a token's metadata.
const GRAPH = `
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Annotation, START, StateGraph } from "@langchain/langgraph";

export const graph = new StateGraph(Annotation.Root({ chunks: Annotation, everyMs: Annotation, bytes: Annotation }))
  .addNode("write", async ({ chunks, everyMs, bytes }, { writer }) => {
    writer({ ready: true });
    while (!existsSync("go")) await sleep(100);
    await sleep(Math.random() * everyMs);
    for (let index = 0; index < chunks; index++) {
      writer({ index, at: Date.now(), padding: "x".repeat(bytes) });
      await sleep(everyMs);
    }
    return {};
  })
  .addEdge(START, "write");
`;

const TOKEN = "bench";
const folder = mkdtempSync(join(tmpdir(), "mh-bench-streams-"));
writeFileSync(join(folder, "graph.ts"), GRAPH);
writeFileSync(join(folder, "langgraph.json"), '{"graphs": {"graph": "./graph.ts:graph"}}');
const postgres = options.sqlite ? undefined : await startPostgres();
const env = { META_HARNESS_DB: postgres?.url, META_HARNESS_TOKEN: TOKEN, NODE_EXTRA_CA_CERTS: undefined };
const children = [];

function start(...args) {
  children.push(
    execa(process.execPath, [CLI, ...args], { cwd: folder, env, reject: false, buffer: false, stderr: "ignore" }),
  );
  return children.at(-1);
}

/** Milliseconds of CPU that a process and its children, live or ended, have used. */
function cpuMs(pid) {
  const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 15).map(Number);
  const below = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  return 10 * ticks.reduce((sum, part) => sum + part) + below.reduce((sum, child) => sum + cpuMs(child), 0);
}

/** All threads write at once: none begins until each has a worker and a reader. */
async function manyStreams(client, processes) {
  const cpuNow = () => Object.values(processes).map((used) => used());
  let [cpuBefore, cpuAfter] = [[], []];
  const delays = [];
  let [ready, lost, doubled] = [0, 0, 0];
  async function read() {
    const { thread_id } = await client.threads.create();
    const payload = { input: { chunks, everyMs, bytes: 600 }, streamMode: "custom" };
    const seen = [];
    for await (const { event, data } of client.runs.stream(thread_id, "graph", payload)) {
      if (event === "error") throw new Error(data.message);
      if (data.ready && ++ready === threads) {
        cpuBefore = cpuNow();
        writeFileSync(join(folder, "go"), "");
      }
      if (data.index === undefined) continue;
      if (delays.push(Date.now() - data.at) === Math.floor((threads * chunks) / 2)) cpuAfter = cpuNow();
      if (data.index < seen.at(-1)) throw new Error("A chunk came out of order.");
      seen.push(data.index);
    }
    lost += chunks - new Set(seen).size;
    doubled += seen.length - new Set(seen).size;
  }
  await Promise.all(Array.from({ length: threads }, read));
  delays.sort((a, b) => a - b);
  const percentile = (share) => delays[Math.ceil(share * delays.length) - 1];
  console.log(
    `${threads} threads over two workers, ${chunks} chunks each, one every ${everyMs} ms: ${lost} lost, ${doubled} doubled.\n` +
      `From the node to the reader: median ${percentile(0.5)} ms, 95th percentile ${percentile(0.95)} ms, 99th ${percentile(0.99)} ms.`,
  );
  const perChunk = Object.keys(processes).map(
    (name, at) => `${name} ${((cpuAfter[at] - cpuBefore[at]) / (delays.length / 2)).toFixed(2)}`,
  );
  console.log(`CPU for a chunk, in ms: ${perChunk.join(", ")}.`);
  return lost + doubled === 0;
}

/** A reader that takes nothing while the whole stream is written, and then all of it. */
async function stalledReader(client, url, server) {
  const megabytes = () => Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))[1]) / 1024;
  const { thread_id } = await client.threads.create();
  const input = { chunks: stalledMegabytes * 10, everyMs: 2, bytes: 100_000 };
  const before = megabytes();
  const { run_id } = await client.runs.create(thread_id, "graph", { input, streamMode: "custom" });
  const [response] = await once(
    get(`${url}/threads/${thread_id}/runs/${run_id}/stream`, { headers: { "x-api-key": TOKEN } }),
    "response",
  );
  let most = before;
  while (["pending", "running"].includes((await client.runs.get(thread_id, run_id)).status)) {
    most = Math.max(most, megabytes());
    await sleep(200);
  }
  let read = 0;
  for await (const line of createInterface(response)) if (line.startsWith('data: {"index"')) read++;
  console.log(
    `A reader stalled for ${stalledMegabytes} MB: the server grew by ${Math.round(most - before)} MB from ${Math.round(before)}, ` +
      `and it then read ${read} of ${input.chunks} chunks.`,
  );
  return read === input.chunks;
}

try {
  const server = start("serve", "--port", "0", "--no-worker", "--json");
  let printed = "";
  for await (const text of server.stdout) {
    printed += text;
    if (printed.trimEnd().endsWith("}")) break;
  }
  const url = `${JSON.parse(printed).url}/langgraph`;
  const workers = [1, 2].map(() => start("worker", "--concurrency", String(Math.ceil(threads / 2))));
  const processes = {
    workers: () => cpuMs(workers[0].pid) + cpuMs(workers[1].pid),
    server: () => cpuMs(server.pid),
    reader: () => (process.cpuUsage().user + process.cpuUsage().system) / 1000,
    ...(postgres && { Postgres: () => cpuMs(postgres.pid()) }),
  };
  const client = new Client({ apiUrl: url, apiKey: TOKEN, callerOptions: { maxConcurrency: threads } });
  console.log(
    `${cpus().length} cores (${cpus()[0].model}), Node ${process.version}, ${postgres ? "Postgres" : "SQLite"}.`,
  );
  const areWhole = [await manyStreams(client, processes), await stalledReader(client, url, server)];
  if (areWhole.includes(false)) process.exitCode = 1;
} finally {
  for (const child of children) child.kill("SIGKILL");
  await Promise.all(children);
  await postgres?.remove();
  rmSync(folder, { recursive: true, force: true });
}
