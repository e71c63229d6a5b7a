import { readTreeFile } from "../../src/workspace/tree.ts";
import { programProject } from "../program/support.ts";
import { answerTask } from "../support/evaluation.ts";
import { modelServer } from "../support/model-server.ts";

/** A shell agent on chat completions. `prompt.txt` is its system prompt, and `late.txt` follows its ninth result. */
const AGENT = `
const { execSync } = require("node:child_process");
const read = (name) => require("node:fs").readFileSync(name, "utf8");
const tools = [{ type: "function", function: { name: "bash", parameters: { type: "object" } } }];
(async () => {
  const messages = [{ role: "system", content: read(__dirname + "/prompt.txt") }, { role: "user", content: read(0) }];
  for (let turn = 1; ; turn++) {
    const body = JSON.stringify({ model: "any", max_tokens: 100, messages, tools });
    const reply = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
    const { message } = (await reply.json()).choices[0];
    if (!message.tool_calls) return;
    const [{ id, function: call }] = message.tool_calls;
    const content = execSync(JSON.parse(call.arguments).command) + (turn === 9 ? read(__dirname + "/late.txt") : "");
    messages.push(message, { role: "tool", tool_call_id: id, content });
  }
})();`;

export const agentFiles = (folder, { prompt = "Work.", late = "", code = AGENT } = {}) => ({
  [`${folder}/agent.cjs`]: code,
  [`${folder}/prompt.txt`]: prompt,
  [`${folder}/late.txt`]: late,
});

export const turnOf = ({ messages }) => messages.filter(({ role }) => role === "assistant").length + 1;

export const bash = (command) => ({ toolCalls: [{ name: "bash", arguments: { command } }] });

/** Ten calls: eight add a line to `log`, the ninth writes the answer, and the tenth ends. `also` runs with each of the eight. */
export function tenCalls(request, also = "true", last = { text: "Done." }) {
  const turn = turnOf(request);
  return turn < 9 ? bash(`echo ${turn} >> log; ${also}`) : turn === 9 ? bash("echo 42 > answer.txt") : last;
}

/** Output and a file that differ on every run. */
export const TIMES = "date +%N | tee time";

export const EIGHT_LINES = "1\n2\n3\n4\n5\n6\n7\n8\n";

/** A project with one task and an agent in `app`, and a loopback model. */
export async function agentProject(answer, files = {}, defaults = {}) {
  const server = await modelServer(answer);
  const project = await programProject(
    { ...agentFiles("app"), ...answerTask("tasks/a", { id: "a" }), ...files },
    {
      program: "command:node $META_HARNESS_CANDIDATE/agent.cjs",
      harness: "app",
      tasks: "tasks",
      model: "openai/stand-in",
      baseUrl: server.baseUrl,
      ...defaults,
    },
  );
  const { client } = project;

  /** At a checkpoint, or at the head of a branch. */
  async function fileAt(reference, path) {
    const at = reference.includes("@") ? reference : (await client.status(reference)).headCheckpointId;
    const { runId, workspace } = await client.checkpoint(at);
    return (await readTreeFile(client.blobsOf(runId), workspace, path))?.toString();
  }

  return { ...project, ...server, fileAt };
}

export const tokensIn = (requests) =>
  requests.reduce((sum, { usage }) => sum + (usage ? usage.input + usage.output : 0), 0);
