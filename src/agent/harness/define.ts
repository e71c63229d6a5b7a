import type { Message, ModelReply, ModelRequest } from "../../model/completion.ts";

export type { Message, ModelReply, ModelRequest, ToolCall, ToolSpec } from "../../model/completion.ts";

export type Phase = "orient" | "plan" | "act" | "verify" | "submit";

export type ToolResult =
  | { status: "ok"; [field: string]: unknown }
  | { status: "error"; error_type: string; error_message: string; [field: string]: unknown };

export interface VerifyResult {
  command: string;
  passed: boolean;
  /** Null if it timed out. */
  exitCode: number | null;
  output: string;
}

/** What the agent sees of the workspace before its first model call. */
export interface Orientation {
  tree: string[];
  language: string;
  /** The start of each well-known project file, by path. */
  configs: Record<string, string>;
  /** The paths in `tree` that look like tests. */
  tests: string[];
}

/** A hook keeps nothing between calls: all that it can know is here or in its arguments. */
export interface HookContext<Standard = undefined> {
  instruction: string;
  testCommand: string | null;
  /** Model turns taken in the act phase so far. */
  turns: number;
  verifyRuns: number;
  /** The act phase's conversation so far. */
  readonly messages: Message[];
  /** What the agent would do without this hook. */
  standard: Standard;
  /** Calls the trial's model. Its tokens count as the trial's. */
  model(request: ModelRequest): Promise<ModelReply>;
  /** Runs a command in the trial's sandbox, as the tool `run_bash` does. */
  exec(
    command: string,
    options?: { timeoutSec?: number },
  ): Promise<{ stdout: string; stderr: string; exitCode: number | null }>;
}

type Awaitable<Value> = Value | Promise<Value>;

/** The eleven points that a harness may override. */
export interface Harness {
  systemPrompt?: string;
  /** Slots: `{instruction}`, `{context}`, `{tree}`, `{lang}`, `{test_runner}`, `{tests}`. */
  planPrompt?: string;
  /** Shared by all returns to the act phase. 25 by default. */
  maxActTurns?: number;
  /** Verify runs in all. 3 by default. */
  maxVerifyRetries?: number;
  buildInitialContext?(orientation: Orientation, context: HookContext<string>): Awaitable<string>;
  /** Also given each verify result that the model is to see, under the name `verify`. */
  formatToolResult?(name: string, result: ToolResult, context: HookContext<string>): Awaitable<string>;
  composeActPrompt?(parts: { context: string; plan: string }, context: HookContext<string>): Awaitable<string>;
  callModel?(request: ModelRequest, context: HookContext): Awaitable<ModelReply>;
  shouldLoopBackToAct?(result: VerifyResult, context: HookContext<boolean>): Awaitable<boolean>;
  /** Called past 40 messages, and when the model refuses a request as too long. */
  summarizeForOverflow?(messages: Message[], context: HookContext<Message[]>): Awaitable<Message[]>;
  nextPhase?(finished: Phase, context: HookContext<Phase>): Awaitable<Phase>;
}

/** Types the default export of `harness.ts`. */
export function defineHarness(harness: Harness): Harness {
  return harness;
}
