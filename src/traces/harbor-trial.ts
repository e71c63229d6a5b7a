import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { parseJson } from "../base/json.ts";
import { readTrajectories } from "./atif-read.ts";
import { type HarborResult, harborResultShape, harborVerdict } from "./harbor-verdict.ts";
import { knownSum, readTraceWithin, shaped, type Trace, whyUnreadable } from "./trace-file.ts";
import type { TrajectoryEvent } from "./trajectory.ts";

const MAX_VERIFIER_CHARACTERS = 20_000;
const FEEDBACK_CHARACTERS = 2_000;

const configShape = z.object({ task: z.object({ name: z.string().nullish(), path: z.string().nullish() }) });

const TRIAL_FILES = ["trial.log", "result.json", "config.json"];

/** A field of one of Harbor's JSON files, if the file is there and whole. */
export function fieldIn(folder: string, file: string, key: string): unknown {
  try {
    return JSON.parse(readTraceWithin(folder, join(folder, file)))[key];
  } catch {
    return undefined;
  }
}

/** A job's folder has a result and a config too. A trial whose files are corrupt is known by its name. */
export function isHarborTrial(folder: string): boolean {
  const has = (name: string): boolean => existsSync(join(folder, name));
  if (has("job.log") || fieldIn(folder, "result.json", "n_total_trials") !== undefined) return false;
  if (/__\w+$/.test(basename(folder)) && TRIAL_FILES.some(has)) return true;
  return Boolean(fieldIn(folder, "result.json", "task_name") ?? fieldIn(folder, "config.json", "trial_name"));
}

export function trialFoldersIn(job: string): string[] {
  const folders = readdirSync(job, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return folders
    .map(({ name }) => join(job, name))
    .filter(isHarborTrial)
    .sort();
}

/** The folder's own name holds only the first 32 characters of its task's. */
function plannedTask(folder: string): string {
  try {
    const { task } = shaped(configShape, JSON.parse(readTraceWithin(folder, join(folder, "config.json"))));
    return task.name ?? basename(task.path ?? folder);
  } catch {
    return basename(folder).replace(/__\w+$/, "");
  }
}

/** Harbor's own agents write it under `agent/`. Others leave it among the artifacts, which may keep their folders. */
function trajectoryIn(folder: string, logs: string): string | undefined {
  const places = ["agent", "artifacts", "artifacts/logs/artifacts", "artifacts/logs/agent"];
  const names = ["trajectory.json", "trajectory.atif.jsonl", "trajectory.jsonl"];
  const paths = places.flatMap((place) => names.map((name) => join(logs, place, name)));
  return paths.find((path) => existsSync(join(folder, path)));
}

/** The agent's trajectories, each followed by what its verifier printed. */
function readLogs(folder: string, steps: readonly string[], passed: boolean | undefined): Trace {
  const trace: Trace = { events: [], result: {}, warnings: [] };
  const attempt = (path: string | undefined, read: (path: string) => TrajectoryEvent[]): void => {
    try {
      if (path && existsSync(join(folder, path))) trace.events = trace.events.concat(read(join(folder, path)));
    } catch (error) {
      trace.warnings.push(`${path} is left out: ${whyUnreadable(error)}`);
    }
  };
  for (const logs of steps.length > 0 ? steps.map((step) => join("steps", step)) : [""]) {
    attempt(trajectoryIn(folder, logs), (path) =>
      readTrajectories(path, folder).flatMap(({ events, warnings, result }) => {
        trace.warnings.push(...warnings);
        for (const key of ["turns", "tokens", "cost_usd"] as const) {
          Object.assign(trace.result, { [key]: knownSum([trace.result[key], result[key]]) });
        }
        return events;
      }),
    );
    if (passed === undefined) continue;
    attempt(join(logs, "verifier/test-stdout.txt"), (path) => {
      const output = readTraceWithin(folder, path).slice(-MAX_VERIFIER_CHARACTERS);
      if (!passed) trace.result.feedback = output.trim().slice(-FEEDBACK_CHARACTERS);
      return [{ type: "verify", data: { command: "tests/test.sh", passed, exit_code: null, output, by: "grader" } }];
    });
  }
  return trace;
}

/** A trial whose result is missing or corrupt is unscored, and keeps what it logged. */
export function readHarborTrial(folder: string): Trace {
  let result: HarborResult;
  try {
    result = shaped(harborResultShape, parseJson(readTraceWithin(folder, join(folder, "result.json")), "its text"));
  } catch (cause) {
    const logs = readLogs(folder, [], undefined);
    const error = `The trial's result.json cannot be used: ${whyUnreadable(cause)}.`;
    return { ...logs, result: { ...logs.result, task: plannedTask(folder), status: "unscored", error } };
  }
  const verdict = harborVerdict(result);
  const steps = result.step_results ?? [];
  const logs = readLogs(
    folder,
    steps.map((step) => step.step_name),
    verdict.status === "unscored" ? undefined : verdict.status === "passed",
  );
  const usages = result.agent_result ? [result.agent_result] : steps.map((step) => step.agent_result);
  const model = result.agent_info?.model_info;
  const tokens = knownSum(usages.flatMap((usage) => [usage?.n_input_tokens, usage?.n_output_tokens]));
  return {
    ...logs,
    usage: {
      input: knownSum(usages.map((usage) => usage?.n_input_tokens)),
      output: knownSum(usages.map((usage) => usage?.n_output_tokens)),
    },
    result: {
      ...verdict,
      ...(logs.result.feedback && { feedback: logs.result.feedback }),
      task: result.task_name,
      task_hash: result.task_checksum ?? null,
      agent: result.agent_info?.name ?? "unknown",
      model: model ? [model.provider, model.name].filter(Boolean).join("/") : null,
      sandbox: `harbor/${result.config?.environment.type ?? "custom"}`,
      turns: logs.result.turns ?? null,
      tokens: tokens ?? logs.result.tokens ?? 0,
      cost_usd: knownSum(usages.map((usage) => usage?.cost_usd)) ?? logs.result.cost_usd ?? null,
    },
  };
}
