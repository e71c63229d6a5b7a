import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { describe, expect, test } from "vitest";
import { appendChunks, expireChunks, POSITIONS_PER_CLAIM } from "../../src/store/operations/chunks.ts";
import { sql } from "../../src/store/sql.ts";
import { eventually } from "../support/cli.ts";
import { STORES } from "../support/databases.ts";
import { clientFor, forever, gate, runtime } from "../support/runtime.ts";

const graphOf = (node) =>
  new StateGraph(Annotation.Root({ n: Annotation })).addNode("only", node).addEdge(START, "only");
const CUSTOM = { streamModes: ["custom"] };

async function readAll(client, branchId, options?) {
  const chunks = [];
  for await (const page of client.chunks(branchId, options)) chunks.push(...page);
  return chunks;
}

/** A worker of another client, as another process would be. Gives the way to stop it. */
async function otherWorker(db, graph) {
  const stopper = new AbortController();
  const done = (await clientFor(db, { graph })).work({ signal: stopper.signal });
  return () => stopper.abort() ?? done;
}

describe.for(STORES)("streams on %s", (store) => {
  test("every chunk reaches the caller while another worker runs the branches", async (context) => {
    const words = Array.from({ length: 200 }, (_, index) => `word\n\t\0${index}`);
    const release = gate();
    const graph = graphOf(async ({ n }, { writer }) => {
      await release;
      for (const word of words) writer({ n, word, at: new Date(0) });
      return {};
    });
    const { db, client, start, drive } = await runtime(context, store, { graph });
    await otherWorker(db, graph);
    const branches = await Promise.all([0, 1, 2, 3].map((n) => start("graph", { n }, CUSTOM)));
    for (const { branchId } of branches)
      await eventually(async () => (await client.status(branchId)).status === "running");
    const seen = branches.map(() => []);
    const driven = branches.map((branch, n) => drive(branch, { onChunk: (_, chunk) => seen[n].push(chunk) }));
    release.open();
    await Promise.all(driven);
    expect(seen).toEqual(seen.map((_, n) => words.map((word) => ({ n, word, at: new Date(0) }))));
  });

  test("a reader follows a branch to its next worker, rejoins at any chunk, and gets none from a lost lease", async (context) => {
    let attempts = 0;
    const graph = graphOf(async (_, { writer }) => {
      for (const word of ["a", "b"]) writer(`${word}${attempts}`);
      return attempts++ === 0 ? forever() : {};
    });
    const { db, client, start, run } = await runtime(context, store, { graph });
    const { branchId, runId } = await start("graph", {}, CUSTOM);
    const reading = readAll(client, branchId);
    const stop = await otherWorker(db, graph);
    await eventually(async () => (await readAll(client, branchId, { drain: AbortSignal.abort() })).length === 2);
    await stop();
    await client.drive(branchId);
    const late = {
      lease: { runId, branchId, fence: 1 },
      position: POSITIONS_PER_CLAIM + 3,
      lines: ['"custom"\t"late"'],
    };
    await client.store.write(appendChunks, [late]);

    const chunks = await reading;
    expect(chunks.map(({ text }) => JSON.parse(text))).toEqual(["a0", "b0", "a1", "b1"]);
    for (const [index, { position }] of chunks.entries())
      expect(await readAll(client, branchId, { after: position })).toEqual(chunks.slice(index + 1));
    expect(await readAll(client, branchId)).toEqual(chunks);
    expect(await readAll(client, (await run("graph", {})).branchId)).toEqual([]);
  });

  test("a long stream comes in pages of bounded size, and expires only after its branch has ended", async (context) => {
    const release = gate();
    const graph = graphOf(async (_, { writer }) => {
      for (let count = 0; count < 100; count++) writer("x".repeat(20_000));
      return release;
    });
    const { client, start, drive } = await runtime(context, store, { graph });
    const { branchId } = await start("graph", {}, CUSTOM);
    const driven = drive({ branchId });
    const stored = async () => (await readAll(client, branchId, { drain: AbortSignal.abort() })).length;
    await eventually(async () => (await stored()) === 100);
    for await (const page of client.chunks(branchId, { drain: AbortSignal.abort() }))
      expect(page.length).toBeLessThan(20);

    const age = function* () {
      yield sql`UPDATE chunks SET at = 0`;
      yield sql`UPDATE branches SET ended_at = 0 WHERE ended_at IS NOT NULL`;
      yield* expireChunks();
    };
    await client.store.write(age);
    expect(await stored()).toBe(100);
    release.open({});
    await driven;
    await client.store.write(age);
    expect(await stored()).toBe(0);
  });
});
