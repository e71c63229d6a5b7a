// LangGraph's own savers, at their fastest durability: "async" saves a step while the next one runs.
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import * as graphs from "../work/graphs.mjs";
import { COUNTER_STEPS, MESSAGES, seconds } from "../work/shapes.mjs";
import { isUrl, openSqlite, storedBytes } from "../work/sizes.mjs";

async function compile(graph, db) {
  if (db === "none") return graph.compile();
  const checkpointer = isUrl(db) ? PostgresSaver.fromConnString(db) : new SqliteSaver(openSqlite(db));
  await checkpointer.setup();
  return graph.compile({ checkpointer });
}

const configOf = (thread_id) => ({ configurable: { thread_id }, recursionLimit: 1e6, durability: "async" });

export async function counter(db) {
  const graph = await compile(graphs.counter, db);
  await graph.invoke({ n: 0, limit: 200 }, configOf("warm"));
  return {
    perSecond: COUNTER_STEPS / (await seconds(() => graph.invoke({ n: 0, limit: COUNTER_STEPS }, configOf("timed")))),
  };
}

async function chat(builder, db, lists) {
  const graph = await compile(builder, db);
  await graph.invoke({ n: 0, limit: 1 }, configOf("warm"));
  const measured = { seconds: await seconds(() => graph.invoke({ n: 0, limit: MESSAGES }, configOf("timed"))) };
  if (db !== "none") measured.megabytes = (await storedBytes(db)) / 1e6;
  if (!lists) return measured;
  const listed = await seconds(async () => {
    for await (const _ of graph.getStateHistory(configOf("timed")));
  });
  return { ...measured, listMs: listed * 1000 };
}

export const transcript = (db) => chat(graphs.transcript, db, false);
export const deltaTranscript = (db) => chat(graphs.deltaTranscript, db, false);
export const listedTranscript = (db) => chat(graphs.deltaTranscript, db, true);
