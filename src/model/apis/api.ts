import { isRecord } from "../../base/json.ts";
import type { ModelReply } from "../completion.ts";
import type { ModelSpec } from "../providers.ts";
import type { Tokens } from "../usage.ts";

/** A JSON object from a program or a server. Nothing is known of its fields, so they are read with the helpers below. */
export type Json = Record<string, unknown>;

export const objectOf = (value: unknown): Json => (isRecord(value) ? value : {});
export const listOf = (value: unknown): Json[] => (Array.isArray(value) ? value.map(objectOf) : []);
export const stringOf = (value: unknown): string => (typeof value === "string" ? value : "");

/** The text itself if it is not JSON. */
export function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Content as text. A part that is not text, such as an image, is shown by its type. */
export function textOf(content: unknown): string {
  if (!Array.isArray(content)) return stringOf(content);
  const show = (part: Json): string => stringOf(part.text ?? part.refusal ?? `[${stringOf(part.type)}]`);
  return listOf(content).map(show).join("\n");
}

/** One message of a request, in terms that all APIs share. */
export interface Turn {
  role: "system" | "user" | "assistant" | "tool";
  content: string;
  /** The call that a tool's result answers. */
  callId?: string;
  isError?: boolean;
}

export type ApiName = "chat" | "responses" | "messages" | "embeddings";

/** What we must know of a provider's HTTP API to cap, relay and record a call. */
export interface Api {
  name: ApiName;
  /** Under the base URL. */
  path: string;
  /** The field of a request that holds the conversation. */
  inputField: string;
  /** The field that every successful reply has. */
  outputField: string;
  /** The request with an output limit, the run's reasoning effort and a demand for usage, where it lacks them. */
  withDefaults(request: Json, model: ModelSpec): Json;
  /** The fields that limit one reply's tokens. */
  limitFields: readonly string[];
  /** An `opening` event holds no output. With a `closing` one the output is complete, and only counts follow. */
  placeOf(event: Json): "opening" | "middle" | "closing";
  /** The reply as it would be unstreamed; of several choices, the first. */
  assemble(events: readonly Json[]): Json;
  replyIn(body: Json): ModelReply;
  tokensIn(usage: Json): Tokens | undefined;
  turnsIn(request: Json): Turn[];
}
