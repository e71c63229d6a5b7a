// Moves branches that wait, or have failed, to new code.
import { InputError } from "../base/errors.ts";
import type { CodeRef, ResumeRequest } from "../runtime/client-api.ts";
import type { BuiltCode } from "../runtime/code/store-code.ts";
import { splitTarget, workflowIn } from "../runtime/code/store-code.ts";
import { labelOf, specOf } from "../runtime/definition.ts";
import { GraphState } from "../runtime/graph/graph-state.ts";
import { checkNextNodes, configOf, topologyOf } from "../runtime/graph/topology.ts";
import { checkKind, isWorkflow } from "../runtime/workflow.ts";
import { liveInLine, waitingOn } from "../store/operations/control.ts";
import { resolveBranch } from "../store/operations/resolve.ts";
import { type BranchRow, tipOf } from "../store/operations/rows.ts";
import type { Branch } from "../store/records.ts";
import type { AppClient } from "./client.ts";
import { refuseIfServed, TAKES_NEW_CODE } from "./served-thread.ts";
import { blobsOfCode, buildFile } from "./start-workflow.ts";

interface NewCode {
  built: BuiltCode;
  ref: CodeRef;
  workflow: object;
}

async function load(client: AppClient, target: string, include: readonly string[] | undefined): Promise<NewCode> {
  const { entry, name } = splitTarget(target);
  const built = await buildFile(entry, include);
  const ref = workflowIn(built, name);
  return { built, ref, workflow: (await client.loadCode(ref, blobsOfCode(built))).workflow };
}

/** Refuses code that could not go on from the branch's state, and else adds it to the run's blobs. */
async function prepare(client: AppClient, branch: BranchRow, { built, workflow }: NewCode): Promise<void> {
  const state = await client.stateOf(branch);
  checkKind(state, workflow);
  if (!isWorkflow(workflow) && state.get(["turn"]) === specOf(branch).turn) {
    const topology = await topologyOf(workflow, configOf(await client.inputOf(branch), branch.line_id));
    checkNextNodes(topology, new GraphState(state));
  }
  const blobs = client.blobsFor(branch.run_id);
  for (const bytes of built.blobs.values()) await blobs.put(bytes);
}

/** As `resume`, on the code in `FILE[:name]`. A branch that waits for an answer goes on waiting. */
export async function resumeOn(
  client: AppClient,
  reference: string,
  target: string,
  { include, ...request }: Omit<ResumeRequest, "workflow"> & { include?: readonly string[] } = {},
): Promise<Branch> {
  const { line_id } = await client.store.read(resolveBranch, reference);
  const [front = await client.store.read(tipOf, line_id)] = await client.store.read(liveInLine, line_id);
  if (front.status === "completed") await refuseIfServed(client, front, TAKES_NEW_CODE);
  const code = await load(client, target, include);
  await prepare(client, front, code);
  return client.resume(reference, { ...request, workflow: code.ref });
}

export interface Moved {
  moved: { branchId: string; name: string }[];
  /** These stay on the code that they had. */
  refused: { branchId: string; name: string; reason: string }[];
}

/** Moves every waiting branch that was started from this file and export to the file as it is now. */
export async function moveAll(client: AppClient, target: string, include?: readonly string[]): Promise<Moved> {
  const code = await load(client, target, include);
  const outcome: Moved = { moved: [], refused: [] };
  for (const branch of await client.store.read(waitingOn, labelOf(code.ref))) {
    const { workflow } = specOf(branch);
    if ("builtin" in workflow || workflow.code === code.ref.code) continue;
    const named = { branchId: branch.id, name: branch.name };
    try {
      await prepare(client, branch, code);
      await client.move(branch, code.ref);
      outcome.moved.push(named);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      outcome.refused.push({ ...named, reason: error.message });
    }
  }
  return outcome;
}
