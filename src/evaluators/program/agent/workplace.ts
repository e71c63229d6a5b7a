// Where an agent's command runs: in a sandbox on a copy of the task's files, or in a Harbor task's container.
import { withoutSecrets } from "../../../base/secrets.ts";
import type { ServedTrial } from "../../../model/gateway/gateway.ts";
import { Transcript } from "../../../sandbox/excerpt.ts";
import { type Container, openContainer } from "../../../sandbox/open.ts";
import type { Blobs } from "../../../store/blobs.ts";
import { readHarborTask } from "../../../tasks/harbor.ts";
import { ensureImage } from "../../../tasks/harbor-image.ts";
import type { Task } from "../../../tasks/task.ts";
import { furnish, type OpenTask } from "../../builtin/container.ts";
import { openProgramBox, type ProgramBox } from "../box.ts";
import { exitFailure, KEPT_LOG_BYTES } from "../function.ts";
import { type AgentFiles, openAgentFiles } from "./files.ts";
import type { AgentJob } from "./record.ts";

export interface Workplace {
  box: ProgramBox;
  /** Absent in a container, whose files no snapshot holds. */
  files?: AgentFiles;
  harbor?: OpenTask;
  close(): Promise<void>;
}

/** How the command ended. */
export interface Exit {
  stop: "submitted" | "time_limit" | "harness_error";
  error: string | null;
  /** The start and end of what it printed. */
  log: string;
}

async function inFolder(blobs: Blobs, job: AgentJob, workspace: string): Promise<Workplace> {
  const files = await openAgentFiles(blobs, workspace);
  try {
    const box = await openProgramBox(blobs, job.harness, job, files.folder);
    return { box, files, close: () => box.close().finally(files.remove) };
  } catch (error) {
    await files.remove();
    throw error;
  }
}

async function inContainer(blobs: Blobs, job: AgentJob, stored: Task, signal?: AbortSignal): Promise<Workplace> {
  const task = await readHarborTask(blobs, stored);
  await ensureImage(blobs, task, signal);
  const box = await openProgramBox(blobs, job.harness, job, (access) => openContainer(task.sandbox, access));
  const harbor = { task, container: box.sandbox as Container };
  try {
    await furnish(blobs, harbor);
    return { box, harbor, close: box.close };
  } catch (error) {
    await box.close();
    throw error;
  }
}

export const openWorkplace = (blobs: Blobs, job: AgentJob, signal?: AbortSignal): Promise<Workplace> =>
  job.workspace ? inFolder(blobs, job, job.workspace) : inContainer(blobs, job, job.task as Task, signal);

/** Inside `box.serve`. */
export async function runCommand({ box, harbor }: Workplace, job: AgentJob, trial: ServedTrial): Promise<Exit> {
  const limit = trial.countdown(job.timeLimitMs);
  const signal = AbortSignal.any([limit, trial.signal]);
  const { user, env: ofTask } = harbor?.task.agent ?? {};
  const env = { ...ofTask, ...box.env, ...(job.testCommand && { META_HARNESS_TESTS: job.testCommand }) };
  const process = box.sandbox.start(job.evaluator.program.command, { user, env, signal });
  const printed = new Transcript(KEPT_LOG_BYTES).stdout;
  const drained = [process.stdout, process.stderr].map(
    (stream) => new Promise((resolve) => stream.on("data", (chunk) => printed.write(chunk)).once("end", resolve)),
  );
  process.stdin.end(job.instruction);
  const [ending] = await Promise.all([process.ended, ...drained]);
  const log = withoutSecrets(printed.end());
  if (limit.aborted) return { stop: "time_limit", error: `It was stopped after ${job.timeLimitMs / 1000} s.`, log };
  if (ending.exitCode !== 0) return { stop: "harness_error", error: exitFailure(ending, log).error, log };
  return { stop: "submitted", error: null, log };
}
