import * as z from "zod/mini";
import { InputError } from "../../../base/errors.ts";
import { TRACE_FORMAT, type Trace } from "../../../sim/trace.ts";

export const MAX_TRACE_BYTES = 64 * 1024 * 1024;

const always = { at_ms: z.number(), worker: z.nullable(z.string()), detail: z.optional(z.string()) };
const onBranch = { ...always, branch: z.string(), fence: z.number() };

const traceSchema = z.object({
  format: z.literal(TRACE_FORMAT),
  version: z.literal(1),
  seed: z.number(),
  bug: z.nullable(z.string()),
  plan: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])),
  workers: z.array(z.string()),
  entries: z.array(
    z.discriminatedUnion("kind", [
      z.object({ ...onBranch, kind: z.enum(["claim", "renew"]), expires_ms: z.number() }),
      z.object({ ...onBranch, kind: z.literal("commit"), step: z.number() }),
      z.object({ ...onBranch, kind: z.literal("refused") }),
      z.object({
        ...onBranch,
        kind: z.literal("status"),
        status: z.enum(["created", "waiting", "completed", "failed", "cancelled"]),
      }),
      z.object({ ...always, kind: z.literal("fault"), fault: z.string(), branch: z.optional(z.string()) }),
      z.object({ ...always, kind: z.literal("violation"), invariant: z.string(), branch: z.optional(z.string()) }),
      z.object({ ...always, kind: z.literal("note") }),
    ]),
  ),
});

function notATrace(name: string, reason: string): InputError {
  const remedy = "Make one with: meta-harness sim --seed 1 --export trace.json";
  return new InputError("bad_trace", `${name} is not a simulator trace: ${reason}. ${remedy}`);
}

export function checkTraceSize(name: string, bytes: number): void {
  if (bytes > MAX_TRACE_BYTES) throw notATrace(name, `it is larger than ${MAX_TRACE_BYTES / 2 ** 20} MB`);
}

export function parseTrace(name: string, text: string): Trace {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw notATrace(name, "it is not JSON in UTF-8");
  }
  const parsed = traceSchema.safeParse(value);
  if (!parsed.success) {
    throw notATrace(name, `${parsed.error.issues[0]?.path.join(".") || "its top level"} is missing or not valid`);
  }
  if (parsed.data.entries.length === 0) throw notATrace(name, "it has no entries");
  return parsed.data;
}
