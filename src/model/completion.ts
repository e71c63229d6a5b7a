import type { ModelReply, ModelRequest } from "../agent/harness/define.ts";
import type { Usage } from "../agent/state.ts";

export type Tokens = Omit<Usage, "costUsd" | "estimated">;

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

const CHARACTERS_PER_TOKEN = 4;

export function estimateTokens(request: ModelRequest, reply: ModelReply): Tokens {
  const count = (value: object): number => Math.ceil(JSON.stringify(value).length / CHARACTERS_PER_TOKEN);
  return {
    inputTokens: count(request),
    outputTokens: Math.min(count(reply), maxOutputTokensOf(request)),
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
  };
}
