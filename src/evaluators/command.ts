// The user's own command runs a trial and grades it. docs/evaluators.md gives the contract.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";
import { readAtif } from "../traces/atif-read.ts";
import { graded } from "../traces/result.ts";
import { shaped, type Trace, whyUnreadable } from "../traces/trace-file.ts";
import { type Evaluator, NO_MODEL } from "./evaluator.ts";
import { type Attempt, noVerdict, outOfTime, outsideRunner } from "./outside/attempt.ts";
import { lastWords, runOutside } from "./outside/run.ts";
import { OUTSIDE, outsideSetup, readTable, timeout } from "./outside/setup.ts";
import { commandTasks, storeTasks } from "./outside/tasks.ts";

interface CommandSettings {
  kind: "command";
  /** The folder in which the run was started, so that relative paths mean the same to every worker. */
  cwd: string;
  command: string;
  /** Seconds for one trial. */
  timeout: number;
}

const CONTRACT_VERSION = 1;
const MAX_OUTPUT_CHARACTERS = 100_000;

const replyShape = z
  .object({
    passed: z.boolean().nullish(),
    score: z.number().nullish(),
    reward: z.number().nullish(),
    metrics: z.record(z.string(), z.number()).nullish(),
    feedback: z.string().nullish(),
    error: z.string().nullish(),
    output: z.string().nullish(),
    tokens: z.int().nonnegative().nullish(),
    cost_usd: z.number().nonnegative().nullish(),
  })
  .refine(
    ({ score, reward, passed, error }) => error || (score ?? reward ?? passed ?? null) !== null,
    'it has no "score", "passed" or "error"',
  );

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

async function runTrial({ input, candidate, task, output, confined }: Attempt<CommandSettings>): Promise<Trace> {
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
  const { command, cwd, timeout: seconds } = input.evaluator;
  const stdin = `${JSON.stringify(request)}\n`;
  const ran = await runOutside("sh", ["-c", command], { ...confined, cwd, stdin, timeoutMs: seconds * 1_000 });
  const trace = trajectoryAt(request.trajectory_path, output);
  if (ran.timedOut) return outOfTime(seconds, trace);
  if (ran.exitCode !== 0) return noVerdict(`The evaluator exited ${ran.exitCode}: ${lastWords(ran)}`, trace);

  let reply: ReturnType<typeof replyIn>;
  try {
    reply = replyIn(ran.stdout);
  } catch (error) {
    return noVerdict(`The evaluator's reply cannot be used: ${whyUnreadable(error)}.\n${lastWords(ran)}`, trace);
  }
  trace.result.tokens = reply.tokens ?? trace.result.tokens ?? 0;
  trace.result.cost_usd = reply.cost_usd ?? trace.result.cost_usd ?? null;
  if (reply.error) return noVerdict(reply.error, trace);

  // The candidate's path differs from trial to trial, which would hide that two failures are the same.
  const plain = (text: string): string => withoutSecrets(text).replaceAll(`${candidate}/`, "");
  const judgement = graded({
    score: reply.score ?? reply.reward ?? Number(reply.passed),
    passed: reply.passed ?? undefined,
    metrics: reply.metrics ?? undefined,
    feedback: plain(reply.feedback ?? ""),
  });
  const passed = judgement.status === "passed";
  const said = plain(reply.output ?? (ran.stderr || (reply.feedback ?? ""))).slice(-MAX_OUTPUT_CHARACTERS);
  trace.events.push({ type: "verify", data: { command, passed, exit_code: null, output: said, by: "grader" } });
  return { ...trace, result: { ...trace.result, ...judgement, stop: "submitted" } };
}

export const commandEvaluator: Evaluator<CommandSettings> = {
  ...OUTSIDE,
  kind: "command",
  usage: "command:CMD",
  resolve(request, { config }, base) {
    if (request.evaluator === undefined && base) return outsideSetup(base.evaluator, request, base);
    const command = request.evaluator?.replace(/^[^:]*:?/, "").trim();
    if (!command) throw new InputError("bad_evaluator", 'Give the evaluator with its command: "command:CMD".');
    const table = readTable("command", z.strictObject({ timeout: timeout(3_600) }), config);
    return outsideSetup({ kind: "command", cwd: process.cwd(), command, ...table }, request, base);
  },
  loadTasks: ({ path, limit }, _, { blobs, note }) => storeTasks(blobs, commandTasks(path, limit, note), limit),
  hasSolution: async () => false,
  runner: outsideRunner(runTrial),
};
