import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, project } from "../support/cli.ts";
import { freshDatabase } from "../support/databases.ts";
import { sdk } from "./apps.ts";
import { followed } from "./scenarios.ts";
import { serveIn, TOKEN } from "./support.ts";

/** A subgraph that asks twice. Between the questions it hangs, the first time, until its worker is killed. */
const graphSaying = (word) => `import { existsSync, writeFileSync } from "node:fs";
import { Annotation, interrupt, START, StateGraph } from "@langchain/langgraph";
const State = Annotation.Root({ first: Annotation, second: Annotation, word: Annotation });
const inner = new StateGraph(State)
  .addNode("askFirst", () => ({ first: interrupt("first?") }))
  .addNode("work", async (_, { writer, configurable }) => {
    writer("working");
    if (existsSync(configurable.thread_id)) return {};
    writeFileSync(configurable.thread_id, "");
    await new Promise(() => {});
  })
  .addNode("askSecond", () => ({ second: interrupt("second?"), word: "${word}" }))
  .addEdge(START, "askFirst").addEdge("askFirst", "work").addEdge("work", "askSecond");
export const graph = new StateGraph(State).addNode("inner", inner.compile()).addEdge(START, "inner");`;

test("a stream outlives its server and worker, an answer counts once, and a waiting thread goes on with new code", async (context) => {
  const home = project({
    db: await freshDatabase(context, "sqlite"),
    env: { META_HARNESS_TOKEN: TOKEN, META_HARNESS_CHAOS: "1" },
    files: { "langgraph.json": '{"graphs": {"agent": "./graph.ts:graph"}}', "graph.ts": graphSaying("old") },
  });
  const { url, api, child } = await serveIn(home, "--port", "0");
  const client = sdk(`${url}/langgraph`, { callerOptions: { maxRetries: 8 } });
  const threads = await Promise.all([1, 2].map(async () => (await client.threads.create()).thread_id));
  await Promise.all(threads.map((thread) => client.runs.wait(thread, "agent", { input: {} })));
  const { workers } = await api("/debug/workers");
  expect(workers).toHaveLength(1);

  const [thread] = threads;
  const events = [];
  const payload = { command: { resume: "yes" }, streamMode: "custom", streamSubgraphs: true, onDisconnect: "cancel" };
  const reading = (async () => {
    for await (const { event, data } of client.runs.stream(thread, "agent", payload))
      events.push(`${event.split("|")[0]} ${data.attempt ?? data.status ?? data}`);
  })();
  const { thread: follower, turn } = await followed(client, "agent", threads[1]);
  await turn(undefined);
  await follower.run.start({ input: "yes" });
  await eventually(() => events.length === 2 && threads.every((id) => existsSync(join(home.folder, id))));
  // Stopped first, or it would start another worker at once.
  child.kill("SIGSTOP");
  process.kill(workers[0].pid, "SIGKILL");
  child.kill("SIGKILL");
  await child;
  writeFileSync(join(home.folder, "graph.ts"), graphSaying("new"));
  const second = await serveIn(home, "--port", new URL(url).port);
  await reading;
  expect(events).toEqual(["metadata 1", "custom working", "metadata 2", "custom working", "end success"]);
  const ofRoot = (await turn(undefined)).filter(({ method, namespace }) => method === "lifecycle" && !namespace.length);
  expect(ofRoot.map(({ data }) => data.event)).toEqual(["running", "running", "interrupted"]);
  await follower.close();

  expect((await client.threads.getState(thread)).tasks[0].interrupts[0].value).toBe("second?");
  const values = await client.runs.wait(thread, "agent", { command: { resume: "no" } });
  expect(values).toEqual({ first: "yes", second: "no", word: "new" });

  second.child.kill("SIGKILL");
  await second.child;
  expect((await home.json("check")).violations).toEqual([]);
});
