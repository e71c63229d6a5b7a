/** The events that make up a trajectory, whether our agent wrote it or it was imported. */
export const TRAJECTORY_TYPES = ["model_call", "tool_call", "tool_result", "verify"] as const;

/** What only a trial that ran here can say of an event. */
interface Origin {
  /** How many of the trial's steps come before it: its effects, or a program's model calls. */
  effect?: number;
  /** The hook or subagent that made this call on its own account. Absent for the agent's own moves. */
  by?: string;
  /** Taken over from another trial at no cost. The event's checkpoint is then after it, not before. */
  shared?: true;
}

export interface ModelCallData extends Origin {
  model: string | null;
  phase?: string;
  /** What the model was shown that is new since its last reply. */
  input?: { role: "system" | "user" | "tool"; content: string }[];
  text: string;
  /** `stop`, `tool-calls`, `length`, `content-filter`, `other`; or `overflow` or `rejected` for a refused request. */
  finish_reason: string | null;
  /** Includes the cached tokens. Null is unknown. */
  input_tokens: number | null;
  output_tokens: number | null;
  cache_read_tokens?: number;
  cache_write_tokens?: number;
  cost_usd: number | null;
  /** The history was shortened before this call. */
  compacted?: true;
}

export interface ToolCallData extends Origin {
  call_id: string;
  name: string;
  arguments: unknown;
}

export interface ToolResultData extends Origin {
  call_id: string;
  name: string;
  /** The tool could not do it. A command that ran and exited non-zero is not an error: see `exit_code`. */
  is_error: boolean;
  error_type?: string;
  exit_code?: number;
  /** Before any hook formatted it. */
  output: string;
}

interface VerifyData extends Origin {
  command: string;
  passed: boolean;
  exit_code: number | null;
  output: string;
}

export type TrajectoryEvent =
  | { type: "model_call"; data: ModelCallData }
  | { type: "tool_call"; data: ToolCallData }
  | { type: "tool_result"; data: ToolResultData }
  | { type: "verify"; data: VerifyData };

export function isTrajectoryEvent<Event extends { type: string; data: unknown }>(
  event: Event,
): event is Event & TrajectoryEvent {
  return (TRAJECTORY_TYPES as readonly string[]).includes(event.type);
}

/** A heading and a body for people to read. Both hold text from models and tools: defuse it for where it is shown. */
export function describeEvent({ type, data }: TrajectoryEvent): { title: string; body: string } {
  const by = data.by ? ` (by ${data.by})` : "";
  switch (type) {
    case "model_call":
      return { title: `${data.phase === "plan" ? "plan" : "model"}${by}`, body: data.text };
    case "tool_call":
      return { title: `call ${data.name}${by}`, body: JSON.stringify(data.arguments) ?? "" };
    case "tool_result": {
      const ending = data.is_error ? (data.error_type ?? "error") : data.exit_code ? `exit ${data.exit_code}` : "ok";
      return { title: `${data.name}: ${ending}${by}`, body: data.output };
    }
    case "verify":
      return { title: `verify ${data.command}: ${data.passed ? "passed" : "failed"}`, body: data.output };
  }
}
