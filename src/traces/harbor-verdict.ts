import { z } from "zod";
import { amount, optional } from "./atif-shape.ts";
import type { TrialResult } from "./result.ts";

const usage = z.object({ n_input_tokens: amount, n_output_tokens: amount, cost_usd: amount }).nullish();
const exception = z.object({ exception_type: z.string(), exception_message: z.string().default("") }).nullish();
const phase = z.object({}).nullish();
const phases = { agent_result: usage, exception_info: exception, agent_execution: phase, verifier: phase };

/** A trial's `result.json`. A task of several steps has its usage and exceptions under `step_results`. */
export const harborResultShape = z.object({
  task_name: z.string(),
  task_checksum: optional(z.string()),
  agent_info: optional(
    z.object({
      name: z.string(),
      model_info: optional(z.object({ name: z.string(), provider: optional(z.string()) })),
    }),
  ),
  config: optional(z.object({ environment: z.object({ type: optional(z.string()) }) })),
  verifier_result: z.object({ rewards: z.record(z.string(), z.number()).nullish() }).nullish(),
  step_results: z.array(z.object({ step_name: z.string(), ...phases })).nullish(),
  ...phases,
});

export type HarborResult = z.output<typeof harborResultShape>;

/** The agent ran out or gave up, and Harbor went on to verify its work. */
const VERIFIED_ANYWAY = /^(AgentTimeoutError|NonZeroAgentExitCodeError)$/;

const AGENT_GAVE_OUT =
  /^(Context(Length|Window)Exceeded|Output(Length|Token)Exceeded|AgentSafetyRefusal|ContentPolicy)/;

/** Harbor's names, then those of the model clients whose errors escape an agent that runs on the host. */
const BAD_CREDENTIALS = /^(AgentAuthentication|ModelNotFound|ApiUsageLimit|Authentication|PermissionDenied)Error$/;

const NOT_THE_AGENT =
  /Api[A-Z]|API|HTTP|URLError|Connect|Disconnected|RateLimit|Overloaded|ServerError|Unavailable|^(Read)?Timeout$|^NotFoundError$|Sandbox|GKE|SSH|RuntimeRequest|Cancelled/;

export const isCredentialsError = (exceptionType: string | null): boolean => BAD_CREDENTIALS.test(exceptionType ?? "");

type Verdict = Pick<TrialResult, "status" | "reward" | "stop" | "error">;

function byReward({ verifier_result: verified }: HarborResult, stop: string, error: string | null): Verdict {
  const rewards = verified?.rewards ?? {};
  const names = Object.keys(rewards);
  const reward = rewards.reward ?? (names.length === 1 ? Object.values(rewards)[0] : undefined);
  if (reward !== undefined) return { status: reward > 0 ? "passed" : "failed", reward, stop, error };
  const missing =
    names.length > 0 ? `None of the rewards (${names.join(", ")}) is named "reward".` : "It has no reward.";
  return { status: "unscored", reward: null, stop, error: error ? `${error} ${missing}` : missing };
}

/** Harbor records only an exception's class, and a trial can have both that and a reward. */
export function harborVerdict(result: HarborResult): Verdict {
  const broken = [result, ...(result.step_results ?? [])].find((part) => part.exception_info);
  if (!broken?.exception_info) return byReward(result, "submitted", null);
  const { exception_type: stop, exception_message: message } = broken.exception_info;
  const error = `${stop}: ${message.slice(0, 2_000)}`;
  if (VERIFIED_ANYWAY.test(stop)) return byReward(result, stop, error);
  if (AGENT_GAVE_OUT.test(stop)) {
    return result.verifier_result ? byReward(result, stop, error) : { status: "failed", reward: 0, stop, error };
  }
  // The set of classes is open: any other that escapes while the agent runs is a bug in the agent.
  const outside = NOT_THE_AGENT.test(stop) || isCredentialsError(stop) || /^Docker compose command/.test(message);
  const agentsBug = broken.agent_execution && !broken.verifier && !outside;
  return agentsBug ? { status: "failed", reward: 0, stop, error } : { status: "unscored", reward: null, stop, error };
}
