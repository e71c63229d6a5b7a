import { z } from "zod";
import { HarnessError } from "./interpreter.ts";

const toolCalls = z.array(z.object({ id: z.string().min(1), name: z.string(), arguments: z.unknown().default({}) }));

export const messagesShape = z
  .array(
    z.discriminatedUnion("role", [
      z.object({ role: z.literal("user"), content: z.string() }),
      z.object({ role: z.literal("assistant"), content: z.string(), toolCalls: toolCalls.optional() }),
      z.object({ role: z.literal("tool"), callId: z.string(), name: z.string(), content: z.string() }),
    ]),
  )
  .min(1);

/** Parsing also fixes the order of the keys, on which a request's hash depends. */
export const requestShape = z.object({
  system: z.string().optional(),
  messages: messagesShape,
  tools: z
    .array(z.object({ name: z.string(), description: z.string(), parameters: z.record(z.string(), z.unknown()) }))
    .optional(),
  toolChoice: z.enum(["auto", "required", "none"]).optional(),
  maxOutputTokens: z.int().positive().optional(),
  temperature: z.number().optional(),
});

export const replyShape = z.object({
  text: z.string().default(""),
  toolCalls: toolCalls.max(256).default([]),
  finishReason: z.string().default("stop"),
});

const hook = z.object({ function: z.literal(true) }, "must be a function").optional();

export const settingsShape = z.strictObject({
  systemPrompt: z.string().optional(),
  planPrompt: z.string().min(1).optional(),
  maxActTurns: z.int().min(1).max(1000).optional(),
  maxVerifyRetries: z.int().min(0).max(100).optional(),
  buildInitialContext: hook,
  formatToolResult: hook,
  composeActPrompt: hook,
  callModel: hook,
  shouldLoopBackToAct: hook,
  summarizeForOverflow: hook,
  nextPhase: hook,
});

export function problemIn({ issues: [issue] }: z.ZodError): string {
  return `${issue?.path.length ? `${issue.path.join(".")}: ` : ""}${issue?.message}`;
}

/** `what` starts the error's message. */
export function conform<Value>(shape: z.ZodType<Value>, value: unknown, what: string): Value {
  const parsed = shape.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new HarnessError(`${what}: ${problemIn(parsed.error)}`);
}
