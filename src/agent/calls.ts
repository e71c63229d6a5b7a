import type { Refusal } from "../model/completion.ts";
import { delegation, entryTools, skillCommand } from "./continual/use.ts";
import type { Message, ModelReply, ToolCall, ToolResult } from "./harness/define.ts";
import { formatResult } from "./standard.ts";
import type { Step } from "./step.ts";
import { ToolError } from "./tools/shell.ts";
import { errorResult, TOOLS } from "./tools/tools.ts";

const SUBAGENT_TURNS = 8;
const SUBAGENT_TOOLS = ["read_file", "grep_search"];

/** A conversation of its own, with the entry as its system prompt. Only its answer reaches the agent's history. */
async function delegate(step: Step, input: unknown): Promise<ToolResult> {
  const { journal, at } = step;
  const { subagent, request } = delegation(step.harness.entries, input);
  const by = `subagent:${subagent.id}`;
  const tools = SUBAGENT_TOOLS.flatMap((name) => TOOLS.get(name)?.spec ?? []);
  const messages: Message[] = [{ role: "user", content: request }];
  for (let turn = 0; turn < SUBAGENT_TURNS; turn++) {
    const asked = step.modelRequest({ system: subagent.content, messages, tools });
    const reply = await journal.aside<ModelReply | Refusal>(at.step, by, asked);
    if ("failure" in reply) throw new ToolError("subagent_failed", reply.message);
    if (reply.toolCalls.length === 0) return { status: "ok", answer: reply.text };
    messages.push({ role: "assistant", content: reply.text, toolCalls: reply.toolCalls });
    for (const call of reply.toolCalls) {
      const result = SUBAGENT_TOOLS.includes(call.name)
        ? await journal.aside<ToolResult>(
            at.step,
            by,
            { kind: "tool", name: call.name, arguments: call.arguments },
            { call },
          )
        : errorResult(new ToolError("unknown_tool", `You have only ${SUBAGENT_TOOLS.join(" and ")}.`));
      messages.push({ role: "tool", callId: call.id, name: call.name, content: formatResult(result) });
    }
  }
  throw new ToolError("subagent_failed", `The subagent gave no answer in ${SUBAGENT_TURNS} turns.`);
}

/** Every call gets one result and one effect, even a call that cannot be run. */
export async function runCall(step: Step, call: ToolCall, { cut }: { cut: boolean }): Promise<ToolResult> {
  const { journal, at, harness } = step;
  const run = (name: string, input: unknown): Promise<ToolResult> =>
    journal.own(at.step, "tools", { kind: "tool", name, arguments: input }, { call });
  const derive = (work: () => Promise<ToolResult>): Promise<ToolResult> =>
    journal.derived(at.step, "tools", () => work().catch(errorResult), { call });

  if (cut) {
    const why = "Your reply was cut off at the output limit, so this call was not run. Make a smaller one.";
    return derive(() => Promise.reject(new ToolError("cut_off", why)));
  }
  if (!entryTools(harness.entries).some((tool) => tool.name === call.name)) return run(call.name, call.arguments);
  if (call.name === "delegate") return derive(() => delegate(step, call.arguments));
  let command: string;
  try {
    command = skillCommand(harness.entries, call.arguments);
  } catch (error) {
    return derive(() => Promise.reject(error));
  }
  return run("run_bash", { command, timeout_sec: 120 });
}
