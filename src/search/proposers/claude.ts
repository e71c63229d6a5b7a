import { z } from "zod";
import type { PauseReason } from "../../store/records.ts";

const TOOLS = "Read,Glob,Grep,Edit,Write,Bash,Task";

export function claudeArguments(model: string | null, maxCostUsd: number | null): string[] {
  return [
    ["-p", "--output-format", "stream-json", "--verbose"],
    // `bypassPermissions` is refused under root; this denies whatever is not listed, and never asks.
    ["--permission-mode", "dontAsk", "--tools", TOOLS, "--allowedTools", TOOLS],
    ["--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"],
    model ? ["--model", model.replace(/^anthropic\//, "")] : [],
    maxCostUsd === null ? [] : ["--max-budget-usd", maxCostUsd.toFixed(4)],
  ].flat();
}

const count = z.number().nonnegative().catch(0);

const ClaudeEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("assistant"), error: z.string().nullish() }),
  z.object({ type: z.literal("rate_limit_event"), rate_limit_info: z.object({ status: z.string() }) }),
  z.object({
    type: z.literal("result"),
    subtype: z.string().catch("success"),
    is_error: z.boolean().catch(false),
    result: z.string().catch(""),
    errors: z.array(z.string()).catch([]),
    num_turns: z.number().nullable().catch(null),
    total_cost_usd: z.number().nonnegative().nullable().catch(null),
    usage: z
      .object({
        input_tokens: count,
        output_tokens: count,
        cache_read_input_tokens: count,
        cache_creation_input_tokens: count,
      })
      .nullable()
      .catch(null),
    modelUsage: z
      .record(
        z.string(),
        z.object({
          inputTokens: count,
          outputTokens: count,
          cacheReadInputTokens: count,
          cacheCreationInputTokens: count,
        }),
      )
      .catch({}),
  }),
]);

const PAUSES: Record<string, PauseReason> = {
  authentication_failed: "credentials",
  billing_error: "credentials",
  model_not_found: "credentials",
  rate_limit: "outage",
  overloaded: "outage",
  server_error: "outage",
};

export interface ClaudeResult {
  error: string | null;
  /** Set if the stream names the error as one that no other prompt could avoid. */
  pause: PauseReason | null;
  /** Its last words. */
  text: string;
  turns: number | null;
  tokens: number | null;
  costUsd: number | null;
}

function eventOf(line: string): z.infer<typeof ClaudeEvent> | undefined {
  try {
    return ClaudeEvent.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}

/** Reads `--output-format stream-json`. Gives nothing if the stream has no result, which is a crash. */
export function readClaudeStream(stdout: string): ClaudeResult | undefined {
  const events = stdout.split("\n").map(eventOf);
  const result = events.findLast((event) => event?.type === "result");
  if (!result) return undefined;

  // `usage` leaves out subagents, and `modelUsage` does not.
  const byModel = Object.values(result.modelUsage);
  const counts = (byModel.length > 0 ? byModel : result.usage ? [result.usage] : []).flatMap(Object.values);
  // An API failure has the subtype "success".
  const failed = result.is_error || result.subtype !== "success";
  const named = PAUSES[events.findLast((event) => event?.type === "assistant")?.error ?? ""];
  const limited = events.findLast((event) => event?.type === "rate_limit_event")?.rate_limit_info.status === "rejected";
  return {
    error: failed ? result.result || result.errors.join("; ") || result.subtype : null,
    pause: named ?? (failed && limited ? "outage" : null),
    text: result.result,
    turns: result.num_turns,
    tokens: counts.length > 0 ? counts.reduce((sum, tokens) => sum + tokens, 0) : null,
    costUsd: result.total_cost_usd,
  };
}
