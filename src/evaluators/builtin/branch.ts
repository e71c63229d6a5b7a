// Where a trial of the built-in agent starts: from nothing, or from steps that another trial has already paid for.
import { isDeepStrictEqual } from "node:util";
import { replay } from "../../agent/replay.ts";
import { type AgentInput, type AgentValues, cutAt, type Effect, type Prefix } from "../../agent/state.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { readHarborTask } from "../../tasks/harbor.ts";
import { readTask, sandboxFor, solvedTree } from "../../tasks/task.ts";
import { copyTree } from "../../workspace/tree.ts";
import type { ForkPoint, TrialBranch, TrialInput, TrialOrigin } from "../evaluator.ts";

export async function committedBy(branchId: string): Promise<Prefix | undefined> {
  const { reader } = hostBranch();
  const { headCheckpointId } = await reader.status(branchId);
  if (headCheckpointId === null) return undefined;
  const { state, workspace } = await reader.show(headCheckpointId);
  const effects = state.effects as Effect[] | undefined;
  return effects?.length ? { effects, workspace } : undefined;
}

/** Brings the workspaces of another run's steps into this run. */
export async function copyWorkspaces(steps: readonly { workspace?: string }[], fromRun: string): Promise<void> {
  const { reader, blobs, runId } = hostBranch();
  const trees = new Set(fromRun === runId ? [] : steps.flatMap(({ workspace }) => workspace ?? []));
  for (const tree of trees) await copyTree(reader.blobsOf(fromRun), blobs, tree);
}

async function taken(prefix: Prefix, fromRun: string): Promise<Prefix> {
  await copyWorkspaces(prefix.effects, fromRun);
  return prefix;
}

async function prefixAt({ branchId, effect }: ForkPoint): Promise<Prefix> {
  const { result, runId } = await hostBranch().reader.status(branchId);
  const { effects } = result as AgentValues;
  return taken(cutAt(effects, effect ?? effects.length), runId);
}

const conditionsOf = ({ task, model, sandbox, agent, evaluator }: TrialInput): unknown =>
  JSON.parse(JSON.stringify([task.tree, model, sandbox, agent, evaluator]));

/**
 * The start of a parent's trial that the candidate would repeat request for request. There is none unless both run
 * on the same files, model and sandbox: an equal request could otherwise have had another result.
 */
async function sharedPrefix(parentTrial: string, candidate: TrialInput & AgentInput): Promise<Prefix | undefined> {
  const { reader, blobs } = hostBranch();
  const { result, runId } = await reader.status(parentTrial);
  const parent = result as (TrialInput & AgentValues) | null;
  if (!parent?.effects || !isDeepStrictEqual(conditionsOf(parent), conditionsOf(candidate))) return undefined;
  const { effects, workspace } = await replay(blobs, candidate, parent.effects);
  return taken({ effects, workspace }, runId);
}

export async function branchFor(
  { heldOutPaths: _, ...input }: TrialInput,
  { from, parent, retries }: TrialOrigin,
): Promise<TrialBranch> {
  const { blobs } = hostBranch();
  if (input.task.harbor) {
    const { instruction, sandbox, agent } = await readHarborTask(blobs, input.task);
    const own = { ...input, sandbox, assignment: { instruction, testCommand: null, timeLimitMs: agent.timeoutMs } };
    return { workflow: "trial", input: own, sandbox, restartsWhole: true };
  }
  const task = await readTask(blobs, input.task);
  const sandbox = sandboxFor(task, input.sandbox);
  const assignment = {
    instruction: task.instruction,
    testCommand: task.testCommand,
    testTimeoutMs: task.testTimeoutMs,
    timeLimitMs: task.agentTimeoutMs ?? undefined,
  };
  const own = { ...input, sandbox, assignment } as TrialInput & AgentInput;
  let prefix = retries ? await committedBy(retries) : undefined;
  prefix ??= from ? await prefixAt(from) : parent ? await sharedPrefix(parent, own) : undefined;
  const workspace = prefix?.workspace ?? (input.agent === "oracle" ? await solvedTree(blobs, task) : task.workspace);
  const started = { ...own, effects: prefix?.effects ?? [] };
  return { workflow: "trial", input: started, workspace, sandbox };
}
