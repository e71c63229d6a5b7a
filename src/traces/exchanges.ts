// A program's trajectory, read from the requests and replies that passed through the gateway.
import { isDeepStrictEqual } from "node:util";
import { objectOf, parsed, type Turn } from "../model/apis/api.ts";
import { APIS } from "../model/apis/index.ts";
import type { ModelReply, Refusal, ToolCall } from "../model/completion.ts";
import type { Exchange } from "../model/gateway/exchange.ts";
import type { Usage } from "../model/usage.ts";
import type { ModelCallData, TrajectoryEvent } from "./trajectory.ts";

/** The part of a `model_call` event that says what came back. An estimate is never shown as a count. */
export function replyFields(result: ModelReply | Refusal, usage: Usage | undefined): Omit<ModelCallData, "model"> {
  const counted = usage?.estimated ? undefined : usage;
  return {
    text: "failure" in result ? result.message : result.text,
    finish_reason: "failure" in result ? result.failure : result.finishReason,
    input_tokens: counted?.inputTokens ?? null,
    output_tokens: counted?.outputTokens ?? null,
    cache_read_tokens: counted?.cacheReadTokens ?? 0,
    cache_write_tokens: counted?.cacheWriteTokens ?? 0,
    cost_usd: usage?.costUsd ?? null,
  };
}

function exitCodeIn(output: string): number | undefined {
  const fields = objectOf(parsed(output));
  const code = fields.exit_code ?? fields.returncode ?? /^<returncode>(-?\d+)</m.exec(output)?.[1];
  return /^-?\d+$/.test(String(code)) ? Number(code) : undefined;
}

/** A shorter repeat is easier to read in full. */
const LEAST_REPEAT = 1_000;

/** Some agents keep their whole history in one message, which grows. Only its new end is kept. */
function withoutRepeat(turn: Turn, before: Turn | undefined): Turn {
  const { role, content } = turn;
  if (before?.role !== role || before.content === content) return turn;
  let same = 0;
  while (same < content.length && content[same] === before.content[same]) same++;
  const cut = content.lastIndexOf("\n", same);
  if (cut < LEAST_REPEAT) return turn;
  return { ...turn, content: `[${cut} characters as in the request before]${content.slice(cut)}` };
}

/** Reads a trial's exchanges in order. A tool's result is first seen in the request after its call. */
export class ExchangeReader {
  /** Calls that have no result yet. Some servers give every call the same id. */
  private readonly open = new Map<string, ToolCall[]>();
  private lastTurns: Turn[] = [];
  /** The last reply called no tool, but holds a block of code that the program may run. */
  private wroteCode = false;

  eventsOf({ api, model, request, result, usage, replayed, left, http }: Exchange): TrajectoryEvent[] {
    const origin = replayed && { shared: true as const };
    const turns = APIS[api].turnsIn(request);
    const added = this.newAmong(turns);
    if (api !== "embeddings") this.lastTurns = turns;
    const events: TrajectoryEvent[] = [];
    for (const { callId, content, isError = false } of added) {
      const call = callId === undefined ? undefined : this.open.get(callId)?.shift();
      if (!call) continue;
      const exitCode = exitCodeIn(content);
      const ending = { is_error: isError, ...(exitCode !== undefined && { exit_code: exitCode }) };
      events.push({
        type: "tool_result",
        data: { call_id: call.id, name: call.name, ...ending, output: content, ...origin },
      });
    }
    const told = added.at(-1);
    const exitCode = this.wroteCode && told?.role === "user" ? exitCodeIn(told.content) : undefined;
    if (told && exitCode !== undefined) {
      const ending = { is_error: false, exit_code: exitCode, output: told.content };
      events.push({ type: "tool_result", data: { call_id: "", name: "shell", ...ending, ...origin } });
    }
    this.wroteCode = "text" in result && result.toolCalls.length === 0 && result.text.includes("```");
    // The trace has no role for replies that the program wrote itself, as examples.
    const input = added.map(({ role, content }) =>
      role === "assistant" ? { role: "user" as const, content: `[assistant] ${content}` } : { role, content },
    );
    events.push({ type: "model_call", data: { model, input, ...replyFields(result, usage), ...origin } });
    const unseen = left && !http.streamed;
    for (const call of unseen || "failure" in result ? [] : result.toolCalls) {
      this.open.set(call.id, [...(this.open.get(call.id) ?? []), call]);
      events.push({
        type: "tool_call",
        data: { call_id: call.id, name: call.name, arguments: call.arguments, ...origin },
      });
    }
    return events;
  }

  /** All of a conversation's first request; of a later one, what follows the model's last reply. */
  private newAmong(turns: Turn[]): Turn[] {
    const opening = (all: Turn[]): string | undefined => all.find(({ role }) => role === "user")?.content;
    const lastReply = turns.findLastIndex(({ role }) => role === "assistant");
    const { length } = this.lastTurns;
    // An agent may drop a reply that it cannot use, and add only its complaint.
    const dropsReply = lastReply < length && turns.length > length && length > 0;
    if (dropsReply && isDeepStrictEqual(turns.slice(0, length), this.lastTurns)) return turns.slice(length);
    const continues =
      turns.slice(lastReply + 1).some(({ role }) => role === "tool") ||
      (opening(turns) === opening(this.lastTurns) && turns.length > this.lastTurns.length);
    return continues ? turns.slice(lastReply + 1) : turns.map((turn, at) => withoutRepeat(turn, this.lastTurns[at]));
  }
}

/** The model calls of a trial, and the tool calls and results that their bodies hold. */
export function eventsOfExchanges(exchanges: readonly Exchange[]): TrajectoryEvent[] {
  const reader = new ExchangeReader();
  return exchanges.flatMap((exchange) => reader.eventsOf(exchange));
}
