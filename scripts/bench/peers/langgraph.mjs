// LangGraph's own savers. At their fastest, "async" saves a step while the next one runs and SQLite does not sync a
// commit. The "synced" cases give what we always give: a step is on disk before the next one starts.
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import * as graphs from "../work/graphs.mjs";
import { COUNTER_STEPS, lastTurns, MESSAGES, seconds, THREADS } from "../work/shapes.mjs";
import { isUrl, openSqlite, storedBytes } from "../work/sizes.mjs";

async function compile(graph, db, synced) {
  if (db === "none") return graph.compile();
  const checkpointer = isUrl(db) ? PostgresSaver.fromConnString(db) : new SqliteSaver(openSqlite(db));
  await checkpointer.setup();
  if (synced && !isUrl(db)) checkpointer.db.pragma("synchronous = FULL");
  return graph.compile({ checkpointer });
}

const configOf = (thread_id, synced) => ({
  configurable: { thread_id },
  recursionLimit: 1e6,
  durability: synced ? "sync" : "async",
});

export async function counter(db, synced = false) {
  const graph = await compile(graphs.counter, db, synced);
  await graph.invoke({ n: 0, limit: 200 }, configOf("warm", synced));
  return {
    perSecond:
      COUNTER_STEPS / (await seconds(() => graph.invoke({ n: 0, limit: COUNTER_STEPS }, configOf("timed", synced)))),
  };
}

export async function threads(db) {
  const graph = await compile(graphs.counter, db);
  const all = (name, limit) =>
    Promise.all(
      Array.from({ length: THREADS.count }, (_, n) => graph.invoke({ n: 0, limit }, configOf(`${name}${n}`))),
    );
  await all("warm", 10);
  return { perSecond: (THREADS.count * THREADS.steps) / (await seconds(() => all("timed", THREADS.steps))) };
}

async function talk(builder, db, { lists, limit = MESSAGES } = {}) {
  const graph = await compile(builder, db);
  await graph.invoke({ n: 0, limit: 1 }, configOf("warm"));
  const measured = { seconds: await seconds(() => graph.invoke({ n: 0, limit }, configOf("timed"))) };
  if (db !== "none") measured.megabytes = (await storedBytes(db)) / 1e6;
  if (!lists) return measured;
  const listed = await seconds(async () => {
    for await (const _ of graph.getStateHistory(configOf("timed")));
  });
  return { ...measured, listMs: listed * 1000 };
}

export const transcript = (db) => talk(graphs.transcript, db);
export const deltaTranscript = (db) => talk(graphs.deltaTranscript, db);
export const listedTranscript = (db) => talk(graphs.deltaTranscript, db, { lists: true });
export const syncedCounter = (db) => counter(db, true);
export const longTranscript = (db) => talk(graphs.transcript, db, { limit: 10 * MESSAGES });

export async function chat(db) {
  const graph = await compile(graphs.chat, db);
  const turns = await lastTurns((input) => graph.invoke(input, configOf("chat")));
  return { ...turns, megabytes: (await storedBytes(db)) / 1e6 };
}
