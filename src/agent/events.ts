import type { Refusal } from "../model/completion.ts";
import { replyFields } from "../traces/exchanges.ts";
import type { ModelCallData, TrajectoryEvent } from "../traces/trajectory.ts";
import type { ModelReply, ModelRequest, ToolResult, VerifyResult } from "./harness/define.ts";
import { resultText } from "./standard.ts";
import type { Effect } from "./state.ts";

function newInput({ system, messages }: ModelRequest): ModelCallData["input"] {
  const since = messages.findLastIndex((message) => message.role === "assistant") + 1;
  const shown = messages.slice(since).flatMap(({ role, content }) => (role === "assistant" ? [] : [{ role, content }]));
  return since === 0 && system ? [{ role: "system", content: system }, ...shown] : shown;
}

/** What the effect at `index` adds to the trajectory. */
export function eventsOf(effect: Effect, index: number, model: string, request?: ModelRequest): TrajectoryEvent[] {
  const { by, shared, call, usage } = effect;
  const origin = { effect: index, ...(by && { by }), ...(shared && { shared }) };
  if (call) {
    const result = effect.result as ToolResult;
    const named = { call_id: call.id, name: call.name, ...origin };
    const ending = {
      is_error: result.status === "error",
      ...(result.status === "error" && { error_type: result.error_type }),
      ...(typeof result.exit_code === "number" && { exit_code: result.exit_code }),
    };
    return [
      { type: "tool_call", data: { ...named, arguments: call.arguments } },
      { type: "tool_result", data: { ...named, ...ending, output: resultText(result) } },
    ];
  }
  if (effect.kind === "verify") {
    const { command, passed, exitCode, output } = effect.result as VerifyResult;
    return [{ type: "verify", data: { command, passed, exit_code: exitCode, output, ...origin } }];
  }
  if (effect.kind !== "model") return [];
  const data: ModelCallData = {
    model,
    ...(effect.stage && { phase: effect.stage }),
    ...(request && { input: newInput(request) }),
    ...replyFields(effect.result as ModelReply | Refusal, usage),
    ...(effect.compacted && { compacted: true }),
    ...origin,
  };
  return [{ type: "model_call", data }];
}
