// Harbor's Agent Trajectory Interchange Format. Real files break its own rules, so only what is used is demanded.
import { z } from "zod";

/** The key under which our own exports keep, in an `extra`, what ATIF has no field for. */
export const OURS = "meta_harness";

/** A field that is left out if it does not fit. */
export const optional = <Shape extends z.ZodType>(shape: Shape) => shape.optional().catch(undefined);

export const amount = optional(z.number().nonnegative());

const part = z.object({
  type: z.string(),
  text: optional(z.string()),
  source: optional(z.object({ path: z.string() })),
});

const content = z
  .union([z.string(), z.array(part)])
  .nullish()
  .transform((value) =>
    Array.isArray(value)
      ? value.map(({ type, text, source }) => text ?? `[${type}${source ? `: ${source.path}` : ""}]`).join("\n")
      : (value ?? ""),
  );

const result = z.object({
  source_call_id: optional(z.string()),
  content,
  subagent_trajectory_ref: optional(
    z.array(z.object({ trajectory_id: optional(z.string()), trajectory_path: optional(z.string()) })),
  ),
  extra: optional(
    z.object({
      is_error: optional(z.boolean()),
      tool_result_is_error: optional(z.boolean()),
      error_type: optional(z.string()),
      exit_code: optional(z.int()),
    }),
  ),
});

const ourStep = z.object({
  by: optional(z.string()),
  phase: optional(z.string()),
  finish_reason: optional(z.string()),
  compacted: optional(z.literal(true)),
  verify: optional(z.object({ command: z.string(), passed: z.boolean(), exit_code: z.int().nullable() })),
});

const step = z.object({
  source: z.enum(["system", "user", "agent"]),
  message: content,
  model_name: optional(z.string()),
  reasoning_content: optional(z.string()),
  is_copied_context: optional(z.boolean()),
  llm_call_count: amount,
  tool_calls: z
    .array(z.object({ tool_call_id: z.string(), function_name: z.string(), arguments: z.unknown().default({}) }))
    .nullish(),
  observation: z.object({ results: z.array(result) }).nullish(),
  metrics: optional(
    z.object({ prompt_tokens: amount, completion_tokens: amount, cached_tokens: amount, cost_usd: amount }),
  ),
  extra: optional(z.object({ tool_result_is_error: optional(z.boolean()), [OURS]: optional(ourStep) })),
});

const text = z.string().nullable();

const ourTrial = z.object({
  task: z.string(),
  task_hash: text,
  status: z.enum(["passed", "failed", "unscored"]),
  reward: z.number().nullable(),
  stop: text,
  error: text,
  sandbox: text,
  fixture: z.boolean(),
});

export const atifShape = z.object({
  schema_version: z
    .string()
    .regex(/^ATIF-v1\./i, "only versions 1.x of ATIF can be read")
    .nullish(),
  trajectory_id: optional(z.string()),
  agent: z.object({ name: z.string(), model_name: optional(z.string()) }),
  steps: z.array(step),
  final_metrics: optional(
    z.object({ total_prompt_tokens: amount, total_completion_tokens: amount, total_cost_usd: amount }),
  ),
  continued_trajectory_ref: optional(z.string()),
  subagent_trajectories: optional(z.array(z.unknown())),
  extra: optional(z.object({ [OURS]: optional(ourTrial) })),
});

export type Atif = z.output<typeof atifShape>;
export type AtifStep = Atif["steps"][number];
