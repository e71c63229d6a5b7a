import { estimateTokens as estimate, type Tokens } from "./usage.ts";

export interface ToolCall {
  id: string;
  name: string;
  /** As the model wrote them: text if they were not JSON. */
  arguments: unknown;
}

export type Message =
  | { role: "user"; content: string }
  | { role: "assistant"; content: string; toolCalls?: ToolCall[] }
  | { role: "tool"; callId: string; name: string; content: string };

export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema. */
  parameters: Record<string, unknown>;
}

export interface ModelRequest {
  system?: string;
  messages: Message[];
  tools?: ToolSpec[];
  toolChoice?: "auto" | "required" | "none";
  /** 4096 by default. */
  maxOutputTokens?: number;
  temperature?: number;
}

export interface ModelReply {
  text: string;
  toolCalls: ToolCall[];
  /** `stop`, `tool-calls`, `length`, `content-filter` or `other`. */
  finishReason: string;
}

export interface Completion {
  reply: ModelReply;
  /** Absent if the server did not count them. */
  tokens?: Tokens;
}

/** The provider will never take this request, which is the harness's doing. */
export interface Refusal {
  failure: "overflow" | "rejected";
  message: string;
}

export interface Failure {
  failure: Refusal["failure"] | "credentials" | "transient";
  message: string;
  retryAfterMs?: number;
  /** The request may have been served although no answer arrived. */
  maybeBilled?: boolean;
}

export const maxOutputTokensOf = (request: ModelRequest): number => request.maxOutputTokens ?? 4096;

export const estimateTokens = (request: ModelRequest, reply: ModelReply): Tokens =>
  estimate(request, reply, maxOutputTokensOf(request));
