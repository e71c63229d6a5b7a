// A search on Banking77 with a real model behind an OpenAI-compatible server. docs/banking77.md gives the results.
// The `openai` Python package must be installed. Run again on the same folder, it goes on where it stopped.
//
//   node scripts/banking77.mjs ask|reflect FOLDER train.csv http://127.0.0.1:8080/v1
import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { parse } from "csv-parse/sync";
import { execa } from "execa";

const EXAMPLES_PER_LABEL = 10;
const SEARCH_ROWS = 60;
const HELD_OUT_ROWS = 160;
const ROWS_BEFORE_KILL = 20;
const WAITING = 3;

const root = resolve(import.meta.dirname, "..");
const sources = join(root, "examples/banking77");
const [proposer, folder, data, baseUrl] = process.argv.slice(2);
if (!["ask", "reflect"].includes(proposer) || !baseUrl) {
  console.error("Usage: node scripts/banking77.mjs ask|reflect FOLDER train.csv BASE_URL");
  process.exit(2);
}

const LOOP = [
  ..."loop --run-name banking77 --program start/classify.py:classify --editable *.py --tasks search.csv".split(" "),
  ...`--expected category --model openai/SmolLM2-360M-Instruct --base-url ${baseUrl} --concurrency 1`.split(" "),
  ...{
    ask: "--proposer ask --budget 4 --holdout held-out.csv --no-racing",
    reflect: "--proposer reflect --budget 2 --limit 30 --holdout 0.5 --propose-timeout 600",
  }[proposer].split(" "),
];

function writeRows(path, rows) {
  const lines = rows.map(({ text, category }) => `"${text.replaceAll('"', '""')}",${category}\n`);
  writeFileSync(join(folder, path), `text,category\n${lines.join("")}`);
}

/** Three sets with no message in common, drawn in the order of the messages' hashes. */
function writeSets() {
  const keyOf = ({ text }) => createHash("sha256").update(text.toLowerCase().replace(/\W/g, "")).digest("hex");
  const distinct = new Map(parse(readFileSync(data), { columns: true }).map((row) => [keyOf(row), row]));
  const shuffled = [...distinct.keys()].sort().map((key) => distinct.get(key));
  writeRows("search.csv", shuffled.splice(0, SEARCH_ROWS));
  writeRows("held-out.csv", shuffled.splice(0, HELD_OUT_ROWS));
  const counts = {};
  const examples = shuffled.filter(({ category }) => {
    counts[category] = (counts[category] ?? 0) + 1;
    return counts[category] <= EXAMPLES_PER_LABEL;
  });
  cpSync(join(sources, "start"), join(folder, "start"), { recursive: true });
  writeRows("start/examples.csv", examples);
}

const CLI = join(root, "dist/cli.js");
const IN_FOLDER = { cwd: folder, env: { OPENAI_API_KEY: undefined, META_HARNESS_DB: undefined }, stderr: "inherit" };

const start = (words) => execa(process.execPath, [CLI, ...words, "--json"], { ...IN_FOLDER, reject: false });

async function cli(...words) {
  const { exitCode, stdout } = await start(words);
  if (exitCode !== 0 && exitCode !== WAITING) throw new Error(`${words.join(" ")} ended with status ${exitCode}.`);
  return JSON.parse(stdout);
}

/** Lays a recorded candidate over its parent, as its author did in the proposer's folder. */
function handIn(desk, recorded) {
  const proposal = JSON.parse(readFileSync(join(recorded, "proposal.json"), "utf8"));
  const to = join(desk, "proposals", proposal.name);
  cpSync(join(desk, "candidates", proposal.parent, "source"), to, { recursive: true });
  cpSync(recorded, to, { recursive: true, filter: (path) => basename(path) !== "proposal.json" });
  writeFileSync(join(desk, "pending_eval.json"), JSON.stringify({ candidates: [proposal] }));
}

async function answerAndKill() {
  const { seq } = (await cli("events", "banking77")).at(-1);
  const answering = start(["answer", "banking77", "true"]);
  const watching = start(["events", "banking77", "--follow", "--after", String(seq)]);
  answering.then(() => watching.kill());
  let rows = 0;
  for await (const line of watching) {
    if (JSON.parse(line).type === "trial_result" && ++rows === ROWS_BEFORE_KILL) answering.kill("SIGKILL");
  }
  console.error(`The search was ended by ${(await answering).signal} after ${rows} trials of its first candidate.`);
}

async function search() {
  if (!existsSync(join(folder, ".meta-harness"))) await cli(...LOOP);
  for (;;) {
    const { status, waiting, error } = await cli("status", "banking77");
    if (status === "completed") return;
    if (status === "created" || status === "running" || waiting?.reason === "children") {
      await cli("resume", "banking77");
      continue;
    }
    const desk = waiting?.requests[0]?.value.folder;
    if (!desk) throw new Error(`The search is ${status}: ${error ?? JSON.stringify(waiting)}`);
    const [iteration] = basename(desk).split("-");
    const recorded = join(sources, "candidates", iteration);
    if (!existsSync(recorded)) {
      console.error(`Read ${desk}, write the next candidate in ${recorded}, and run this again.`);
      process.exit(WAITING);
    }
    handIn(desk, recorded);
    await (iteration === "1" ? answerAndKill() : cli("answer", "banking77", "true"));
  }
}

/** Scores a function of no-model/, over the retrieval of a recorded candidate, and sets it against the gate's winner. */
async function yardstick(name, iteration, look) {
  cpSync(join(sources, "no-model"), join(folder, name), { recursive: true });
  cpSync(join(sources, "candidates", iteration, "retrieve.py"), join(folder, name, "retrieve.py"));
  cpSync(join(folder, "start/examples.csv"), join(folder, name, "examples.csv"));
  const words = `benchmark --program ${name}/classify.py:${name} --expected category --concurrency 1 --tasks`.split(
    " ",
  );
  const [search, heldOut] = [(await cli(...words, "search.csv")).tasks, (await cli(...words, "held-out.csv")).tasks];
  const winner = new Map(look?.verdict.per_task.map(({ task, b }) => [task, b]));
  const gated = heldOut.filter(({ id }) => winner.has(id));
  const right = (tasks) => `${tasks.filter(({ score }) => score === 1).length} of ${tasks.length}`;
  return {
    search: right(search),
    "held out": right(heldOut),
    "the gate's rows": right(gated),
    "only it is right": gated.filter(({ id, score }) => score > winner.get(id)).length,
    "only the winner is": gated.filter(({ id, score }) => score < winner.get(id)).length,
  };
}

async function report() {
  const { candidates, looks, sessions } = (await cli("status", "banking77")).result;
  const rows = candidates.map(({ name, problem, score }) => [
    name,
    score
      ? {
          right: `${score.passed} of ${score.passed + score.failed}`,
          tokens: score.tokens,
          seconds: Math.round(score.duration_ms / 1000),
        }
      : { problem: problem.slice(0, 100) },
  ]);
  console.table(Object.fromEntries(rows));
  if (proposer === "reflect") console.table(sessions, ["iteration", "tokens", "duration_ms", "problem"]);
  await execa(process.execPath, [CLI, "frontier", "banking77"], { ...IN_FOLDER, stdout: "inherit" });
  if (proposer === "ask") {
    console.table({ nearest: await yardstick("nearest", "1", looks[0]), vote: await yardstick("vote", "3", looks[0]) });
  }
}

mkdirSync(folder, { recursive: true });
writeSets();
await search();
await report();
