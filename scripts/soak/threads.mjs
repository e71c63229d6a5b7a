// Served threads, whose turns LangGraph's SDK streams from a server that runs none of them itself.
import assert from "node:assert/strict";
import { Client } from "@langchain/langgraph-sdk";

const [TURNS, STEPS, CHUNKS] = [5, 3, 5];

const upTo = (count) => Array.from({ length: count }, (_, index) => index);

async function startServer({ start }) {
  let printed = "";
  for await (const text of start("serve", "--port", "0", "--no-worker", "--json").stdout) {
    printed += text;
    if (printed.trimEnd().endsWith("}")) break;
  }
  return JSON.parse(printed).url;
}

/** A step that a takeover cuts off starts again, and so do its chunks. Otherwise each comes once and in order. */
async function streamTurn(sdk, thread, turn, count) {
  const input = { turn, step: 0, steps: STEPS, chunks: CHUNKS };
  let next = 0;
  for await (const { event, data } of sdk.runs.stream(thread, "chat", { input, streamMode: "custom" })) {
    assert.notEqual(event, "error", data?.message);
    if (event !== "custom") continue;
    const place = data.step * CHUNKS + data.index;
    const startsAgain = data.index === 0 && place < next && place >= next - CHUNKS;
    if (startsAgain) count("streamed steps begun again");
    assert(
      data.turn === turn && (place === next || startsAgain),
      `${thread}: chunk ${place} came where ${next} was due`,
    );
    next = place + 1;
  }
  assert.equal(next, STEPS * CHUNKS, `${thread}: the stream of turn ${turn} ended early`);
  count("streamed turns");
}

export async function queueThreads(soak, threads) {
  const apiUrl = `${await startServer(soak)}/langgraph`;
  // A retried request would be a second turn.
  const sdk = new Client({ apiUrl, apiKey: soak.token, callerOptions: { maxRetries: 0, maxConcurrency: threads } });
  async function chat() {
    const { thread_id } = await sdk.threads.create();
    for (const turn of upTo(TURNS)) await streamTurn(sdk, thread_id, turn, soak.count);
    const expected = upTo(TURNS).flatMap((turn) => upTo(STEPS).map((step) => `${turn}.${step}`));
    assert.deepEqual((await sdk.threads.getState(thread_id)).values.log, expected);
    soak.count("threads");
  }
  return () => Promise.all(upTo(threads).map(chat));
}
