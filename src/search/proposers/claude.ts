import { accessSync, constants } from "node:fs";
import { delimiter, resolve } from "node:path";
import { z } from "zod";
import { InputError } from "../../base/errors.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { bubblewrapProblem } from "../../sandbox/bubblewrap.ts";
import type { PauseReason } from "../../store/records.ts";
import { type OwnAccount, runOutside } from "./outside.ts";
import type { Proposer } from "./proposer.ts";

const TOOLS = "Read,Glob,Grep,Edit,Write,Bash,Task";

function claudeArguments(model: string | null, maxCostUsd: number | null): string[] {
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
  oauth_org_not_allowed: "credentials",
  account_on_hold: "credentials",
  verification_required: "credentials",
  cloud_credential_error: "credentials",
  rate_limit: "outage",
  overloaded: "outage",
  server_error: "outage",
};

/** A login that has expired or is refused is no reason to bill the key instead. */
const NO_LOGIN = /not logged in|invalid api key/i;

function eventOf(line: string): z.infer<typeof ClaudeEvent> | undefined {
  try {
    return ClaudeEvent.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}

/** Reads `--output-format stream-json`. Gives nothing if the stream has no result, which is a crash. */
export function readClaudeStream(stdout: string): OwnAccount | undefined {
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
    lastWords: result.result,
    usage: {
      turns: result.num_turns,
      tokens: counts.length > 0 ? counts.reduce((sum, tokens) => sum + tokens, 0) : null,
      cost_usd: result.total_cost_usd,
    },
  };
}

const claudeProgram = (): string => process.env.META_HARNESS_CLAUDE || "claude";

function isRunnable(program: string): boolean {
  const folders = program.includes("/") ? [""] : (process.env.PATH ?? "").split(delimiter);
  return folders.some((folder) => {
    try {
      accessSync(resolve(folder, program), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** Claude Code, headless. Its commands are a model's, so unlike a `command:` it is confined with nothing held out too. */
export const claudeProposer: Proposer<{ model: string | null; confinedFrom?: string[] }> = {
  usage: "claude",

  async resolve({ proposerModel: model = null, sandbox, detach }, { evaluation }) {
    if (!detach && !isRunnable(claudeProgram())) {
      throw new InputError(
        "bad_proposer",
        `--proposer claude cannot find "${claudeProgram()}". Install Claude Code, or put its path in META_HARNESS_CLAUDE.`,
      );
    }
    if (sandbox === "subprocess") return { model };
    const problem = bubblewrapProblem();
    if (problem) {
      const remedies = [problem.remedy, "use --proposer model or ask"].filter(Boolean).join(", or ");
      throw new InputError(
        "sandbox_unavailable",
        `Claude Code runs a model's commands on this machine, and ${problem.cause}.\n` +
          `Either ${remedies}, or give --sandbox subprocess to let it reach your tasks and keys.`,
      );
    }
    return { model, confinedFrom: evaluation.taskPaths ?? [] };
  },

  async propose(brief, settings) {
    const { reader, runId } = hostBranch();
    const { maxCostUsd, spentCostUsd } = await reader.run(runId);
    const name = claudeProgram();
    const launch = {
      ...settings,
      program: name.includes("/") ? resolve(name) : name,
      args: claudeArguments(settings.model, maxCostUsd === null ? null : Math.max(0.01, maxCostUsd - spentCostUsd)),
      read: readClaudeStream,
      mustAccount: true,
    };
    // Claude Code prefers a key to a login, but the key is there for the trials. Without a login it ends at once,
    // having spent nothing, which tells us more surely than any of its files could.
    const hasKey = Boolean(process.env.ANTHROPIC_API_KEY);
    const withheld = hasKey ? ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"] : [];
    const attempt = await runOutside(brief, { ...launch, withheld });
    if (!hasKey || attempt.refusal?.[0] !== "credentials" || attempt.tokens || !NO_LOGIN.test(attempt.refusal[1])) {
      return { ...attempt, paid_by: "your Claude Code login" };
    }
    return { ...(await runOutside(brief, launch)), paid_by: "ANTHROPIC_API_KEY, since Claude Code has no login" };
  },
};
