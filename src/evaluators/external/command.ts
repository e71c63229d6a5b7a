import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { readAtif } from "../../traces/atif-read.ts";
import { shaped, type Trace, whyUnreadable } from "../../traces/trace-file.ts";
import { type Attempt, noVerdict, outOfTime } from "./attempt.ts";
import { lastWords, runOutside } from "./outside.ts";
import { type CommandEvaluator, NO_MODEL } from "./settings.ts";

const CONTRACT_VERSION = 1;
const MAX_OUTPUT_CHARACTERS = 100_000;

const replyShape = z
  .object({
    passed: z.boolean().nullish(),
    error: z.string().nullish(),
    output: z.string().nullish(),
    tokens: z.int().nonnegative().nullish(),
    cost_usd: z.number().nonnegative().nullish(),
  })
  .refine(({ passed, error }) => typeof passed === "boolean" || error, 'it has neither "passed" nor "error"');

/** The reply is the last thing printed: one line, or an indented object whose braces start their lines. */
function replyIn(stdout: string): z.output<typeof replyShape> {
  const text = stdout.replace(/^\ufeff/, "").trim();
  return shaped(replyShape, JSON.parse(text.slice(text.lastIndexOf("\n{") + 1)));
}

function trajectoryAt(path: string, folder: string): Trace {
  const none = { events: [], result: {}, warnings: [] };
  try {
    if (!existsSync(path)) return none;
    const { events, warnings, result } = readAtif(path, folder);
    return { events, warnings, result: { turns: result.turns, tokens: result.tokens, cost_usd: result.cost_usd } };
  } catch (error) {
    return { ...none, warnings: [`The trajectory is left out: ${whyUnreadable(error)}`] };
  }
}

export async function runCommandTrial(evaluator: CommandEvaluator, attempt: Attempt): Promise<Trace> {
  const { input, candidate, task, output, signal } = attempt;
  const request = {
    version: CONTRACT_VERSION,
    candidate_path: candidate,
    task_id: input.task.id,
    task_path: task,
    trial: input.trial,
    model: input.model.id === NO_MODEL ? null : input.model.id,
    base_url: input.model.baseUrl ?? null,
    trajectory_path: join(output, "trajectory.json"),
  };
  const { command, cwd, timeout } = evaluator;
  const stdin = `${JSON.stringify(request)}\n`;
  const ran = await runOutside("sh", ["-c", command], { cwd, stdin, signal, timeoutMs: timeout * 1_000 });
  const trace = trajectoryAt(request.trajectory_path, output);
  if (ran.timedOut) return outOfTime(timeout, trace);
  if (ran.exitCode !== 0) return noVerdict(`The evaluator exited ${ran.exitCode}: ${lastWords(ran)}`, trace);

  let reply: ReturnType<typeof replyIn>;
  try {
    reply = replyIn(ran.stdout);
  } catch (error) {
    return noVerdict(`The evaluator's reply cannot be used: ${whyUnreadable(error)}.\n${lastWords(ran)}`, trace);
  }
  trace.result.tokens = reply.tokens ?? trace.result.tokens ?? 0;
  trace.result.cost_usd = reply.cost_usd ?? trace.result.cost_usd ?? null;
  if (reply.error) return noVerdict(reply.error.slice(0, MAX_OUTPUT_CHARACTERS), trace);

  const passed = reply.passed === true;
  // The candidate's path differs from trial to trial, which would hide that two failures are the same.
  const said = (reply.output ?? ran.stderr).replaceAll(`${candidate}/`, "").slice(-MAX_OUTPUT_CHARACTERS);
  trace.events.push({ type: "verify", data: { command, passed, exit_code: null, output: said, by: "grader" } });
  Object.assign(trace.result, { status: passed ? "passed" : "failed", reward: Number(passed), stop: "submitted" });
  return trace;
}
