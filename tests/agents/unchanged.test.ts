import { cpSync, realpathSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test, vi } from "vitest";
import { project } from "../support/cli.ts";
import { answerTask } from "../support/evaluation.ts";
import { modelServer } from "../support/model-server.ts";
import { needs } from "../support/needs.ts";
import { sandboxSpec } from "../support/sandboxes.ts";
import { agentProject, bash, TIMES, tenCalls, tokensIn, turnOf } from "./support.ts";

const ROOT = resolve(import.meta.dirname, "../..");
const VENV = process.env.META_HARNESS_TEST_AGENTS;
const needsAgents = (context) =>
  needs(context, VENV, "a virtual environment with mini-swe-agent and openai-agents in META_HARNESS_TEST_AGENTS");

const ON_AGENTS_SDK = `import asyncio, subprocess, sys
from agents import Agent, Runner, function_tool, set_tracing_disabled

@function_tool
def bash(command: str) -> str:
    """Runs a shell command."""
    return subprocess.getoutput(command)

async def main():
    async for _ in Runner.run_streamed(Agent(name="coder", tools=[bash]), sys.stdin.read()).stream_events(): pass

set_tracing_disabled(True)
asyncio.run(main())`;

const ON_AI_SDK = `import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const bash = tool({ inputSchema: z.object({ command: z.string() }), execute: ({ command }) => String(execSync(command)) });
await streamText({ model: openai.chat("gpt-5"), prompt: readFileSync(0, "utf8"), tools: { bash }, stopWhen: stepCountIs(9) }).text;`;

test.for([
  ["the OpenAI Agents SDK", "python3", "agent.py", ON_AGENTS_SDK],
  ["the Vercel AI SDK", "node", "agent.mjs", ON_AI_SDK],
])(
  "an agent on %s is scored in bubblewrap with the server's token counts, and forks",
  async ([, runner, file, code], context) => {
    const { mode } = sandboxSpec(context, "bubblewrap");
    if (runner === "python3") needsAgents(context);
    vi.stubEnv("VIRTUAL_ENV", VENV);
    const moves = [bash(`echo once >> log; ${TIMES}`), bash("echo 42 > answer.txt"), { text: "Done." }];
    const results = ({ messages }) => messages.filter(({ role }) => role === "tool").length;
    const own = await agentProject((request) => moves[results(request)], { [`app/${file}`]: code });
    symlinkSync(realpathSync(join(ROOT, "node_modules")), join(own.folder, "node_modules"));
    const program = `command:${runner} $META_HARNESS_CANDIDATE/${file}`;
    const { trials, tokens } = await own.benchmark({ program, sandbox: mode, skipCheck: true });
    expect(trials).toMatchObject([{ status: "passed", error: null, turns: 3, sandbox: "bubblewrap" }]);
    expect(tokens).toBe(tokensIn(own.requests));
    expect((await own.trace(trials[0])).filter(({ type }) => type === "tool_result")).toHaveLength(2);

    const [fork] = await own.client.fork(`${trials[0].branch_id}@2`);
    const { result } = await own.client.drive(fork.branchId);
    expect(result).toMatchObject({
      status: "passed",
      replay: { replayed: 2, requests_differed: 1, files_differed: 1 },
    });
    expect([own.requests.length, await own.fileAt(fork.branchId, "log")]).toEqual([4, "once\n"]);
  },
);

test("the example's mini-swe-agent, killed at call 8 of 10, resumes with three more calls", async (context) => {
  sandboxSpec(context, "bubblewrap");
  needsAgents(context);
  const { cli, json, folder } = project({ files: answerTask("tasks/a", { id: "a" }), env: { VIRTUAL_ENV: VENV } });
  cpSync(join(ROOT, "examples/mini-swe-agent"), folder, { recursive: true });
  const { baseUrl, requests } = await modelServer((request, number) => {
    if (number !== 8) return tenCalls(request, TIMES, bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"));
    first.kill("SIGKILL");
    return first.then(() => ({ drop: true }));
  });
  const model = ["--model", "openai/stand-in", "--base-url", baseUrl];
  const first = cli("benchmark", "--tasks", "tasks", ...model, "--run-name", "mini");
  expect((await first).signal).toBe("SIGKILL");

  const { result } = await json("resume", "mini");
  expect(requests.slice(8).map(({ request }) => turnOf(request))).toEqual([8, 9, 10]);
  expect(result).toMatchObject({ passed: 1, sandbox: "bubblewrap", tokens: tokensIn(requests) });
});
