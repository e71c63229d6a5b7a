// What a caller may do to runs. REST and MCP both take their fields from the specs here.
import { z } from "zod";
import { InputError } from "../../base/errors.ts";
import type { Reader } from "../../runtime/client-api.ts";
import type { Branch, BranchSummary } from "../../store/records.ts";
import { jsonObject } from "./input.ts";
import type { Services } from "./services.ts";
import { CAPS } from "./workloads.ts";

type Given<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

export const START = {
  workload: z.string().max(200).describe("mock-loop, harness-search, or a workflow that the project registered"),
  config: z.unknown().optional().describe('For a search, such as {"budget": 3}; for a workflow, its input'),
  run_name: z.string().optional(),
};

export const RESUME = {
  ...CAPS,
  budget: z.int().optional().describe("Runs an ended search on to this many iterations"),
};

export const FORK = {
  checkpoint_id: z.string().describe("A checkpoint's id, or BRANCH@STEP"),
  mods: jsonObject.default({}).describe("New values for state keys. Each workload lists those that it allows"),
  name: z.string().optional(),
};

export const ANSWER = {
  value: z.unknown().refine((value) => value !== undefined, "Give the answer, as any JSON value"),
  id: z.string().max(1_000).optional().describe("The question, if several are open"),
};

async function requireIn(reader: Reader, run: string, found: { runId: string }, kind: string): Promise<void> {
  if (found.runId === (await reader.run(run)).runId) return;
  throw new InputError(`unknown_${kind}`, `That ${kind} belongs to run ${found.runId}, not to ${JSON.stringify(run)}.`);
}

/** A branch's id also names its run, and then stands for that branch. */
export async function lineOf(reader: Reader, run: string, branch: string | undefined): Promise<string> {
  const { runId } = await reader.run(run);
  const found = await reader.status(branch ?? run);
  await requireIn(reader, runId, found, "branch");
  return found.branchId;
}

/** Each branch, then those that were forked from it or spawned by it. Without recursion: forks nest to any depth. */
export function depthFirst(branches: readonly BranchSummary[]): (BranchSummary & { depth: number })[] {
  const below = new Map<string | null, BranchSummary[]>();
  for (const branch of branches) {
    const siblings = below.get(branch.parentBranchId) ?? [];
    below.set(branch.parentBranchId, siblings);
    siblings.push(branch);
  }
  const under = (id: string | null, depth: number) => (below.get(id) ?? []).map((one) => ({ ...one, depth })).reverse();
  const [ordered, stack] = [[] as ReturnType<typeof under>, under(null, 0)];
  for (let node = stack.pop(); node; node = stack.pop()) {
    ordered.push(node);
    for (const child of under(node.branchId, node.depth + 1)) stack.push(child);
  }
  return ordered;
}

/** With what a caller must know if it has work to do and no worker. */
export const withNotice = async ({ worker }: Services, branch: Branch): Promise<NoticedBranch> => ({
  ...branch,
  notice: await worker.noticeFor(branch),
});

export type NoticedBranch = Branch & { notice: string | null };

function queued(services: Services, branch: Branch): Promise<NoticedBranch> {
  services.worker.take(branch);
  return withNotice(services, branch);
}

export const startRun = async (services: Services, spec: Given<typeof START>): Promise<NoticedBranch> =>
  queued(services, await services.workloads.start(spec.workload, spec.config, spec.run_name));

export async function resumeRun(services: Services, run: string, spec: Given<typeof RESUME>): Promise<NoticedBranch> {
  const { client, workloads } = services;
  const branch = await client.status(await lineOf(client, run, undefined));
  const mods = spec.budget === undefined ? {} : { budget: spec.budget };
  workloads.checkMods(branch, mods);
  workloads.checkCaps(spec);
  const request = { mods, maxCostUsd: spec.max_cost, maxTokens: spec.max_tokens };
  return queued(services, await client.resume(branch.branchId, request));
}

export async function forkRun(services: Services, run: string, spec: Given<typeof FORK>): Promise<NoticedBranch> {
  const { client, workloads } = services;
  const checkpoint = await client.checkpoint(spec.checkpoint_id);
  await requireIn(client, run, checkpoint, "checkpoint");
  workloads.checkMods(await client.status(checkpoint.branchId), spec.mods);
  const [fork] = await client.fork(checkpoint.checkpointId, { mods: spec.mods, name: spec.name });
  return queued(services, fork as Branch);
}

export const answerBranch = async (
  services: Services,
  branch: string,
  spec: Given<typeof ANSWER>,
): Promise<NoticedBranch> => queued(services, await services.client.answer(branch, spec.value, { id: spec.id }));
