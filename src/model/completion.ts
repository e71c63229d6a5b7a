// A model call as the agent and harnesses see it, the same for every provider.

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
  /** By default `--max-output-tokens`, else 4,096, or 32,000 for a model that reasons. */
  maxOutputTokens?: number;
  temperature?: number;
}

export interface ModelReply {
  text: string;
  toolCalls: ToolCall[];
  /** `stop`, `tool-calls`, `length`, `content-filter` or `other`. */
  finishReason: string;
}

/** The provider will never take this request, which is the harness's doing. */
export interface Refusal {
  failure: "overflow" | "rejected";
  message: string;
}
