// The session logs of Prime Agent, and of the pi agent that it grew from.
import { z } from "zod";
import { InputError } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import { amount, optional } from "./atif-shape.ts";
import { knownSum, readTraceText, shaped, type Trace, usageOf, whyUnreadable } from "./trace-file.ts";
import type { ModelCallData, TrajectoryEvent } from "./trajectory.ts";

const word = optional(z.string());

const block = z.object({
  type: z.string(),
  text: word,
  thinking: word,
  id: word,
  name: word,
  arguments: z.unknown().default({}),
});

const content = z
  .union([z.string().transform((text) => [block.parse({ type: "text", text })]), z.array(block)])
  .default([]);

const message = z.object({
  role: z.string(),
  content,
  provider: word,
  model: word,
  usage: optional(
    z.object({
      input: amount,
      output: amount,
      cacheRead: amount,
      cacheWrite: amount,
      cost: optional(z.object({ total: amount })),
    }),
  ),
  stopReason: word,
  errorMessage: word,
  toolCallId: word,
  toolName: word,
  isError: optional(z.boolean()),
  details: optional(z.object({ status: word, error: optional(z.object({ ename: word })) })),
  command: word,
  output: word,
});

const entry = z.object({
  type: z.string(),
  id: word,
  parentId: word,
  summary: word,
  content,
  message: message.optional(),
});

type Message = z.output<typeof message>;
type Entry = z.output<typeof entry>;

const FINISH_REASONS = new Map([
  ["stop", "stop"],
  ["length", "length"],
  ["toolUse", "tool-calls"],
]);

const textOf = ({ content }: Pick<Message, "content">): string =>
  content
    .filter(({ type }) => type !== "toolCall")
    .map(({ type, text, thinking }) => text ?? thinking ?? `[${type}]`)
    .join("\n\n");

/** Entries form a tree, of which the last one's ancestors are live. Version 1 has no ids and is one line. */
function liveBranch(entries: Entry[], warnings: string[]): Entry[] {
  const last = entries.at(-1);
  if (last?.id === undefined) return entries;
  const positions = new Map(entries.map(({ id }, at) => [id, at]));
  const branch: Entry[] = [];
  for (let at = entries.length - 1; at >= 0; ) {
    const current = entries[at] as Entry;
    branch.push(current);
    if (current.parentId === undefined) break;
    const parent = positions.get(current.parentId) ?? at;
    if (parent >= at) warnings.push(`Entry ${current.id} has no parent in the log: the entry before it is taken`);
    at = parent < at ? parent : at - 1;
  }
  return branch.reverse();
}

function replyOf(reply: Message): ModelCallData {
  const { usage, provider, model } = reply;
  return {
    model: model === undefined ? null : provider ? `${provider}/${model}` : model,
    text: [textOf(reply), reply.errorMessage].filter(Boolean).join("\n\n"),
    finish_reason: FINISH_REASONS.get(reply.stopReason ?? "") ?? "other",
    input_tokens: knownSum([usage?.input, usage?.cacheRead, usage?.cacheWrite]),
    output_tokens: usage?.output ?? null,
    cache_read_tokens: usage?.cacheRead ?? 0,
    cache_write_tokens: usage?.cacheWrite ?? 0,
    cost_usd: usage?.cost?.total ?? null,
  };
}

function resultOf(result: Message): TrajectoryEvent {
  const { details, toolCallId = "", toolName = "" } = result;
  // The agent's loop ignores the flag that a tool returns, so a cell that raised can be logged as no error.
  const is_error = result.isError === true || details?.status === "error" || details?.status === "aborted";
  const errorType = details?.error?.ename;
  const data = { call_id: toolCallId, name: toolName, is_error, output: textOf(result) };
  return { type: "tool_result", data: is_error && errorType ? { ...data, error_type: errorType } : data };
}

function eventsOf(entries: readonly Entry[]): TrajectoryEvent[] {
  const events: TrajectoryEvent[] = [];
  let unseen: Required<Pick<ModelCallData, "input">> & Pick<ModelCallData, "compacted"> = { input: [] };
  for (const { type, summary, content, message } of entries) {
    if (type === "custom_message") unseen.input.push({ role: "user", content: textOf({ content }) });
    if (type === "compaction") unseen.compacted = true;
    if (summary) unseen.input.push({ role: "system", content: summary });
    if (message?.role === "user") unseen.input.push({ role: "user", content: textOf(message) });
    if (message?.role === "bashExecution") {
      unseen.input.push({ role: "user", content: `$ ${message.command}\n${message.output ?? ""}` });
    }
    if (message?.role === "toolResult") events.push(resultOf(message));
    if (message?.role !== "assistant") continue;
    events.push({ type: "model_call", data: { ...replyOf(message), ...unseen } });
    unseen = { input: [] };
    for (const { type, id = "", name = "", arguments: input } of message.content) {
      if (type === "toolCall") events.push({ type: "tool_call", data: { call_id: id, name, arguments: input } });
    }
  }
  return events;
}

export function readPrimeLog(path: string): Trace {
  const warnings: string[] = [];
  const entries: Entry[] = [];
  for (const [at, line] of readTraceText(path).split("\n").entries()) {
    try {
      if (line.trim() !== "") entries.push(shaped(entry, parseJson(line, "its text")));
    } catch (error) {
      // The first line tells what kind of log this is.
      if (entries.length === 0 && error instanceof InputError) throw new Error(`line ${at + 1} of ${error.message}`);
      if (entries.length === 0) break;
      warnings.push(`Line ${at + 1} is left out: ${whyUnreadable(error)}`);
    }
  }
  if (entries.shift()?.type !== "session") throw new Error("its first line is not a Prime Agent session header");
  const events = eventsOf(liveBranch(entries, warnings));
  const model = events.findLast((event) => event.type === "model_call")?.data.model ?? null;
  return { events, warnings, result: { agent: "prime-agent", model, ...usageOf(events) } };
}
