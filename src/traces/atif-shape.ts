// Harbor's Agent Trajectory Interchange Format. Real files break its own rules, so only what is used is demanded.
import { z } from "zod";
import { isRecord, quoteUnsafeIntegers } from "../base/json.ts";

/** The key under which our own exports keep, in an `extra`, what ATIF has no field for. */
export const OURS = "meta_harness";

/** A field that is left out if it does not fit. */
export const optional = <Shape extends z.ZodType>(shape: Shape) => shape.optional().catch(undefined);

const quotedNumber = z
  .string()
  .regex(/^\d+(\.\d+)?$/)
  .transform(Number);

export const amount = optional(z.union([z.number().nonnegative(), quotedNumber]));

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

/** Some agents log a call's arguments as the model sent them: JSON in a string. */
function argumentsOf(given: unknown): unknown {
  const wrapped =
    isRecord(given) && Object.keys(given).length === 1 ? (given.raw ?? given.raw_arguments ?? given.arguments) : given;
  try {
    const parsed = typeof wrapped === "string" ? JSON.parse(quoteUnsafeIntegers(wrapped)) : undefined;
    return isRecord(parsed) ? parsed : given;
  } catch {
    return given;
  }
}

const result = z.object({
  source_call_id: optional(z.string()),
  content,
  subagent_trajectory_ref: optional(
    z.array(z.object({ trajectory_id: optional(z.string()), trajectory_path: optional(z.string()) })),
  ),
  extra: optional(
    z.looseObject({
      is_error: optional(z.boolean()),
      tool_result_is_error: optional(z.boolean()),
      error_type: optional(z.string()),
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
    .array(
      z.object({
        tool_call_id: z.string(),
        function_name: z.string(),
        arguments: z.unknown().default({}).transform(argumentsOf),
      }),
    )
    .nullish(),
  observation: z.object({ results: z.array(result) }).nullish(),
  metrics: optional(
    z.object({ prompt_tokens: amount, completion_tokens: amount, cached_tokens: amount, cost_usd: amount }),
  ),
  extra: optional(z.looseObject({ tool_result_is_error: optional(z.boolean()), [OURS]: optional(ourStep) })),
});

const text = z.string().nullable();

const ourTrial = z.object({
  task: optional(z.string()),
  task_hash: optional(text),
  status: z.enum(["passed", "failed", "unscored"]),
  reward: z.number().nullable(),
  metrics: optional(z.record(z.string(), z.number())),
  feedback: optional(z.string()),
  crashed: optional(z.literal(true)),
  output: optional(z.string()),
  stop: optional(text),
  error: optional(text),
  sandbox: optional(text),
  fixture: optional(z.boolean()),
});

export const atifShape = z.object({
  schema_version: z
    .string()
    .regex(/^ATIF-v1\./i, "only versions 1.x of ATIF can be read as one JSON value")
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
