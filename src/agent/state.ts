import type { Attached } from "../model/history.ts";
import type { ModelSpec } from "../model/spec.ts";
import type { Usage } from "../model/usage.ts";
import type { ToolCall } from "./harness/define.ts";

/** All that the agent is told of its task. */
export interface Assignment {
  instruction: string;
  /** The tests that the agent may see. With null there is no verify phase. */
  testCommand: string | null;
  /** 60 seconds by default. */
  testTimeoutMs?: number;
  /** For model calls and commands together. Waiting out a rate limit does not count. */
  timeLimitMs?: number;
}

/** The graph's nodes. `act` is a model turn and `tools` the calls that it asked for. */
export type Stage = "orient" | "plan" | "act" | "tools" | "verify" | "submit";

export interface Effect {
  step: number;
  /** Set on the step's own moves, which stay history under any harness. */
  stage?: Stage;
  /** Set on the calls that a hook or subagent made. */
  by?: string;
  /** `derived` touched nothing outside: it is what a hook or subagent made of its own calls. */
  kind: "orient" | "model" | "tool" | "verify" | "derived";
  /** The request's hash. */
  request: string;
  result: unknown;
  usage?: Usage;
  /** What the server attached to a model's reply. */
  attached?: Attached;
  /** The tool call that `result` answers. */
  call?: ToolCall;
  /** The history was shortened for this model call. */
  compacted?: true;
  /** The workspace's tree afterwards, if this effect could have changed it. */
  workspace?: string;
  /** The limit of the sandbox that its command passed. */
  exceeded?: string;
  /** Kept only under a time limit. */
  ms?: number;
  /** Another trial paid for it. */
  shared?: true;
}

export interface AgentOutcome {
  /** `harness_error` and `time_limit` are the harness's failures, whatever the workspace holds. */
  stop: "submitted" | "turn_limit" | "time_limit" | "harness_error";
  error: string | null;
  turns: number;
  /** Whether the last verify run passed; null if there was none. */
  verified: boolean | null;
  /** Of the whole trial, shared effects included. */
  usage: Usage;
  tokens: number;
  /** The part of `effects` and `tokens` that another trial paid for. */
  shared: { effects: number; tokens: number };
}

/** What a graph that embeds the agent is started with. */
export interface AgentInput {
  /** A tree in the run's blobs. */
  harness: string;
  model: ModelSpec;
  assignment: Assignment;
  /** A history to carry on from, made by `replay` or `cutAt`. The workspace must be the one that they gave. */
  effects?: Effect[];
  /** Draws on the part of the spend cap that was set aside. */
  fromSetAside?: boolean;
}

export interface AgentValues extends AgentInput {
  effects: Effect[];
  /** Where to go next. Only a hint: each node works out from the effects whether it is due. */
  stage?: Stage;
  /** Set by `submit`. */
  outcome?: AgentOutcome;
}

/** A history that another trial can start from. */
export interface Prefix {
  effects: Effect[];
  /** The workspace's tree at its end, or null if that is still the tree that the trial began with. */
  workspace: string | null;
}

/** The history before the effect at `index`, to carry on from under any harness. */
export function cutAt(effects: readonly Effect[], index: number): Prefix {
  const kept = effects.slice(0, index);
  return {
    effects: kept.map((effect) => ({ ...effect, shared: true })),
    workspace: kept.findLast((effect) => effect.workspace)?.workspace ?? null,
  };
}

export { tokensOf, usageOf } from "../model/usage.ts";
