// Where a trial of the user's own agent starts: from nothing, or from calls that another trial has already paid for.
import { isDeepStrictEqual } from "node:util";
import { hostBranch } from "../../../runtime/branch-context.ts";
import type { BlobReader } from "../../../store/blobs.ts";
import { readHarborTask } from "../../../tasks/harbor.ts";
import { readTask, sandboxFor, type Task } from "../../../tasks/task.ts";
import { branchFor as builtinBranchFor, copyWorkspaces } from "../../builtin/branch.ts";
import type { ForkPoint, Setup, TrialBranch, TrialInput, TrialOrigin } from "../../evaluator.ts";
import type { AgentJob, AgentSettings, RecordedCall } from "./record.ts";
import { RECORD_EXPIRED } from "./recorder.ts";
import { committedBy } from "./turns.ts";

/** An agent on a real model often needs more than the five minutes of a row. */
const DEFAULT_TIME_LIMIT_SECONDS = 1_800;

export const timeLimitOf = ({ timeoutSeconds }: AgentSettings, ofTask?: number | null): number =>
  timeoutSeconds === undefined ? (ofTask ?? DEFAULT_TIME_LIMIT_SECONDS * 1000) : timeoutSeconds * 1000;

export async function jobOf(
  blobs: BlobReader,
  setup: Setup<AgentSettings>,
  harness: string,
  stored: Task,
): Promise<AgentJob> {
  const common = { ...setup, harness, task: stored };
  if (stored.harbor) {
    const { instruction, agent } = await readHarborTask(blobs, stored);
    // The container has the task's own settings. The gateway still goes by --network.
    const sandbox = { ...setup.sandbox, mode: "docker" as const };
    return { ...common, instruction, sandbox, timeLimitMs: timeLimitOf(setup.evaluator, agent.timeoutMs) };
  }
  const task = await readTask(blobs, stored);
  const { instruction, testCommand, workspace } = task;
  const timeLimitMs = timeLimitOf(setup.evaluator, task.agentTimeoutMs);
  return { ...common, instruction, testCommand, workspace, timeLimitMs, sandbox: sandboxFor(task, setup.sandbox) };
}

async function historyAt({ branchId, effect }: ForkPoint): Promise<RecordedCall[]> {
  const record = await committedBy(branchId);
  if (!record) return [];
  const kept = record.calls.filter(({ place }) => effect === null || place < effect);
  await copyWorkspaces(kept, record.runId);
  return kept.map((call) => ({ ...call, shared: true }));
}

const asStored = (value: object): unknown => JSON.parse(JSON.stringify(value));

/**
 * The commands run again, so a reply fits any equal request to the same model. Two trials of one harness share none:
 * the noise between them is what a measurement is judged by.
 */
async function callsOfParent(branchId: string, { model, harness }: AgentJob): Promise<RecordedCall[] | undefined> {
  const record = await committedBy(branchId);
  if (!record || !isDeepStrictEqual(asStored(record.job.model), asStored(model))) return undefined;
  if (record.job.harness === harness) return undefined;
  return record.calls.map(({ workspace: _, ...call }) => call);
}

async function startOf(job: AgentJob, { from, parent, retries }: TrialOrigin): Promise<Partial<AgentJob>> {
  const earlier = retries === undefined ? undefined : await committedBy(retries);
  if (earlier) return earlier.error === RECORD_EXPIRED ? {} : { history: earlier.calls, parent: earlier.job.parent };
  if (from) return { history: await historyAt(from) };
  return parent === undefined ? {} : { parent: await callsOfParent(parent, job) };
}

export async function branchFor(input: TrialInput<AgentSettings>, origin: TrialOrigin): Promise<TrialBranch> {
  if (input.harness === null) return builtinBranchFor(input, {});
  const job = await jobOf(hostBranch().blobs, input, input.harness, input.task);
  const { workspace, sandbox } = job;
  const started = { ...input, ...job, ...(await startOf(job, origin)) };
  return { workflow: "agent-trial", input: started, workspace, sandbox, restartsWhole: input.task.harbor };
}
