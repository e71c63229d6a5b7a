// A benchmark of a sandboxed program that calls a model through the gateway. The model is a mock on loopback that is
// always right, so a trial that does not pass was failed by a fault.
import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";

const USAGE = { prompt_tokens: 7, completion_tokens: 3, total_tokens: 10 };

async function shoutingModel() {
  const model = { calls: 0 };
  const server = createServer(async (request, response) => {
    const { messages } = await json(request).catch(() => ({}));
    if (!messages) return response.writeHead(404).end();
    model.calls++;
    await delay(Math.random() * 200);
    const message = { role: "assistant", content: `${messages[0].content.toUpperCase()}!` };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ choices: [{ index: 0, message, finish_reason: "stop" }], usage: USAGE }));
  });
  await once(server.unref().listen(0, "127.0.0.1"), "listening");
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}/v1` });
}

export async function queueTrials({ client, cli, folder, count, settled }, trials) {
  const model = await shoutingModel();
  const rows = Array.from({ length: trials }, (_, row) => `row ${row},ROW ${row}!`);
  writeFileSync(join(folder, "rows.csv"), ["text,shouted", ...rows].join("\n"));
  await cli(
    ...["benchmark", "--program", "program/shout.mjs:shout", "--tasks", "rows.csv", "--expected", "shouted"],
    ...["--model", "openai/mock", "--base-url", model.url, "--max-tokens", "1000000000"],
    ...["--concurrency", "8", "--run-name", "trials", "--detach"],
  );
  model.calls = 0;
  return async () => {
    const { status, error, waiting } = await settled("trials");
    assert.equal(status, "completed", error ?? JSON.stringify(waiting));
    const results = (await client.events("trials")).flatMap(({ type, data }) => (type === "trial_result" ? data : []));
    const scored = results.filter((result) => result.status !== "unscored");
    assert.deepEqual(
      scored.filter((result) => result.status !== "passed"),
      [],
      "a fault was counted against the program",
    );
    assert.equal(new Set(scored.map(({ task }) => task)).size, trials, "a row has no score");
    assert.equal(scored.length, trials, "a row was scored twice");
    const { spentTokens } = (await client.runs()).find(({ name }) => name === "trials");
    assert(spentTokens >= model.calls * USAGE.total_tokens, "the ledger missed a call that the model served");
    count("trials", trials);
    count("trials unscored and tried again", results.length - trials);
    count("model calls", model.calls);
  };
}
