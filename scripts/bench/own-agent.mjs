// What a trial of the user's own agent stores as it grows longer, and what prefix reuse saves it. The agent and the model
// are fixtures. The figures count bytes and tokens, so they do not depend on the machine.
// Usage: npm run build && node scripts/bench/own-agent.mjs
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import Database from "better-sqlite3";
import { execaNode } from "execa";

const CLI = resolve(import.meta.dirname, "../../dist/cli.js");
const folder = mkdtempSync(join(tmpdir(), "mh-bench-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));

/** Each result is 2 KB that does not compress. `changedAt` is the first request that differs from the parent's. */
const agent = (calls, changedAt) => `
import { createHash } from "node:crypto";
const messages = [];
for (let call = 1; call <= ${calls}; call++) {
  const result = createHash("shake256", { outputLength: 1500 }).update(String(call)).digest("base64");
  messages.push({ role: "user", content: call === 1 ? "Go." : result });
  if (call === ${changedAt}) messages.at(-1).content += " Take care.";
  const body = JSON.stringify({ messages });
  const reply = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
  messages.push((await reply.json()).choices[0].message);
}`;

function write(path, content) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), content);
}

let sentBytes = 0;
const server = createServer(async (request, response) => {
  const { length } = await text(request);
  sentBytes += length;
  const choices = [{ message: { role: "assistant", content: "Next." }, finish_reason: "stop" }];
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ choices, usage: { prompt_tokens: length >> 2, completion_tokens: 2 } }));
});
await once(server.listen(0, "127.0.0.1").unref(), "listening");
write("task/task.json", JSON.stringify({ id: "task", instruction: "Go.", test_command: "sh check.sh" }));
write("task/workspace/check.sh", "exit 1\n");

async function benchmark(db, code, ...flags) {
  write("agent.mjs", code);
  const program = ["--program", "command:node $META_HARNESS_CANDIDATE/agent.mjs", "--harness", "agent.mjs"];
  const model = ["--model", "openai/fixture", "--base-url", `http://127.0.0.1:${server.address().port}/v1`];
  const words = ["benchmark", "--json", "--db", db, "--tasks", "task", "--sandbox", "subprocess", ...program, ...model];
  // With no other variable, no key of the user's is sent to the loopback model.
  const options = { cwd: folder, env: { PATH: process.env.PATH }, extendEnv: false };
  return JSON.parse((await execaNode(CLI, [...words, ...flags], options)).stdout);
}

function sizeOf(db) {
  const database = new Database(join(folder, db));
  database.pragma("wal_checkpoint(TRUNCATE)");
  database.close();
  return statSync(join(folder, db)).size;
}

const shown = (value) => Math.round(value).toLocaleString("en-US");

await benchmark("0.db", agent(0));
console.log("| Calls | KB sent to the model | KB stored | Bytes stored a call |\n|---|---|---|---|");
for (const calls of [50, 100, 200]) {
  sentBytes = 0;
  await benchmark(`${calls}.db`, agent(calls));
  const stored = sizeOf(`${calls}.db`) - sizeOf("0.db");
  console.log(`| ${calls} | ${shown(sentBytes / 1000)} | ${shown(stored / 1000)} | ${shown(stored / calls)} |`);
}

const parent = await benchmark("reuse.db", agent(20));
console.log("\n| First changed request, of 20 | Tokens of the trial | Spent with reuse | Ratio |\n|---|---|---|---|");
for (const changedAt of [1, 10, 18, 20]) {
  const { tokens, reuse } = await benchmark("reuse.db", agent(20, changedAt), "--parent", parent.run_id);
  console.log(
    `| ${changedAt} | ${shown(tokens)} | ${shown(reuse.spent_tokens)} | ${(tokens / reuse.spent_tokens).toFixed(1)} |`,
  );
}
