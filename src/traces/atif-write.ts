import { isRecord } from "../base/json.ts";
import { OURS } from "./atif-shape.ts";
import type { TrialResult } from "./result.ts";
import { knownSum, usageOf } from "./trace-file.ts";
import type { ModelCallData, ToolResultData, TrajectoryEvent } from "./trajectory.ts";

interface Step {
  source: "system" | "user" | "agent";
  message: string;
  tool_calls?: { tool_call_id: string; function_name: string; arguments: object }[];
  observation?: { results: object[] };
  [field: string]: unknown;
}

function replyStep(call: ModelCallData): Step {
  const { by, phase, finish_reason, compacted } = call;
  return {
    source: "agent",
    model_name: call.model ?? undefined,
    message: call.text,
    llm_call_count: 1,
    metrics: {
      prompt_tokens: call.input_tokens ?? undefined,
      completion_tokens: call.output_tokens ?? undefined,
      cached_tokens: call.cache_read_tokens,
      cost_usd: call.cost_usd ?? undefined,
    },
    extra: { [OURS]: { by, phase, finish_reason, compacted } },
  };
}

/** ATIF keeps a reply, its calls and their results in one step. A call that no reply made gets a step of its own. */
class Steps {
  readonly all: Step[] = [];
  /** The step that takes further calls, for the agent itself and for each hook or subagent. */
  private readonly open = new Map<string | undefined, Step>();

  add({ type, data }: TrajectoryEvent): void {
    if (type === "model_call") {
      // What a tool gave is already in the step that called it.
      for (const { role, content } of data.input ?? []) {
        if (role !== "tool") this.all.push({ source: role, message: content });
      }
      this.start(data.by, replyStep(data));
    } else if (type === "tool_call") {
      const step = this.stepOf(data.by);
      const input = isRecord(data.arguments) ? data.arguments : { raw: data.arguments };
      step.tool_calls ??= [];
      step.tool_calls.push({ tool_call_id: data.call_id, function_name: data.name, arguments: input });
    } else if (type === "tool_result") {
      this.addResult(data);
    } else {
      const { command, passed, exit_code, by } = data;
      const extra = { [OURS]: { by, verify: { command, passed, exit_code } } };
      this.all.push({ source: "system", message: data.output, extra });
      this.open.clear();
    }
  }

  private start(by: string | undefined, step: Step): Step {
    this.all.push(step);
    this.open.set(by, step);
    return step;
  }

  private stepOf(by: string | undefined): Step {
    const extra = { [OURS]: { by } };
    return this.open.get(by) ?? this.start(by, { source: "agent", message: "", llm_call_count: 0, extra });
  }

  private addResult({ by, call_id, output, is_error, error_type, exit_code }: ToolResultData): void {
    const step = this.stepOf(by);
    const answers = step.tool_calls?.some((call) => call.tool_call_id === call_id);
    step.observation ??= { results: [] };
    step.observation.results.push({
      source_call_id: answers ? call_id : undefined,
      content: output,
      extra: { is_error, error_type, exit_code },
    });
    // A hook's next command may come turns later.
    if (by !== undefined && step.llm_call_count === 0) this.open.delete(by);
  }
}

/** Harbor's parser refuses half a surrogate pair. */
const wellFormed = (_key: string, value: unknown): unknown =>
  typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\ufffd") : value;

/** The text of an ATIF 1.7 file. `trial` is missing for work that was not graded, such as `solve`. */
export function writeAtif(branchId: string, events: readonly TrajectoryEvent[], trial?: TrialResult): string {
  const steps = new Steps();
  for (const event of events) steps.add(event);
  const calls = events.flatMap((event) => (event.type === "model_call" ? [event.data] : []));
  const total = (of: (call: ModelCallData) => number | null | undefined) => knownSum(calls.map(of)) ?? undefined;
  const { grading: _, ...result } = trial ?? {};
  const trajectory = {
    schema_version: "ATIF-v1.7",
    session_id: branchId,
    agent: {
      name: trial && trial.agent !== "harness" ? trial.agent : "meta-harness",
      version: trial?.harness ?? "unknown",
      model_name: trial?.model ?? calls[0]?.model ?? undefined,
    },
    steps: steps.all.map((step, at) => ({ step_id: at + 1, ...step })),
    final_metrics: {
      total_prompt_tokens: total((call) => call.input_tokens),
      total_completion_tokens: total((call) => call.output_tokens),
      total_cached_tokens: total((call) => call.cache_read_tokens),
      total_cost_usd: usageOf(events).cost_usd ?? undefined,
      total_steps: steps.all.length,
    },
    extra: trial && { [OURS]: result },
  };
  return `${JSON.stringify(trajectory, wellFormed, 2)}\n`;
}
