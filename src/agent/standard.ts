/** What the agent does at each point that its harness leaves alone. */
import type { Message, Orientation, ToolResult } from "./harness/define.ts";
import type { Assignment } from "./state.ts";
import { clip } from "./tools/shell.ts";

export const SYSTEM_PROMPT = `You are a software engineer working in a project folder through tools.
Read a file before you change it, keep each patch small, check your work, and then call task_complete.`;

export const PLAN_PROMPT = `Task:
{instruction}

{context}

Write a short numbered plan: the files to look at, the change to make, and how to check it. Do not start the work.`;

export const MAX_ACT_TURNS = 25;
export const MAX_VERIFY_RUNS = 3;
export const MAX_MESSAGES = 40;
const MESSAGES_KEPT = 18;
const SHORTENED = "\n\n[Earlier turns were left out to save space.]";

export function initialContext({ tree, language, configs }: Orientation, { testCommand }: Assignment): string {
  return [
    `Language: ${language}${testCommand ? `\nTest command: ${testCommand}` : ""}`,
    `Files:\n${tree.join("\n") || "(none)"}`,
    ...Object.entries(configs).map(([path, content]) => `${path}:\n${content.trimEnd()}`),
  ].join("\n\n");
}

export function actPrompt(instruction: string, { context, plan }: { context: string; plan: string }): string {
  return `Task:\n${instruction}\n\n${context}\n\nYour plan:\n${plan}\n\nCarry it out with the tools, then call task_complete.`;
}

/** Text is shown as text, not as JSON: a model cannot write a patch against escaped lines. */
export function resultText(result: Record<string, unknown>): string {
  const field = ([name, value]: [string, unknown]): string => {
    const text = typeof value === "object" && value !== null ? resultText({ ...value }) : String(value);
    return text.includes("\n") || name === "content" ? `${name}:\n${text}` : `${name}: ${text}`;
  };
  return Object.entries(result)
    .filter(([, value]) => value !== "")
    .map(field)
    .join("\n");
}

export const formatResult = (result: ToolResult): string => clip(resultText(result), 8000, 8000);

/** `refused`: the model would not take the request, so it must shrink even if it has few messages. */
export function shorten([first, ...rest]: Message[], refused: boolean): Message[] {
  if (!first) return [];
  const count = refused ? Math.min(MESSAGES_KEPT, Math.max(2, Math.floor(rest.length / 2))) : MESSAGES_KEPT;
  const start = rest.findLastIndex((message, index) => message.role === "assistant" && index <= rest.length - count);
  const kept = rest.slice(Math.max(start, 0));
  const marked =
    start <= 0 || first.content.endsWith(SHORTENED) ? first : { ...first, content: first.content + SHORTENED };
  return [
    marked,
    ...(refused ? kept.map((message) => ({ ...message, content: clip(message.content, 750, 750) })) : kept),
  ];
}

/**
 * Providers refuse a call without its result and a result without its call, so whatever a hook kept of such a pair
 * goes too. They also refuse empty messages, and a history that the user does not open.
 */
export function wellFormed(messages: readonly Message[]): Message[] {
  const formed: Message[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "user" && message.content.trim() !== "") formed.push(message);
    if (message.role !== "assistant") continue;
    const results = new Map<string, Message>();
    for (let next = index + 1; next < messages.length; next++) {
      const later = messages[next];
      if (later?.role === "assistant") break;
      if (later?.role === "tool") results.set(later.callId, later);
    }
    const toolCalls = (message.toolCalls ?? []).filter((call) => results.has(call.id));
    if (toolCalls.length > 0)
      formed.push({ ...message, toolCalls }, ...toolCalls.flatMap((call) => results.get(call.id) ?? []));
    else if (message.content.trim() !== "") formed.push({ role: "assistant", content: message.content });
  }
  return formed[0]?.role === "user" ? formed : [{ role: "user", content: SHORTENED.trim() }, ...formed];
}
