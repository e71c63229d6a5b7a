import { z } from "zod";
import { amount, optional } from "./atif-shape.ts";
import { crashed, type Grade, graded, type Judgement, type TrialResult, unscored } from "./result.ts";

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

/** Work that hangs its verifier must not score better than work that fails it. */
const AGENT_GAVE_OUT =
  /^((Agent|Verifier)Timeout|Context(Length|Window)Exceeded|Output(Length|Token)Exceeded|AgentSafetyRefusal|ContentPolicy)/;

/** Harbor's names, then those of the model clients whose errors escape an agent that runs on the host. */
const BAD_CREDENTIALS =
  /^(AgentAuthentication|ModelNotFound|ApiUsageLimit|UnsupportedModelParameters|Authentication|PermissionDenied)Error$/;

const NOT_THE_AGENT =
  /Api[A-Z]|API|HTTP|URLError|Connect|Disconnected|RateLimit|Overloaded|ServerError|Unavailable|^(Read)?Timeout$|^NotFoundError$|Sandbox|GKE|SSH|RuntimeRequest|Cancelled/;

export const isCredentialsError = (exceptionType: string | null): boolean => BAD_CREDENTIALS.test(exceptionType ?? "");

/** The model's server, the machine or the settings are at fault, whatever the verifier then made of the work. */
export function isOutsideFault({ stop, error }: Partial<Pick<TrialResult, "stop" | "error">>): boolean {
  return (
    NOT_THE_AGENT.test(stop ?? "") ||
    isCredentialsError(stop ?? null) ||
    /^\w+: Docker compose command/.test(error ?? "")
  );
}

/** The reward named `reward`, or the only one, is the score. The others are metrics. */
export function gradeOfRewards(rewards: Record<string, number>): Grade | undefined {
  const { reward, ...metrics } = rewards;
  if (reward !== undefined) return { score: reward, metrics };
  const [only, ...more] = Object.values(rewards);
  return only !== undefined && more.length === 0 ? { score: only } : undefined;
}

/** Harbor records only an exception's class. A trial that has a reward is scored by it even so, as Harbor does. */
export function harborVerdict(result: HarborResult): Judgement {
  const broken = [result, ...(result.step_results ?? [])].find((part) => part.exception_info);
  const { exception_type: stop = "submitted", exception_message: message } = broken?.exception_info ?? {};
  const error = broken ? `${stop}: ${message?.slice(0, 2_000)}` : null;
  const rewards = result.verifier_result?.rewards ?? {};
  const grade = gradeOfRewards(rewards);
  if (grade) return { ...graded(grade), stop, error };

  const names = Object.keys(rewards).join(", ");
  if (names) return { ...unscored(`None of the rewards (${names}) is named "reward".`), stop };
  if (error === null) return { ...unscored("It has no reward."), stop };
  // The set of classes is open: any other that escapes while the agent runs is a bug in the agent.
  const isAgentsBug = broken?.agent_execution && !broken.verifier && !isOutsideFault({ stop, error });
  return isAgentsBug || AGENT_GAVE_OUT.test(stop) ? crashed(error, stop) : { ...unscored(error), stop };
}
