// A search of two iterations over two HumanEval problems, against a real model that llama.cpp serves on loopback.
// The score will be near zero: the point is that every trial ends cleanly on real, messy replies.
//
//   node scripts/real-model.mjs MODEL.gguf HumanEval.jsonl.gz    (with llama-server on the PATH)
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";

const TASKS = 2;
const ITERATIONS = 2;

// Short replies and few turns keep it to minutes on one core.
const HARNESS = `import { defineHarness } from "meta-harness";

export default defineHarness({
  maxActTurns: 3,
  callModel: (request, { model }) => model({ ...request, maxOutputTokens: 96 }),
});
`;

const [model, tasks] = process.argv.slice(2).map((path) => resolve(path));
if (!tasks) {
  console.error("Usage: node scripts/real-model.mjs MODEL.gguf HumanEval.jsonl.gz");
  process.exit(2);
}

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

const folder = mkdtempSync(join(tmpdir(), "real-model-"));
const port = await freePort();
const origin = `http://127.0.0.1:${port}`;
const flags = `--host 127.0.0.1 --port ${port} --jinja --ctx-size 8192 --parallel 1 --threads 1 --seed 1`.split(" ");
const server = execa("llama-server", ["--model", model, ...flags], { reject: false });
let stopped;
server.then((result) => {
  stopped = result;
});

async function cli(...args) {
  const program = resolve(import.meta.dirname, "../dist/cli.js");
  const env = { OPENAI_API_KEY: undefined, META_HARNESS_DB: undefined };
  const { stdout } = await execa(process.execPath, [program, ...args, "--json"], {
    cwd: folder,
    env,
    stderr: "inherit",
  });
  return JSON.parse(stdout);
}

try {
  while (!(await fetch(`${origin}/health`).catch(() => undefined))?.ok) {
    assert(!stopped, `llama-server stopped: ${stopped?.message}`);
    await sleep(250);
  }
  writeFileSync(join(folder, "harness.ts"), HARNESS);
  const search = await cli(
    ...`loop --run-name real --budget ${ITERATIONS} --proposer mock --skip-smoke --harness harness.ts`.split(" "),
    ...`--limit ${TASKS} --trials 1 --concurrency 1 --model openai/local --base-url ${origin}/v1`.split(" "),
    ...["--tasks", tasks],
  );
  const events = await cli("events", "real");
  const dataOf = (wanted) => events.filter(({ type }) => type === wanted).map(({ data }) => data);
  const trials = dataOf("trial_result");
  const calls = dataOf("model_call").filter(({ shared }) => !shared);
  const tally = (values) =>
    Object.fromEntries([...new Set(values)].map((one) => [one, values.filter((other) => other === one).length]));
  console.log({
    folder,
    trials: tally(trials.map(({ status, stop }) => `${status} (${stop})`)),
    replies: tally(calls.map((call) => call.finish_reason)),
    tool_calls: dataOf("tool_call").length,
    tokens: calls.reduce((sum, call) => sum + call.input_tokens + call.output_tokens, 0),
  });
  assert.equal(search.status, "completed");
  assert.equal(trials.length, TASKS * (ITERATIONS + 1));
  assert.deepEqual(
    trials.filter(({ status, stop }) => status === "unscored" || stop === "harness_error"),
    [],
  );
} finally {
  server.kill();
}
