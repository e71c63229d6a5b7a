// ATIF as JSON Lines, read into the shape of version 1: the records of the 2.0 draft, a whole version 1 trajectory on each
// line, or a line that opens a trajectory and then a line for each step.
import { z } from "zod";
import { isRecord, parseJson, parseJsonRecords } from "../base/json.ts";
import { amount, OURS, optional } from "./atif-shape.ts";
import { exitCodeIn } from "./exit-code.ts";
import { shaped } from "./trace-file.ts";

type Line = Record<string, unknown>;

const EVALUATION = "com.harborframework.evaluation";

const parts = z
  .array(z.looseObject({ type: z.string(), reasoning: optional(z.object({ text: z.string() })) }))
  .default([]);

const action = z.object({
  action_id: z.string(),
  name: optional(z.string()),
  arguments: z.unknown().optional(),
  output: parts,
  errored: optional(z.boolean()),
  canonical: optional(z.looseObject({ subagent: optional(z.object({ trajectory_id: z.string() })) })),
});

const stepRecord = z.object({
  source: z.string(),
  content: parts,
  actions: z.array(action).default([]),
  model: optional(z.object({ name: z.string() })),
  compaction: optional(z.object({ summary: optional(z.string()) })),
  original_trajectory_id: optional(z.string()),
  metrics: optional(
    z.object({ input_tokens: amount, output_tokens: amount, cache_read_tokens: amount, cost_usd: amount }),
  ),
});

const trajectoryRecord = z.object({
  agent: z.object({ name: z.string(), model: optional(z.object({ name: z.string() })) }).default({ name: "unknown" }),
  parent_trajectory_id: optional(z.string()),
  parent_reason: optional(z.string()),
  extensions: optional(z.object({ [EVALUATION]: z.object({ reward: z.number(), task_id: optional(z.string()) }) })),
});

function stepOf(record: unknown, compacted: boolean): Line {
  const { source, content, actions, model, compaction, original_trajectory_id, metrics } = shaped(stepRecord, record);
  const said = content.filter(({ type }) => type !== "reasoning" && type !== "action");
  return {
    source,
    message: compaction?.summary ?? said,
    reasoning_content: content.flatMap(({ reasoning }) => reasoning?.text ?? []).join("\n"),
    model_name: model?.name,
    is_copied_context: original_trajectory_id !== undefined,
    tool_calls: actions.map((one) => ({
      tool_call_id: one.action_id,
      function_name: one.name ?? "action",
      arguments: one.arguments,
    })),
    observation: {
      results: actions.map(({ action_id, output, errored, canonical }) => ({
        source_call_id: action_id,
        content: output,
        subagent_trajectory_ref: canonical?.subagent && [canonical.subagent],
        extra: { is_error: errored, exit_code: exitCodeIn(canonical) },
      })),
    },
    metrics: {
      prompt_tokens: metrics?.input_tokens,
      completion_tokens: metrics?.output_tokens,
      cached_tokens: metrics?.cache_read_tokens,
      cost_usd: metrics?.cost_usd,
    },
    extra: { [OURS]: { compacted: compacted || undefined } },
  };
}

/** A subagent joins its parent. A path that was rewound or retried is no part of what the agent ended with. */
function fromRecords(lines: readonly Line[]): Line[] {
  const byId = new Map<unknown, { steps: Line[]; subagent_trajectories: Line[] }>();
  const compacted = new Set<unknown>();
  const roots: Line[] = [];
  for (const { type, meta, trajectory_id: id, trajectory, step } of lines) {
    if (type === "meta" && isRecord(meta) && meta.document_type === "events") {
      throw new Error("it is a live log of ATIF events. Consolidate it into trajectories first");
    }
    if (type === "trajectory") {
      const { agent, parent_trajectory_id: parent, parent_reason, extensions } = shaped(trajectoryRecord, trajectory);
      const { reward, task_id: task } = extensions?.[EVALUATION] ?? {};
      const verdict = reward === undefined ? undefined : { task, reward, status: reward >= 1 ? "passed" : "failed" };
      const own = {
        steps: [],
        subagent_trajectories: [],
        trajectory_id: id,
        extra: { [OURS]: verdict },
        agent: { name: agent.name, model_name: agent.model?.name },
      };
      if (!byId.has(parent)) roots.push(own);
      else if (!/^(rewind|retry)$/.test(parent_reason ?? "")) byId.get(parent)?.subagent_trajectories.push(own);
      byId.set(id, own);
    } else if (type === "step" && isRecord(step)) {
      if (step.compaction) compacted.add(id);
      byId.get(id)?.steps.push(stepOf(step, step.source === "agent" && compacted.delete(id)));
    }
  }
  return roots;
}

function fromSteps(lines: readonly Line[]): Line[] {
  const trajectories: (Line & { steps: unknown[] })[] = [];
  for (const line of lines) {
    const step = isRecord(line.step) ? line.step : line;
    const isStep = typeof step.source === "string";
    if (isRecord(line.agent) || trajectories.length === 0) trajectories.push({ agent: { name: "unknown" }, steps: [] });
    const last = trajectories.at(-1) as (typeof trajectories)[number];
    if (isStep) last.steps.push(step);
    else Object.assign(last, line);
  }
  return trajectories;
}

/** By its first line. Other agents' logs are JSON Lines too. */
export function isAtifLines(text: string): boolean {
  try {
    const { schema_version, meta, steps, step_id } = JSON.parse(/\S.*/.exec(text)?.[0] ?? "");
    return /^ATIF/i.test(schema_version ?? meta?.schema_version) || Array.isArray(steps) || step_id !== undefined;
  } catch {
    return false;
  }
}

/** The trajectories of an ATIF file of either kind, not yet checked. */
export function trajectoriesIn(text: string): unknown[] {
  if (!/\}\s*\n\s*\{/.test(text) || !isAtifLines(text)) return [parseJson(text, "its text")];
  const lines = parseJsonRecords(text, "its text").map(({ value }) => value);
  return lines[0]?.type === "meta" ? fromRecords(lines) : fromSteps(lines);
}
