// A large search that needs no key, for looking at the report and the TUI. The tickets are made up, the proposer
// follows a script and the model always gives one answer, so its scores measure nothing.
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";

const TOPICS = {
  "billing/refund": "refund chargeback reimbursement overcharge duplicate",
  "billing/invoice": "invoice receipt statement VAT quote",
  "account/login": "password passkey lockout token session",
  "account/profile": "avatar nickname timezone address language",
  "shipping/late": "delay courier tracking customs backorder",
  "shipping/damage": "dent crack leak scratch tear",
};
const RULES = Object.entries(TOPICS).flatMap(([label, words]) => words.split(" ").map((word) => [word, label]));

const PROGRAM = `import { RULES } from "./rules.mjs";

export async function classify({ text }) {
  const known = text.split(/\\W+/).find((word) => Object.hasOwn(RULES, word));
  if (known) return RULES[known];
  if (!text.startsWith("Urgent")) return "billing/invoice";
  const body = JSON.stringify({ messages: [{ role: "user", content: "Label this ticket: " + text }] });
  const reply = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
  return (await reply.json()).choices[0].message.content;
}
`;

const SCORER = `export function score(output, { label }) {
  const department = Number(output.split("/")[0] === label.split("/")[0]);
  if (output === label) return { score: 1, metrics: { department } };
  return { score: department / 4, metrics: { department }, feedback: "This belongs in " + label + "." };
}
`;

function rulesFile(rules) {
  return `export const RULES = {\n${rules.map(([word, label]) => `  ${word}: "${label}",\n`).join("")}};\n`;
}

/** Every third proposal knows one more word. The others mislabel some, and one in thirteen does not load. */
function proposal(iteration) {
  const known = RULES.filter((_, at) => (at * 7) % RULES.length < 8 + Math.floor((iteration + 2) / 3));
  const isGood = iteration % 3 === 1 || iteration === 0;
  const mislabel = ([word, label], at) => [word, !isGood && (at + iteration) % 5 === 0 ? "account/login" : label];
  const rules = iteration % 13 === 12 ? "export const RULES = {" : rulesFile(known.map(mislabel));
  const name = `${isGood ? "more-words" : "favour-login"}-${iteration}`;
  const hypothesis = isGood ? "One more keyword leaves fewer tickets to guess." : "Unclear tickets are about logins.";
  return { name, hypothesis, rules: `// Revision ${iteration}\n${rules}` };
}

/** Writes the project, and gives the flags of its `loop`. A fifth of the tickets are held out beside `rows`. */
export function writeToySearch(folder, { candidates, rows }) {
  const ticket = (_, number) => {
    const [word, label] = RULES[(number * 11) % RULES.length];
    return `${number % 13 === 0 ? "Urgent: " : ""}A question about the ${word} on order ${4100 + number},${label}\n`;
  };
  const files = {
    "tickets.csv": `text,label\n${Array.from({ length: rows * 1.25 }, ticket).join("")}`,
    "app/classify.mjs": PROGRAM,
    "app/rules.mjs": proposal(0).rules,
    "score.mjs": SCORER,
  };
  for (let iteration = 1; iteration < candidates; iteration++) {
    const { name, hypothesis, rules } = proposal(iteration);
    files[`script/${iteration}/proposals/${name}/classify.mjs`] = PROGRAM;
    files[`script/${iteration}/proposals/${name}/rules.mjs`] = rules;
    files[`script/${iteration}/pending_eval.json`] = JSON.stringify({ candidates: [{ name, hypothesis }] });
  }
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return [
    ["--harness", "app", "--program", "classify.mjs:classify", "--tasks", "tickets.csv", "--expected", "label"],
    ["--scorer", "score.mjs:score", "--holdout", "0.2", "--budget", String(candidates - 1)],
    ["--proposer", `command:cp -r '${join(folder, "script")}'/$META_HARNESS_ITERATION/. .`],
    ["--model", "openai/stand-in", "--price", "1,5", "--max-cost", "5"],
  ].flat();
}

export async function startToyModel() {
  const reply = JSON.stringify({
    choices: [{ index: 0, message: { role: "assistant", content: "shipping/late" }, finish_reason: "stop" }],
    usage: { prompt_tokens: 400, completion_tokens: 5 },
  });
  const server = createServer((incoming, response) =>
    incoming.resume().on("end", () => response.writeHead(200, { "content-type": "application/json" }).end(reply)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, close: () => server.close().closeAllConnections() };
}
